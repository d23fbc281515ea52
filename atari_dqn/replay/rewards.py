"""From a game's rewards to those that are learned from. One recipe needs them of one size in every game."""

import copy
import math

import numpy as np

from atari_dqn.config.groups import ReplaySettings
from atari_dqn.plumbing.state import State


class TypicalReward:
    """Two means of the sizes of all rewards but zero. A jackpot barely moves `size`, the geometric one."""

    def __init__(self) -> None:
        self.size = self.mean = 1.0
        self._count, self._sum_of_logs, self._sum = 0, 0.0, 0.0

    def observe(self, rewards: np.ndarray) -> None:
        sizes = np.abs(rewards[rewards != 0]).tolist()
        self._count += len(sizes)
        self._sum_of_logs += sum(map(math.log, sizes))
        self._sum += sum(sizes)

    def renew(self) -> None:
        """The means change only here, so that a restored run gathers the very batch that it had drawn."""
        if self._count:
            self.size, self.mean = math.exp(self._sum_of_logs / self._count), self._sum / self._count

    def including(self, rewards: np.ndarray) -> TypicalReward:
        """For rewards that are scaled once, as they arrive. The first come before any batch is drawn."""
        ahead = copy.copy(self)
        ahead.observe(rewards)
        ahead.renew()
        return ahead

    def save(self) -> State:
        sums = {"count": self._count, "sum_of_logs": self._sum_of_logs, "sum": self._sum}
        return {"size": self.size, "mean": self.mean} | sums

    def restore(self, state: State | None) -> None:
        if state:  # format 2 has none, and format 3 only the geometric mean
            self.size, self._count, self._sum_of_logs = state["size"], state["count"], state["sum_of_logs"]
            state = {"mean": self.size, "sum": self.size * self._count} | state
            self.mean, self._sum = state["mean"], state["sum"]


def clipped(settings: ReplaySettings, rewards: np.ndarray, typical: TypicalReward) -> np.ndarray:
    """The sign alone hides what matters: in Skiing, all the missed gates would cost as much as one step."""
    if settings.reward_limit:
        return np.clip(rewards, -settings.reward_limit, settings.reward_limit)
    if settings.clip_rewards:
        return np.sign(rewards) * (np.abs(rewards) / typical.size) ** settings.reward_power
    return rewards / typical.mean if settings.scale_rewards else rewards
