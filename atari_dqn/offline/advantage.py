"""Advantage learning (Shi et al., arXiv 2202.13163) in its one-step form, without the visitation ratio."""

from collections.abc import Callable

import numpy as np

from atari_dqn.offline.dataset import Dataset
from atari_dqn.transitions import Batch

Model = Callable[[np.ndarray], np.ndarray]


def corrected_values(
    q: np.ndarray, next_q: np.ndarray, behaviour: np.ndarray, batch: Batch, floor: float, clip: float
) -> np.ndarray:
    """Q(s,a) + 1{a=A} * delta / b(A|s). The first three arguments and the result have shape (B, A).

    With the true b, no floor and no clip (0 is off), its expectation is one Bellman backup of Q.
    """
    taken = np.arange(len(q)), batch.actions
    delta = batch.returns + batch.discounts * next_q.max(axis=1) - q[taken]
    correction = delta / np.maximum(behaviour[taken], max(floor, float(np.finfo(np.float32).tiny)))
    corrected = q.astype(np.float64)
    corrected[taken] += np.clip(correction, -clip, clip) if clip else correction
    return corrected


def contrasts(
    fold: Dataset, gamma: float, q: Model, behaviour: Model | None, floor: float, clip: float
) -> np.ndarray:
    """Each action's value less the mean over actions, for `fold.rows`: corrected if `behaviour` is given.

    Both models must have been fitted on other trajectories.
    """
    parts = []
    for rows in fold.chunks(fold.rows):
        batch = fold.batch(rows, gamma)
        values = q(batch.observations)
        if behaviour:
            next_q, b = q(batch.next_observations), behaviour(batch.observations)
            values = corrected_values(values, next_q, b, batch, floor, clip)
        parts.append(values - values.mean(axis=1, keepdims=True))
    return np.concatenate(parts).astype(np.float32)
