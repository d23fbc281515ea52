"""What flows between the parts: steps from environments to replay, batches from replay to agents."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.spaces import Spaces


class Steps(NamedTuple):
    """One step of each environment, as it happened."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray  # at the end of an episode its last observation, not the next one's first
    terminated: np.ndarray
    truncated: np.ndarray
    life_lost: np.ndarray


class Window(NamedTuple):
    """The T steps from the start of each transition. All but the observations have the shape (batch, T)."""

    observations: tuple[np.ndarray, ...]  # T + 1 batches; once an episode has ended, its last one repeats
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray  # gamma, or 0 for a terminal step
    valid: np.ndarray  # 1 until the episode has ended, and 0 for the steps after that


class Batch(NamedTuple):
    """Transitions to learn from: the target is `returns + discounts * value(next_observations)`."""

    observations: np.ndarray
    actions: np.ndarray
    returns: np.ndarray  # the discounted sum of up to n rewards
    discounts: np.ndarray  # 0 after a terminal state, and gamma**k after k rewards otherwise
    next_observations: np.ndarray
    weights: np.ndarray  # importance weights
    rows: np.ndarray  # which steps these are, counted from the first ever stored
    window: Window | None = None  # with the setting `window_steps`
    # Only from `sample_chains`. Each transition of a chain leads to the next one's observation, and the last
    # to this one. Until the learner fills them in, such a batch has no `next_observations`.
    chain_ends: np.ndarray | None = None


def empty_batch(spaces: Spaces, size: int, window_length: int) -> Batch:
    """Zeros of the right shapes, to trace a loss with."""
    seen, numbers = (
        np.zeros((size, *spaces.observation_shape), spaces.observation_dtype),
        np.zeros(size, np.float32),
    )
    steps = np.zeros((size, window_length), np.float32)
    window = Window((seen,) * (window_length + 1), steps.astype(np.int32), steps, steps, steps)
    actions, rows = numbers.astype(np.int32), numbers.astype(np.int64)
    return Batch(seen, actions, numbers, numbers, seen, numbers, rows, window if window_length else None)


def map_observations(batch: Any, change: Callable[[np.ndarray], Any]) -> Any:
    """The batch with the same change to each of its batches of observations."""
    if window := getattr(batch, "window", None):
        batch = batch._replace(window=window._replace(observations=tuple(map(change, window.observations))))
    names = "observations", "next_observations", "chain_ends"
    seen = {name: getattr(batch, name, None) for name in names}
    return batch._replace(**{name: change(each) for name, each in seen.items() if each is not None})
