"""How an agent departs from its greedy policy while it trains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from atari_dqn.config.groups import ExplorationSettings
from atari_dqn.config.values import value_at
from atari_dqn.plumbing.state import State
from atari_dqn.spaces import FORBIDDEN, Spaces

Exploration = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]
"""From the network's outputs (N, outputs), the run's step and a generator to N actions.

A user's own keeps no state and draws from that generator only, so that a run resumes exactly.
"""


@dataclass(frozen=True)
class Scheduled:
    spaces: Spaces
    settings: ExplorationSettings

    def level(self, step: int) -> float:
        settings = self.settings
        schedule = settings.epsilon if self.spaces.discrete else settings.noise
        return value_at(schedule, settings.steps_learned(step), settings.decay == "exponential")

    def save(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """Only a rule that remembers something has anything to do."""


class EpsilonGreedy(Scheduled):
    def __call__(self, q_values: np.ndarray, step: int, rng: np.random.Generator) -> np.ndarray:
        explores = rng.random(len(q_values)) < self.level(step)
        return np.where(explores, random_actions(self.spaces, q_values, rng), q_values.argmax(1))


def random_actions(spaces: Spaces, q_values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if spaces.masked:
        return np.where(is_allowed(q_values), rng.random(q_values.shape), -1).argmax(axis=1)
    return rng.integers(spaces.outputs, size=len(q_values))


def is_allowed(q_values: np.ndarray) -> np.ndarray:
    return q_values > FORBIDDEN / 2


class GaussianNoise(Scheduled):
    """Uniform actions during the warm-up, and after it noise around the actor's."""

    def __call__(self, actions: np.ndarray, step: int, rng: np.random.Generator) -> np.ndarray:
        low, high = np.array(self.spaces.action_low), np.array(self.spaces.action_high)
        if self.settings.steps_learned(step) < 0:
            return rng.uniform(low, high, actions.shape)
        return np.clip(rng.normal(actions, self.level(step) * (high - low) / 2), low, high)
