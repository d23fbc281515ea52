"""From a game's rewards to those that are learned from. One recipe needs them of one size in every game."""

import copy
import math

import numpy as np

from atari_dqn.config.groups import ReplaySettings
from atari_dqn.state import State


def clipped(settings: ReplaySettings, rewards: np.ndarray, typical: float = 1.0) -> np.ndarray:
    """The sign alone hides what matters: in Skiing, all the missed gates would cost as much as one step."""
    if settings.reward_limit:
        return np.clip(rewards, -settings.reward_limit, settings.reward_limit)
    if not settings.clip_rewards:
        return rewards
    return np.sign(rewards) * (np.abs(rewards) / typical) ** settings.reward_power


class TypicalReward:
    """The geometric mean of the sizes of all rewards but zero. A jackpot barely moves it."""

    def __init__(self) -> None:
        self.size = 1.0
        self._count, self._sum_of_logs = 0, 0.0

    def observe(self, rewards: np.ndarray) -> None:
        sizes = np.abs(rewards[rewards != 0]).tolist()
        self._count += len(sizes)
        self._sum_of_logs += sum(map(math.log, sizes))

    def renew(self) -> None:
        """`size` changes only here, so that a restored run gathers the very batch that it had drawn."""
        self.size = math.exp(self._sum_of_logs / max(1, self._count))

    def size_with(self, rewards: np.ndarray) -> float:
        """For rewards that are scaled once, as they arrive. The first come before any batch is drawn."""
        ahead = copy.copy(self)
        ahead.observe(rewards)
        ahead.renew()
        return ahead.size

    def save(self) -> State:
        return {"size": self.size, "count": self._count, "sum_of_logs": self._sum_of_logs}

    def restore(self, state: State | None) -> None:
        if state:  # format 2 has none
            self.size, self._count, self._sum_of_logs = state["size"], state["count"], state["sum_of_logs"]
