"""Aggregates over games that a few seeds can support (Agarwal et al., 2021).

Scores come as one array of seeds per game. A leading axis, if any, holds bootstrap samples.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import trim_mean

Scores = Sequence[np.ndarray]
RESAMPLES = 2_000


def interquartile_mean(scores: Scores) -> np.ndarray:
    """The mean of the middle half of all runs."""
    return trim_mean(np.concatenate(scores, axis=-1), 0.25, axis=-1)


def probability_of_improvement(scores: Scores, others: Scores) -> np.ndarray:
    """The chance that a run beats a run of the other variant on a game drawn at random. Ties count half."""
    per_game = [
        (np.sign(ours[..., :, None] - theirs[..., None, :]).mean(axis=(-2, -1)) + 1) / 2
        for ours, theirs in zip(scores, others, strict=True)
    ]
    return np.mean(per_game, axis=0)


def stratified_interval(
    statistic: Callable[..., np.ndarray], *variants: Scores
) -> tuple[float, float] | None:
    """A 95% percentile interval, resampling the seeds within each game. None if a game has one seed."""
    if any(len(game) < 2 for scores in variants for game in scores):
        return None
    rng = np.random.default_rng(0)
    resampled = [[rng.choice(game, (RESAMPLES, len(game))) for game in scores] for scores in variants]
    low, high = np.percentile(statistic(*resampled), [2.5, 97.5])
    return float(low), float(high)
