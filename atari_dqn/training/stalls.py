"""Ends stalls: long stretches without a reward, in which an agent hides, or never serves, and learns nothing.

A stalled episode is played at random for half of the time, until a reward comes or a life is lost. Unlike a
cut, that tries the ways out, and the other half lets the agent find a reward that random play never would.
"""

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.plumbing.state import State
from atari_dqn.seeds import Stream, generator
from atari_dqn.transitions import Steps

USUAL_WAITS = 10  # a game that pays rarely may go without a reward for so many times its mean wait
HELD = 8  # steps that a random action lasts, so that it gets somewhere
TURN = 64  # steps for which random play and the agent take over from each other


class Stalls:
    def __init__(self, config: Config, actions: int) -> None:
        self._config, self._actions = config, actions
        self._waited = np.zeros(config.envs, int)  # since the last reward, or the start of the life
        self._rewards = self._stalled_steps = 0  # of the whole run

    def observe(self, steps: Steps, step: int) -> None:
        self._stalled_steps += int(self.stalled(step).sum())
        paid, ended = steps.rewards != 0, steps.life_lost | steps.terminated | steps.truncated
        self._rewards += int(paid.sum())
        self._waited = np.where(paid | ended, 0, self._waited + 1)

    def stalled(self, step: int) -> np.ndarray:
        """For each environment. Before the run's first reward, no wait is known to be long."""
        unusual = self._waited * self._rewards > USUAL_WAITS * step
        return unusual & (self._waited >= self._config.patience)

    def nudged(self, actions: np.ndarray, step: int) -> np.ndarray:
        """It changes no state, so a tick that was broken off gets the same actions again."""
        random = self.stalled(step) & (self._waited // TURN % 2 == 0)
        if not (self._config.patience and random.any()):
            return actions
        rng = generator(self._config.seed, Stream.STALLS, step // len(actions) // HELD)
        return np.where(random, rng.integers(self._actions, size=len(actions)), actions)

    def cut(self, envs: list[int]) -> None:
        """These environments start new episodes."""
        self._waited[envs] = 0

    def save(self) -> State:
        return {"waited": self._waited.copy(), "rewards": self._rewards, "stalled_steps": self._stalled_steps}

    def restore(self, state: State | None) -> None:
        if state:
            self._waited, self._rewards = np.array(state["waited"]), state["rewards"]
            self._stalled_steps = state["stalled_steps"]
