import numpy as np
import pytest
from helpers import outcome, train

import atari_dqn
from atari_dqn import Config, Environments, ReplayBuffer

NOOP, RIGHT, LEFT = range(3)


def test_skiings_missed_gates_reach_the_default_agent():
    """The game charges about 7 points for a step, and at the very end 500 for each gate that was missed."""
    config = Config(env="skiing", preset="fast-v3", envs=2, workers=0, sticky=0, anneal_steps=0, n_step=1)
    envs = Environments(config)
    replay, ends = ReplayBuffer(config, envs.spaces), {}
    off_the_course = iter([RIGHT] * 3 + [NOOP] * 25 + [LEFT] * 3)
    while len(ends) < 2:
        steps = envs.step(np.array([NOOP, next(off_the_course, NOOP)]))
        for env in np.flatnonzero(steps.terminated):
            ends.setdefault(env, (len(replay) + env, steps.rewards[env] // -500))
        replay.add(steps)
    rows, missed = np.array([ends[0], ends[1]], int).T
    replay.sample(1)
    plain_step, *last_steps = replay.gather(np.array([10, *rows]), np.ones(3)).returns
    assert 0 < missed[0] < missed[1] and plain_step == pytest.approx(-1, abs=0.1)
    assert last_steps == pytest.approx(-np.sqrt(500 * missed / 6.7), rel=0.02)


def test_the_typical_reward_outlasts_the_replay(tmp_path):
    train(tmp_path, "skiing", steps=40, chain=1)
    atari_dqn.resume(tmp_path, steps=44, replay=False, quiet=True)
    typical = outcome(tmp_path)["loop"]["typical_reward"]
    assert typical["count"] == 44 and typical["size"] == pytest.approx(6.7, abs=0.2)


def test_an_own_reward_gets_scaled_rewards_from_the_first_step(tmp_path):
    seen = []

    def reward(steps, rewards):
        seen.extend(rewards)
        return rewards

    train(tmp_path, "skiing", {"reward": reward}, steps=40)
    assert seen == pytest.approx([-1] * 40, abs=0.1)
