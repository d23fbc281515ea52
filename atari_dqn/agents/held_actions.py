"""Epsilon-greedy exploration whose random actions last (Dabney et al., 2021).

Single random steps cancel out, so they never carry an agent far, such as across Freeway's road.
"""

from dataclasses import dataclass, field

import numpy as np

from atari_dqn.agents.exploration import Scheduled, is_allowed, random_actions
from atari_dqn.plumbing.state import State

LONGEST = 100  # steps


@dataclass(frozen=True)
class HeldEpsilonGreedy(Scheduled):
    """A random action lasts n steps with a chance in proportion to 1 / n**2."""

    _held: dict[str, np.ndarray] = field(default_factory=dict)  # by environment: the action, the steps left

    def __call__(self, q_values: np.ndarray, step: int, rng: np.random.Generator) -> np.ndarray:
        count = len(q_values)
        if len(self._held.get("left", ())) != count:
            self._held.update(actions=np.zeros(count, int), left=np.zeros(count, int))
        starts = (rng.random(count) < self.level(step)) & (self._held["left"] == 0)
        actions = np.where(starts, random_actions(self.spaces, q_values, rng), self._held["actions"])
        left = np.where(starts, np.minimum(rng.zipf(2, count), LONGEST), self._held["left"])
        left *= is_allowed(q_values)[np.arange(count), actions]
        self._held.update(actions=actions, left=np.maximum(0, left - 1))
        return np.where(left > 0, actions, q_values.argmax(axis=1))

    def save(self) -> State:
        return dict(self._held)

    def restore(self, state: State) -> None:
        self._held.clear()
        self._held.update(state)
