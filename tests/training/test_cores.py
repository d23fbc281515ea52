"""More cores are used without being asked for, and change no result."""

import signal
import threading
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import Corridor, assert_same_run, flags, train

import atari_dqn
from atari_dqn import Config
from atari_dqn.envs.processes.spreading import count_workers
from atari_dqn.evaluation.arena import Arena
from atari_dqn.launch.rehearsal import Rehearsal
from atari_dqn.plumbing import machine
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.training.online import OnlineLoop

SETTINGS = {
    "architecture": "light",
    "envs": 3,
    "steps": 120,
    "eval_every": 60,
    "eval_episodes": 1,
    "average": 0.5,
}
SETTINGS |= {"max_episode_steps": 15, "keep_every": 60}


@pytest.fixture
def cores(monkeypatch):
    def pretend(count, memory=64e9):
        monkeypatch.setattr("atari_dqn.evaluation.arena.SHORT_CAP", 0)
        monkeypatch.setattr("atari_dqn.envs.processes.spreading.usable_cores", lambda: count)
        monkeypatch.setattr("atari_dqn.envs.processes.spreading.usable_memory", lambda: int(memory))

    return pretend


@pytest.mark.parametrize(
    "count, memory, settings, expected",
    [
        (1, 64e9, {}, 0),
        (2, 64e9, {}, 1),
        (2, 64e9, {"envs": 8}, 0),
        (4, 64e9, {}, 2),
        (64, 64e9, {}, 16),
        (64, 3e9, {}, 5),
        (64, 64e9, {"envs": 1}, 0),
        (64, 64e9, {"workers": 0}, 0),
        (1, 64e9, {"workers": 3}, 3),
        (8, 64e9, {"env": "ALE/Pong-v5"}, 4),
        (8, 64e9, {"env": "CarRacing-v3"}, 4),
        (8, 64e9, {"env": "CartPole-v1"}, 0),
        (8, 64e9, {"env": "mine:Pong-v0"}, 0),
    ],
)
def test_the_workers_that_a_run_takes(count, memory, settings, expected, cores):
    cores(count, memory)
    assert str(count_workers(Config(**{"env": "pong", "envs": 48} | settings), None)) == str(expected)
    assert count_workers(Config(env="pong", envs=48), Corridor) == 0


def test_a_share_of_the_cores_is_respected(monkeypatch):
    monkeypatch.setenv(machine.CORES_VARIABLE, "1")
    assert machine.usable_cores() == 1


@pytest.mark.parametrize(
    "changes", [{}, pytest.param({"architecture": "pooled", "grow_at": 75}, marks=pytest.mark.slow)]
)
def test_training_goes_on_beside_an_evaluation_that_a_stop_does_not_lose(changes, cores, monkeypatch):
    cores(1)
    train("one", "breakout", **SETTINGS | changes)
    cores(4)
    evaluate, tick, stopped = Arena.evaluate, OnlineLoop.tick, threading.Event()

    seen = []

    def endless(arena, act, seeds, epsilon, watch, aside):
        seen.append(act.__self__.source.weights())
        while aside and not stopped.wait(0.01):
            watch(0, 0)
        return evaluate(arena, act, seeds, epsilon, watch, aside)

    def tick_and_stop(loop):
        tick(loop)
        assert loop.envs.workers == 1
        if loop.step == 90:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Arena, "evaluate", endless)
    monkeypatch.setattr(OnlineLoop, "tick", tick_and_stop)
    assert train("four", "breakout", **SETTINGS | changes).step == 90
    assert Checkpoints(Path("four")).newest().state()["evaluator"]["pending"]["moment"]["step"] == 60
    stopped.set()
    assert atari_dqn.resume("four", quiet=True).status == "finished"
    assert_same_run(Path("one"), Path("four"))
    bests = [atari_dqn.load_agent(run, "best").source.weights() for run in ("one", "four")]
    np.testing.assert_equal(*bests)
    np.testing.assert_equal(seen[:2], [atari_dqn.load_agent("one", 60).source.weights()] * 2)


def test_a_target_score_ends_the_run_at_its_evaluation_on_any_machine(cores):
    cores(4)
    assert train("run", "breakout", target_score=0, **SETTINGS).step == 60


def test_a_dry_run_with_a_budget_shows_what_it_measured(cli, monkeypatch):
    monkeypatch.setattr("atari_dqn.launch.rehearsal.SECONDS", 0.1)
    settings = [flag for flag in flags() if not flag.startswith("--steps")]
    status, printed, _ = cli("train", "CartPole-v1", "--budget", "108s", "--dry-run", *settings)
    speed = float(printed.partition("It makes ")[2].split()[0].replace(",", ""))
    assert status == 0 and "Measured on CPU:0" in printed and not Path("saved_models").exists()
    steps = int(printed.partition("about step ")[2].partition(".")[0].replace(",", ""))
    assert steps == pytest.approx(100 * speed, abs=51) and tomllib.loads(printed)["budget"] == 108


@pytest.mark.parametrize(
    "count, workers, slowest",
    [(1, 0, "learning"), (2, 0, "acting, environments and sampling"), (8, 4, "learning")],
)
def test_the_slowest_of_the_parts_that_run_side_by_side_sets_the_pace(count, workers, slowest):
    parts = {"acting": 1, "environments": 3, "sampling": 2, "learning": 5}
    assert Rehearsal("CPU", count, 1, workers, 1, parts).slowest == slowest
