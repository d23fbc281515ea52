"""Random play after a long wait for a reward."""

from pathlib import Path

import numpy as np
from helpers import assert_same_run, outcome, plain, train

import atari_dqn
from atari_dqn.training.stalls import Stalls
from atari_dqn.transitions import Steps

GREEDY = np.array([-1, -1])  # no random action looks like these


def nudges(paid, ticks, patience=30, ended=lambda tick: False, ending="terminated"):
    """The actions of two environments, by tick. `paid` says which of them get a reward."""
    stalls, actions = Stalls(plain(envs=2, patience=patience), 18), []
    for tick in range(ticks):
        actions.append(stalls.nudged(GREEDY, 2 * tick))
        no = np.zeros(2, bool)
        steps = Steps(None, None, np.float32(paid(tick)), None, no, no, no)
        stalls.observe(steps._replace(**{ending: no | ended(tick)}), 2 * tick)
    return np.array(actions)


def test_a_stalled_episode_holds_random_actions_until_its_next_reward():
    actions = nudges(lambda tick: [1, -(tick == 55)], 90)
    assert (actions[:, 0] == -1).all()
    assert np.flatnonzero(actions[:, 1] >= 0).tolist() == [*range(30, 56), 86, 87, 88, 89]
    held = actions[32:56, 1].reshape(3, 8)
    assert (held == held[:, :1]).all() and len(set(held[:, 0])) > 1


def test_random_play_and_the_agent_take_turns():
    actions = nudges(lambda tick: [1, 0], 300)
    assert np.flatnonzero(actions[:, 1] >= 0).tolist() == [*range(30, 64), *range(128, 192), *range(256, 300)]


def test_a_game_that_pays_rarely_may_wait_ten_times_as_long_as_usual():
    # One reward in 16 steps, so the second environment may wait for about 160 of its own.
    actions = nudges(lambda tick: [tick % 8 == 4, 0], 260)
    assert np.flatnonzero(actions[:, 1] >= 0)[0] == 165
    assert (nudges(lambda tick: [0, 0], 260) == -1).all()


def test_the_wait_starts_again_with_each_life_and_a_patience_of_0_is_endless():
    for ending in "life_lost", "terminated", "truncated":
        assert (
            nudges(lambda tick: [1, 0], 90, ended=lambda tick: tick % 30 == 29, ending=ending) == -1
        ).all()
    assert (nudges(lambda tick: [1, 0], 90, patience=0) == -1).all()


def test_an_agent_that_stands_still_is_moved_on_and_a_stop_in_its_wait_changes_nothing(monkeypatch):
    monkeypatch.setattr("atari_dqn.training.stalls.USUAL_WAITS", 1)  # or a ghost would end the wait
    # After a random warm-up it never learns, so its action is NOOP. Skipping frames keeps the run short.
    settings = {"epsilon": "0:1,1:0", "warmup_steps": 300, "update_every": 1000, "replay_size": 700}
    settings |= {"patience": 10, "frame_skip": 8, "envs": 1, "hold_actions": False}
    train("straight", "ms_pacman", steps=700, **settings)
    segments = outcome(Path("straight"))["replay"]["sealed"]
    actions, rewards = (
        np.concatenate([each["columns"][name] for each in segments]) for name in ("actions", "rewards")
    )
    moves = np.flatnonzero(actions[301:]) + 301
    assert len(moves) <= outcome(Path("straight"))["loop"]["stalls"]["stalled_steps"] < 400
    assert len(moves) and not any(rewards[move - 10 : move].any() for move in moves)

    train("resumed", "ms_pacman", steps=int(moves[0]) - 5, **settings)
    atari_dqn.resume("resumed", steps=700, quiet=True)
    assert_same_run(Path("resumed"), Path("straight"))
