"""The default presets learn the same, whatever the units of observations and rewards."""

import gymnasium
import numpy as np
import pytest
from helpers import train

import atari_dqn


class Largest(gymnasium.Env):
    """Pays for naming the largest of three numbers, or with continuous actions for matching the first."""

    def __init__(self, kind, pay=1.0, base=0.0, stretch=1.0):
        self.kind, self.pay, self.base, self.stretch = kind, pay, base, stretch
        self.observation_space = gymnasium.spaces.Box(base, base + stretch, (3,), np.float32)
        if kind == "images":
            self.observation_space = gymnasium.spaces.Box(0, 255, (24, 24), np.uint8)
        self.action_space = (
            gymnasium.spaces.Box(0, 1, (1,)) if kind == "ddpg" else gymnasium.spaces.Discrete(3)
        )

    def draw(self):
        self.numbers = self.np_random.integers(64, size=3) / 64  # exact in float32, in all the units below
        if self.kind == "images":
            return np.resize(np.uint8(255 * self.numbers), (24, 24))
        return np.float32(self.base + self.stretch * self.numbers)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw(), {}

    def step(self, action):
        won = -abs(action[0] - self.numbers[0]) if self.kind == "ddpg" else action == self.numbers.argmax()
        return self.draw(), self.pay * float(won), False, False, {}


@pytest.mark.parametrize("kind", ["vectors", "ddpg", "images"])
def test_other_units_give_the_same_policy(kind):
    outputs = []
    for number, units in enumerate([{}, {"pay": 1e4, "base": 100}, {"pay": 1e-4, "stretch": 2**-10}]):
        settings = {"env_args": {"kind": kind} | units, "steps": 60, "max_episode_steps": 20}
        train(f"run-{number}", "", {"env_factory": Largest}, **settings)
        policy, env = atari_dqn.load_agent(f"run-{number}"), Largest(kind, **units)
        seen = np.array([env.reset(seed=seed)[0] for seed in range(9)])
        outputs.append(policy.outputs(np.resize(seen, (9, 84, 84, 4)) if kind == "images" else seen))
    assert np.ptp(outputs[0]) > 1e-3
    for other in outputs[1:]:
        np.testing.assert_allclose(other, outputs[0], atol=0.02 * np.ptp(outputs[0]))
