"""An open episode comes back from the emulator's snapshot, but only from one that can be trusted."""

import copy

import numpy as np
import pytest
from helpers import plain

from atari_dqn import Environments
from atari_dqn.envs.atari import snapshots
from atari_dqn.envs.atari.emulator import AtariGame


def play(envs, steps):
    return [envs.step([action]) for action in np.random.default_rng(steps).integers(4, size=steps)]


def saved(game="qbert", steps=200):
    envs = Environments(plain(env=game, sticky=0.25))
    play(envs, steps)
    return envs.save(), play(envs, 40), envs.save()


def restored(monkeypatch, record, game="qbert"):
    """How many steps and jumps an exact restore takes."""
    (state, future, later), calls = record, []
    envs = Environments(plain(env=game, sticky=0.25))
    with monkeypatch.context() as patch:
        for name in ("step", "jump_to"):
            real = getattr(AtariGame, name)
            patch.setattr(AtariGame, name, lambda *a, name=name, real=real: calls.append(name) or real(*a))
        assert envs.restore(state) == []
    np.testing.assert_equal(play(envs, 40), future)
    np.testing.assert_equal(envs.save()["episodes"], later["episodes"])
    return calls.count("step"), calls.count("jump_to")


@pytest.fixture(scope="module")
def qbert():
    return saved()


def test_only_the_last_steps_are_played_again(qbert, monkeypatch):
    assert restored(monkeypatch, qbert) == (40, 1)


def test_a_half_drawn_frame_gives_no_snapshot():
    game = AtariGame(plain(env="qbert", noops=0))
    game.reset(0)
    assert game.snapshot() is None
    game.step(0)
    assert game.snapshot()


def test_games_whose_snapshots_lose_state_have_none(monkeypatch):
    assert restored(monkeypatch, saved("pitfall2", 70), "pitfall2") == (70, 0)


@pytest.mark.parametrize("fault", ["damaged", "unsigned", "another key", "another emulator"])
def test_a_doubtful_snapshot_never_reaches_the_emulator(fault, qbert, monkeypatch, caplog):
    state = copy.deepcopy(qbert[0])
    if fault == "damaged":
        state["episodes"][0]["snapshot"]["emulator"][-50] ^= 1
    elif fault == "unsigned":
        state["signature"] = ""
    elif fault == "another key":
        monkeypatch.setenv(snapshots.KEY_VARIABLE, "of a stranger")
    else:
        monkeypatch.setattr("ale_py.__version__", "0.99")
    assert restored(monkeypatch, (state, *qbert[1:])) == (200, 0) and "exact but slow" in caplog.text


def test_a_snapshot_that_leads_elsewhere_is_given_up(qbert, monkeypatch):
    state = copy.deepcopy(qbert[0])
    state["episodes"][0]["snapshot"]["leads_to"] += 1
    assert restored(monkeypatch, (state, *qbert[1:])) == (240, 1)


def test_the_key_is_made_once_and_privately_and_a_run_does_without(qbert, monkeypatch, tmp_path):
    def sign():
        return snapshots.signature(qbert[0]["episodes"], plain(env="qbert"))

    monkeypatch.delenv(snapshots.KEY_VARIABLE)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert sign() == sign() not in ("", qbert[0]["signature"])
    assert (tmp_path / "atari-dqn").stat().st_mode & 0o777 == 0o700
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "atari-dqn/key"))
    assert sign() == ""
