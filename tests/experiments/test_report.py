import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import atari_dqn
from atari_dqn.evaluation.published import AGENTS, CREDIT, published_curves, published_scores
from atari_dqn.evaluation.scores import CAPPED, human_normalized, written
from atari_dqn.experiments import aggregates, curves, tables, typeset
from atari_dqn.experiments.curves import band
from atari_dqn.experiments.grid import read_sweep
from atari_dqn.experiments.results import read_runs
from atari_dqn.experiments.statistics import (
    AGGREGATES,
    atari5,
    interquartile_mean,
    probability_of_improvement,
    profile,
    share_interval,
    stratified_interval,
)
from atari_dqn.plumbing.output import plot


def test_the_interquartile_mean_by_hand():
    assert interquartile_mean([np.array([100, 1, 2, 3]), np.array([-50, 4, 9, 20])]) == (2 + 3 + 4 + 9) / 4


def test_the_probability_of_improvement_by_hand():
    ours, theirs = [np.array([1, 3]), np.array([5, 5, 5])], [np.array([1, 2]), np.array([9])]
    assert probability_of_improvement(ours, theirs) == (2.5 / 4 + 0) / 2


def test_intervals_of_few_seeds_are_wide_or_absent():
    two = [np.array([0.0, 1])]
    assert stratified_interval(interquartile_mean, two) == pytest.approx((0.5 - 6.35, 0.5 + 6.35), rel=0.03)
    assert stratified_interval(interquartile_mean, [np.zeros(4), np.ones(4)]) is None
    assert stratified_interval(interquartile_mean, [*two, np.array([3])]) is None
    assert share_interval(1.0, two, two) == pytest.approx((0.025**0.5, 1))


def test_a_band_does_not_extend_a_short_run():
    x, mean, low, high = band([(np.array([0, 10]), np.array([0, 0])), (np.array([0, 5]), np.array([4, 4]))])
    assert (mean[x <= 5] == 2).all() and (high[x > 5] == 0).all() and not low.any()


@pytest.fixture
def pong_with(pong_run):
    whole_games = {"max_episode_steps": 27_000}

    def copy(name, mean, *edits, **protocol):
        run = shutil.copytree(pong_run, Path("runs", name))
        final = json.loads((run / "final.json").read_text())
        (run / "final.json").write_text(
            json.dumps(final | {"mean": mean, "protocol": final["protocol"] | whole_games | protocol})
        )
        for edit in edits:
            (run / "config.toml").write_text((run / "config.toml").read_text().replace(*edit))

    return copy


def test_variants_protocols_and_unfinished_runs_stay_apart(pong_with):
    pong_with("a", -20.7)
    pong_with("b", 14.6, ("seed = 0", "seed = 1"))
    pong_with("copy-of-a", -20.7)
    pong_with("other-protocol", 21, ("eval_epsilon = 0.01", "eval_epsilon = 0.5"), epsilon=0.5)
    pong_with("plain", 0, ("double = true", "double = false"))
    pong_with("plain-unfinished", 21, ("double = true", "double = false"), ("seed = 0", "seed = 1"))
    Path("runs/plain-unfinished/final.json").unlink()
    runs = read_runs(["runs", "runs/a"])
    rows = {row["runs"]: (row["variant"], row["status"], row["mean"]) for row in tables.final_scores(runs)}
    assert rows == {
        "a, b": ("double=true", "finished", pytest.approx(-3.05)),
        "other-protocol": ("double=true", "finished", 21),
        "plain": ("double=false", "finished", 0),
        "plain-unfinished": ("double=false", "unfinished", None),
    }
    assert [row["IQM"] for row in tables.across_games(runs)][0] == pytest.approx(0.5)
    assert [row["probability"] for row in tables.improvements(runs)] == [0.5]
    assert [row["setting"] for row in tables.settings_that_differ(runs)] == ["double"]


