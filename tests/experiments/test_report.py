import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from atari_dqn.experiments import tables
from atari_dqn.experiments.curves import band
from atari_dqn.experiments.results import read_runs
from atari_dqn.experiments.statistics import (
    interquartile_mean,
    probability_of_improvement,
    stratified_interval,
)


def test_the_interquartile_mean_by_hand():
    assert interquartile_mean([np.array([100, 1, 2, 3]), np.array([-50, 4, 9, 20])]) == (2 + 3 + 4 + 9) / 4


def test_the_probability_of_improvement_by_hand():
    ours, theirs = [np.array([1, 3]), np.array([5, 5, 5])], [np.array([1, 2]), np.array([9])]
    assert probability_of_improvement(ours, theirs) == (2.5 / 4 + 0) / 2


def test_the_bootstrap_stays_within_each_game():
    assert stratified_interval(interquartile_mean, [np.zeros(4), np.ones(4)]) == (0.5, 0.5)
    assert stratified_interval(interquartile_mean, [np.array([0, 1])]) == (0, 1)
    assert stratified_interval(interquartile_mean, [np.array([0, 1]), np.array([3])]) is None


def test_a_band_does_not_extend_a_short_run():
    x, mean, low, high = band([(np.array([0, 10]), np.array([0, 0])), (np.array([0, 5]), np.array([4, 4]))])
    assert (mean[x <= 5] == 2).all() and (high[x > 5] == 0).all() and not low.any()


@pytest.fixture
def pong_with(pong_run):
    whole_games = {"max_episode_steps": 27_000}

    def copy(name, mean, edit=("", ""), **protocol):
        run = shutil.copytree(pong_run, Path("runs", name))
        final = json.loads((run / "final.json").read_text())
        (run / "final.json").write_text(
            json.dumps(final | {"mean": mean, "protocol": final["protocol"] | whole_games | protocol})
        )
        (run / "config.toml").write_text((run / "config.toml").read_text().replace(*edit))

    return copy


def test_variants_protocols_and_unfinished_runs_stay_apart(pong_with):
    pong_with("a", -20.7)
    pong_with("b", 14.6)
    pong_with("other-protocol", 21, ("eval_epsilon = 0.01", "eval_epsilon = 0.5"), epsilon=0.5)
    pong_with("plain", 0, ("double = true", "double = false"))
    pong_with("plain-unfinished", 21, ("double = true", "double = false"))
    Path("runs/plain-unfinished/final.json").unlink()
    runs = read_runs(["runs", "runs/a"])
    rows = {row["runs"]: (row["variant"], row["status"], row["mean"]) for row in tables.final_scores(runs)}
    assert rows == {
        "a, b": ("double=true", "finished", pytest.approx(-3.05)),
        "other-protocol": ("double=true", "finished", 21),
        "plain": ("double=false", "finished", 0),
        "plain-unfinished": ("double=false", "unfinished", None),
    }
    assert [row["IQM"] for row in tables.interquartile_means(runs)][0] == pytest.approx(0.5)
    assert [row["probability"] for row in tables.improvements(runs)] == [0.5]
    assert [row["setting"] for row in tables.settings_that_differ(runs)] == ["double"]


def test_names_stay_text(pong_with, cli):
    pong_with("<b>=1+1", 1)
    pong_with("=1+1", 2)
    Path("runs/sweep.json").write_text(json.dumps({"<b>=1+1": "<i>$\\bad{$", "=1+1": "@x"}))
    assert cli("report", "runs", "--out", "out")[0] == 0
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;=1+1" in page and "<b>" not in page and "<i>" not in page
    assert (
        page.count('src="data:image/png') == page.count("src=") == len(list(Path("out").glob("*.png"))) == 5
    )
    rows = csv.DictReader(Path("out/scores.csv").read_text().splitlines())
    assert [(row["runs"], row["variant"]) for row in rows] == [("<b>=1+1", "<i>$\\bad{$"), ("'=1+1", "'@x")]
