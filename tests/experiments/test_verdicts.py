"""Factors, the table of results, and the verdicts that follow from it."""

import itertools
import runpy
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import ROOT, TINY, train
from scipy.stats import ttest_ind

import atari_dqn
from atari_dqn import InputError, offline
from atari_dqn.experiments.effects import effect
from atari_dqn.experiments.factors import trials
from atari_dqn.experiments.grid import expand, read_sweep
from atari_dqn.experiments.rows import read_rows
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import final_score, last_summary


@pytest.mark.parametrize("games, factors, runs", [(1, 1, 6), (4, 4, 16), (3, 2, 12), (5, 10, 20), (6, 7, 48)])
def test_factors_are_balanced_and_more_runs_keep_the_first(games, factors, runs):
    names = [*map(str, range(games))], [*map(str, range(factors))]
    found = list(trials(*names, runs))
    on = np.array([list(trial.on.values()) for trial in found])
    assert len({trial[:2] for trial in found}) == len(found) >= runs
    for game in names[0]:
        assert (on[[trial.game == game for trial in found]].mean(axis=0) == 0.5).all()
    assert all((one & other).mean() == 0.25 for one, other in itertools.combinations(on.T, 2))
    assert list(trials(*names, 3 * runs))[: len(found)] == found


def test_on_one_game_an_effect_is_students():
    values, on = np.random.default_rng(0).normal(size=30), np.arange(30) % 2 == 0
    found, expected = effect(values, np.zeros(30), on, np.empty((30, 0))), ttest_ind(values[on], values[~on])
    assert (found.size - found.margin, found.size + found.margin) == pytest.approx(
        tuple(expected.confidence_interval()), rel=0.05
    )


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(ROOT / "scripts/checks/interval_levels.py"))


def test_intervals_keep_their_level_under_the_noise_of_real_runs(simulation):
    assert simulation["rate"](simulation["called_different"], 300, 8, 1) <= 0.06
    assert simulation["rate"](simulation["misses_planted"], 100, 4, 16) <= 0.07


def judged(ours, theirs, game="Mine-v0", random="", cpu=(10, 20)):
    lines = [f"{game},old,{score},{random},{cpu[0]}" for score in theirs]
    lines += [f"{game},new,{score},{random},{cpu[1]}" for score in ours]
    Path("results.csv").write_text("\n".join(["game,variant,score,random,cpu_seconds", *lines]))
    (found,) = atari_dqn.verdict("results.csv")
    return found


@pytest.mark.parametrize("seeds", [2, 3])
def test_a_perfect_split_of_a_few_seeds_proves_nothing(seeds):
    found = judged([500, 501, 502][:seeds], [10, 11, 12][:seeds])
    assert (found.outcome, found.interval) == ("not yet known", None) and "too few" in str(found)


@pytest.mark.parametrize(
    "game, random, base", [("pong", "", -20.7), ("Mine-v0", -900, -900), ("Mine-v0", "", 0)]
)
def test_the_factor_is_on_the_gain_over_random_play_whatever_the_sign(game, random, base):
    gains = np.array([4, 4.4, 4.8, 5.2, 5.6])
    found = judged(base + 2 * gains, base + gains, game, random)
    assert (found.outcome, found.factor, found.cpu_factor) == (
        "better",
        pytest.approx(2, rel=0.01),
        pytest.approx(2),
    )
    assert "new against old: better. It has 2.00 times the gain" in str(found).replace("1.99", "2.00")
    assert judged(base - gains, base + gains, game, random).outcome == "worse"