def test_presets_are_variants_and_are_compared_on_the_games_that_they_share(pong_with):
    boxing, longer = ('env = "pong"', 'env = "boxing"'), ('"atari"', '"long-v3"')
    pong_with("a", 14.6), pong_with("b", 12.1, boxing, longer)
    assert {run.variant for run in read_runs("runs")} == {"preset=atari", "preset=long-v3"}
    pong_with("c", 0.1, boxing)
    rows = tables.across_games(read_runs("runs"))
    assert {(row["variant"], row["games"].replace(CAPPED, ""), round(row["IQM"], 2)) for row in rows} == {
        ("preset=atari", "boxing", 0),
        ("preset=long-v3", "boxing", 1),
        ("preset=atari", "boxing, pong", 0.5),
    }


def test_every_table_marks_capped_scores(pong_with, cli):
    pong_with("a", 1), pong_with("b", 2, ("double = true", "double = false"))
    runs = read_runs("runs")
    assert all(row["capped_episodes"] == 2 for row in tables.final_scores(runs) + tables.single_runs(runs))
    assert all(CAPPED in row["games"] for row in tables.across_games(runs) + tables.improvements(runs))
    for text in typeset.markdown(tables.final_scores(runs)), cli("info", "runs")[1], cli("info", "runs/a")[1]:
        assert "capped" in text


def test_a_name_without_glyphs_gets_one_plain_warning(caplog, recwarn):
    with plot([Path("a.png")], 1) as (axes,):
        axes.set_title("日本語")
    assert len(caplog.records) == 1 and not recwarn


def test_what_dopamines_rainbow_lacks_is_said_beside_it():
    assert "three of the paper's six parts" in CREDIT and "3 of 6" in AGENTS["rainbow"]


def test_names_stay_text(pong_with, cli):
    pong_with("<b>=1+1", 1)
    pong_with("=1+1", 2)
    Path("runs/sweep.json").write_text(json.dumps({"<b>=1+1": "<i>$\\bad{$", "=1+1": "@x"}))
    assert cli("report", "runs", "--out", "out")[0] == 0
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;=1+1" in page and "<b>" not in page and "<i>" not in page
    assert (
        page.count('src="data:image/png') == page.count("src=") == len(list(Path("out").glob("*.png"))) == 7
    )
    rows = csv.DictReader(Path("out/scores.csv").read_text().splitlines())
    assert [(row["runs"], row["variant"]) for row in rows] == [("<b>=1+1", "<i>$\\bad{$"), ("'=1+1", "'@x")]
    assert r"\<i\>\$\\bad{\$" in Path("out/scores.md").read_text()
    assert r"\textless{}i\textgreater{}\$\textbackslash{}bad\{\$" in Path("out/scores.tex").read_text()


@pytest.mark.parametrize(
    "number, uncertainty, text",
    [(-28.559, 19.06, "-29"), (9.5593, 1.2, "9.6"), (4001.3, None, "4,001"), (0.04231, None, "0.0423")]
    + [(-0.001, 3, "0.0"), (0, None, "0"), (19.44, None, "19.4")],
)
def test_numbers_have_the_digits_that_they_deserve(number, uncertainty, text):
    assert written(number, uncertainty) == text


def test_a_table_for_a_paper_keeps_protocols_apart():
    row = {
        "game": "pong",
        "variant": "a",
        "mean": 12.345,
        "std": 2.16,
        "protocol": "easy",
        "capped_episodes": 0,
    }
    table = typeset.markdown([row, row | {"variant": "b", "std": None, "protocol": "hard"}])
    assert r"| pong | 12.3 ± 2.2 \[a\] | 12.3 \[b\] |" in table and "Protocol [b]: hard." in table


def test_shortened_episodes_are_not_compared_with_humans(pong_run):
    page = atari_dqn.report(pong_run, "out", plots="SVG").read_text()
    assert "Across games" not in page and "human" not in Path("out/score_by_step.svg").read_text()
    (row,) = csv.DictReader(Path("out/runs.csv").read_text().splitlines())
    assert (row["step"], row["human_normalized"]) == ("100", "")


def test_a_human_score_far_above_the_curves_is_written_as_in_the_tables(pong_run):
    (run,) = read_runs(pong_run)
    alien = replace(run, game="alien", settings=run.settings | {"max_episode_steps": "0"})
    curves.draw([alien], curves.CURVES["score_by_step"], [Path("plot.svg")])
    assert "<!-- human 7,128 -->" in Path("plot.svg").read_text()


