"""What flows between the parts: steps from environments to replay, batches from replay to agents."""

from typing import NamedTuple

import numpy as np


class Steps(NamedTuple):
    """One step of each environment, as it happened."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray  # at the end of an episode its last observation, not the next one's first
    terminated: np.ndarray
    truncated: np.ndarray
    life_lost: np.ndarray


class Batch(NamedTuple):
    """Transitions to learn from: the target is `returns + discounts * value(next_observations)`."""

    observations: np.ndarray
    actions: np.ndarray
    returns: np.ndarray  # the discounted sum of up to n rewards
    discounts: np.ndarray  # 0 after a terminal state, and gamma**k after k rewards otherwise
    next_observations: np.ndarray
    weights: np.ndarray  # importance weights
    rows: np.ndarray  # which steps these are, counted from the first ever stored
