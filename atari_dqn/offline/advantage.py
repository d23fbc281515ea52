"""Advantage learning (Shi et al., arXiv 2202.13163) in its one-step form, without the visitation ratio."""

from collections.abc import Callable

import numpy as np

from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.spaces import FORBIDDEN
from atari_dqn.transitions import Batch

Model = Callable[[np.ndarray], np.ndarray]

MEDIANS = 4  # the default limit of a correction, in median corrections


def corrections(
    q: np.ndarray, next_q: np.ndarray, behaviour: np.ndarray, batch: Batch, floor: float
) -> np.ndarray:
    """1{a=A} * delta / b(A|s). The first three arguments and the result have shape (B, A).

    With the true b and no floor, the expectation of Q plus this is one Bellman backup of Q.
    """
    taken = np.arange(len(q)), batch.actions
    delta = batch.returns + batch.discounts * next_q.max(axis=1) - q[taken]
    result = np.zeros(q.shape)
    result[taken] = delta / np.maximum(behaviour[taken], max(floor, float(np.finfo(np.float32).tiny)))
    return result


def clipped(corrections: np.ndarray, clip: float | None) -> np.ndarray:
    """One crash after a rare action would outweigh hundreds of steps. None fits the rewards, and 0 is off."""
    if clip is None:
        clip = MEDIANS * float(np.median(np.abs(corrections).max(axis=1)))
    elif not clip:
        return corrections
    return np.clip(corrections, -clip, clip)


def contrasts(
    fold: Dataset, gamma: float, q: Model, behaviour: Model | None, floor: float, clip: float | None
) -> np.ndarray:
    """Each action's value less the mean over actions, for `fold.rows`: corrected if `behaviour` is given.

    Both models must have been fitted on other trajectories.
    """

    def known_values(observations: np.ndarray) -> np.ndarray:
        """An action that those trajectories lack starts from the worst value of the others."""
        values = q(observations)
        known = values > FORBIDDEN / 2
        return np.where(known, values, values.min(axis=1, where=known, initial=np.inf, keepdims=True))

    values, changes = [], []
    for rows in fold.chunks(fold.rows):
        batch = fold.batch(rows, gamma)
        values.append(known_values(batch.observations))
        if behaviour:
            next_q, b = q(batch.next_observations), behaviour(batch.observations)
            changes.append(corrections(values[-1], next_q, b, batch, floor))
    corrected = np.concatenate(values) + (clipped(np.concatenate(changes), clip) if behaviour else 0)
    return (corrected - corrected.mean(axis=1, keepdims=True)).astype(np.float32)