def test_published_agents_are_drawn_only_under_their_protocol(pong_run):
    (run,) = read_runs(pong_run)

    def drawn(games=("pong",), curve="score_by_step", **settings):
        settings = run.settings | {"max_episode_steps": "0"} | settings
        runs = [replace(run, game=game, step=100_000, settings=settings) for game in games]
        curves.draw(runs, curves.CURVES[curve], [Path("plot.svg")])
        return {
            name for name in ("Rainbow", "SPR", "random") if f"<!-- {name}" in Path("plot.svg").read_text()
        }

    assert (
        drawn(sticky="0.25")
        == drawn(("pong", "boxing"), "iqm_by_step", sticky="0.25")
        == {"Rainbow", "random"}
    )
    assert drawn(sticky="0.0") == {"SPR", "random"}
    assert drawn(sticky="0.1") == drawn(full_action_space="true") == {"random"}
    assert drawn(mode="1") == set()


def test_a_curve_does_not_wave_with_the_rounds_of_many_environments(pong_run):
    (run,) = read_runs(pong_run)
    episodes = {"step": np.arange(200.0), "score": np.tile(np.arange(40.0), 5)}
    run = replace(run, settings=run.settings | {"envs": "40"}, logs={"episodes": episodes})
    _, scores = curves._points(run, curves.CURVES["score_by_step"])
    assert set(scores[39:]) == {19.5}


def test_dopamines_iqm_over_the_26_games():
    games = [game for game in atari_dqn.envs.names.games() if published_curves(game, 0, 1e5)]
    lines = [(game, published_curves(game, 0.25, 1e7)["DQN"]) for game in games]
    assert len(games) == 26
    assert curves.iqm_curve(lines, np.array([1e6, 2.5e6])) == pytest.approx([0.198, 0.553], abs=0.001)


def test_the_other_aggregates_by_hand():
    scores = [np.array([0, 0.5]), np.array([1.0, 3]), np.array([9.0])]
    found = [AGGREGATES[name](scores) for name in ("median", "mean", "optimality gap")]
    assert found == pytest.approx([2, (0.25 + 2 + 9) / 3, (1 + 0.5) / 5])
    assert profile(scores, np.array([0, 1])) == pytest.approx([2.5 / 3, 1.5 / 3])


def test_dopamines_atari5_score():
    games = read_sweep({"games": "Atari-5"}).games
    scores = published_scores(0.25, 4_999_000)["IQN with Impala, 5,000,000 steps"]
    normalized = [np.array([human_normalized(game, scores[game])]) for game in games]
    assert round(atari5(games, normalized)) == 127 and atari5(games[1:], normalized[1:]) is None


def test_a_sweep_takes_the_names_of_benchmarks():
    counts = [
        len(read_sweep({"games": games}).games)
        for games in ("atari100k", "atari57", ["atari5", "qbert", "pong"])
    ]
    assert counts == [26, 57, 6]


def test_published_agents_stand_beside_comparable_runs_in_tables_and_plots(pong_with):
    whole = "max_episode_steps = 30", "max_episode_steps = 0"
    pong_with("a", 14.6, whole), pong_with("b", 0.1, whole, ('env = "pong"', 'env = "boxing"'))
    runs = read_runs("runs")
    rows = {row["variant"]: row for row in tables.across_games(runs)}
    assert (
        rows["default"]["IQM"] == pytest.approx(0.5)
        and {"BBF, 100,000 steps", "C51, 250,000 steps"} < rows.keys()
    )
    table = typeset.markdown(tables.for_a_paper(runs))
    assert "| human-normalised IQM of 2 games | 0.500" in table and "SPR" not in table
    aggregates.draw_intervals(aggregates.compare(runs), [Path("a.svg")])
    aggregates.draw_profiles(aggregates.compare(runs), [Path("b.svg")])
    assert all("BBF, 100,000 steps" in Path(name).read_text() for name in ("a.svg", "b.svg"))
