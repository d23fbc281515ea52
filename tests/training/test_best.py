"""Which policy a run keeps as its best, and which one a command takes."""

import json
from pathlib import Path

import pytest
from helpers import stop_at, train

import atari_dqn
from atari_dqn.evaluation.arena import Arena
from atari_dqn.evaluation.saved import SavedPolicy


@pytest.fixture
def scores(monkeypatch):
    """Real evaluations, whose scores a test then dictates."""
    planned, evaluate = [], Arena.evaluate

    def dictated(*arguments):
        result = evaluate(*arguments)
        result.scores[:] = [planned.pop(0)]
        return result

    monkeypatch.setattr(Arena, "evaluate", dictated)
    return planned


def best_is(name):
    best, other = (
        atari_dqn.load_agent(file).q_values([1, 0, 0, 0]) for file in ("run/best.keras", f"run/{name}")
    )
    return best.tolist() == other.tolist()


@pytest.mark.parametrize("last, winner", [(331, "model.keras"), (50, "policies/40.keras")])
def test_the_last_policy_competes(last, winner, scores):
    scores += [111, last]
    assert train("run", steps=60, eval_every=40, keep_every=40, eval_episodes=1).best_score == max(111, last)
    assert best_is(winner) and train("run", steps=60, eval_every=40).status == "finished"


def test_under_another_protocol_the_old_best_is_scored_again(scores):
    scores += [500, 491, 214]
    train("run", steps=40, eval_every=40, keep_every=40, eval_episodes=1)
    assert atari_dqn.resume("run", steps=80, eval_epsilon=0.01, quiet=True).best_score == 491
    assert best_is("policies/40.keras") and not scores


def test_a_stopped_run_gives_its_newest_average():
    train("run", extras=stop_at(50), eval_every=40, eval_episodes=1)
    assert Path("run/best.keras").exists() and SavedPolicy.find("run").file.name == "model.keras"


def test_each_command_says_which_policy_it_took(cli, pong_run):
    assert "best.keras" in cli("export", pong_run, "--out", "a.keras")[1]
    assert json.loads(cli("inspect", pong_run, "--which", 50, "--json")[1])["policy"].endswith("50.keras")
    assert "best.keras" in cli("offline", "collect", pong_run, "--out", "data", "--episodes", 1)[1]