def test_it_says_about_how_many_more_runs_would_settle_it():
    gains = np.array([3.0, 4, 5, 6, 7])
    found = judged(1.2 * gains, gains)
    assert found.outcome == "not yet known" and f"About {found.more_runs} more runs" in str(found)
    many = np.tile(gains, 1 + found.more_runs // 10)
    assert judged(1.2 * many, many).outcome == "better"


@pytest.mark.usefixtures("forked_jobs")
@pytest.mark.slow
def test_a_sweep_with_factors_goes_on_from_its_table_alone(cli, capsys):
    Path("ideas.py").write_text("def bonus(steps, rewards, size): return rewards + size")
    factors = {"short-sight": {"gamma": 0.5}, "bonus": {"reward": "ideas:bonus", "own": {"size": 1}}}
    grid = {
        "games": "CartPole-v1",
        "runs": 4,
        "factors": factors,
        "settings": TINY | {"steps": 2, "final_episodes": 2},
    }
    result = atari_dqn.sweep(grid, "out")
    assert [(each.name, each.runs) for each in result.verdicts] == [("short_sight", 4), ("bonus", 4)]
    assert str(result.verdicts[0]) in capsys.readouterr().out and atari_dqn.verdict("out") == result.verdicts
    rows = read_rows(Path("out/results.csv"))
    for row in rows:
        folder = RunFolder(Path("out", row["run"]))
        assert (row["score"], row["random"]) == (final_score(folder)["mean"], final_score(folder)["random"])
        assert (folder.config().gamma == 0.5, bool(folder.config().own)) == (
            row["factor_short_sight"],
            row["factor_bonus"],
        )
        assert row["cpu_seconds"] > 0 and 8 < row["random"] < 100

    Path("elsewhere").mkdir()  # as a spreadsheet saves it
    text = Path("out/results.csv").read_text().replace('","', '";"').replace('",', '";').replace(',"', ';"')
    Path("elsewhere/results.csv").write_text("My sweep\n" + text.replace(",", ";").replace("\n", "\r\n"))
    assert atari_dqn.sweep(grid, "elsewhere").verdicts == result.verdicts and not list(
        Path("elsewhere").glob("Cart*")
    )
    status, printed, _ = cli("report", "elsewhere", "--out", "page")
    assert status == 0 and str(result.verdicts[1]) in printed and Path("page/effects.png").exists()
    assert str(result.verdicts[1]) in Path("page/report.html").read_text()
    with pytest.raises(InputError, match="other settings"):
        atari_dqn.sweep(grid | {"factors": factors | {"short-sight": {"gamma": 0.6}}}, "elsewhere")
    shutil.copy("out/results.csv", "first.csv")
    Path("elsewhere/results.csv").write_text("".join(Path("first.csv").read_text().splitlines(True)[:-1]))
    atari_dqn.sweep(grid, "elsewhere")
    assert [folder.name for folder in Path("elsewhere").glob("Cart*")] == [rows[-1]["run"]]
    assert [row["score"] for row in read_rows(Path("elsewhere/results.csv"))] == [
        row["score"] for row in rows
    ]


def test_a_table_gives_a_whole_report(cli):
    status, printed, _ = cli("report", ROOT / "docs/data/parts.csv", "--out", "page")
    assert status == 0 and "no-shifts against whole: not yet known. It has 0.66 times" in printed
    assert "Across games" in Path("page/report.html").read_text()


@pytest.mark.parametrize(
    "more, cause",
    [
        ({"runs": 0}, "go together"),
        ({"seeds": [1, 2]}, "at most one seed"),
        ({"factors": {"a": {"gamma": 0.5}, "b": {"gamma": 0.9}}}, "both change `gamma`"),
        ({"factors": {"=1": {}}}, "Name a factor"),
        ({"runs": "1M"}, "at most 1,000"),
    ],
)
def test_a_bad_sweep_with_factors_is_refused(more, cause):
    with pytest.raises(InputError, match=cause):
        expand(read_sweep({"games": "CartPole-v1", "runs": 4, "factors": {"a": {}}} | more), Path("out"))


def test_cpu_time_adds_up_over_launches(cartpole_copy):
    before = last_summary(RunFolder(cartpole_copy))["cpu_seconds"]
    atari_dqn.resume(cartpole_copy, steps=200, quiet=True)
    assert 0 < before < last_summary(RunFolder(cartpole_copy))["cpu_seconds"]


def test_an_exploration_rule_and_a_wrapper_take_hyperparameters():
    def always(q_values, step, rng, action):
        return np.full(len(q_values), action)

    parts = {"exploration": always, "wrapper": gymnasium.wrappers.ClipReward}
    train("run", extras=parts, own={"action": 1, "max_reward": 0.5}, steps=40)
    data = offline.load_data("run")
    assert [set(data.store.column(name, data.rows)) for name in ("actions", "rewards")] == [{1}, {0.5}]
    result = atari_dqn.evaluate("run", episodes=1, wrapper=parts["wrapper"])
    assert result.scores[0] == result.lengths[0] / 2
