"""Aggregates over games that a few seeds can support (Agarwal et al., 2021).

Scores come as one array of seeds per game. A leading axis, if any, holds bootstrap samples.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import beta, t, trim_mean

from atari_dqn.evaluation.published import ATARI5

Scores = Sequence[np.ndarray]
Interval = tuple[float, float]
RESAMPLES = 2_000
MOST_FREEDOM = 3  # real scores are skewed, so with more degrees of freedom t would be too narrow


def interquartile_mean(scores: Scores) -> np.ndarray:
    """The mean of the middle half of all runs."""
    return trim_mean(np.concatenate(scores, axis=-1), 0.25, axis=-1)


def _game_means(scores: Scores) -> np.ndarray:
    return np.array([game.mean(axis=-1) for game in scores])


def optimality_gap(scores: Scores) -> np.ndarray:
    """How far the mean run falls short of the human. Beating the human elsewhere does not make up for it."""
    return 1 - np.minimum(np.concatenate(scores, axis=-1), 1).mean(axis=-1)


AGGREGATES: dict[str, Callable[[Scores], np.ndarray]] = {
    "median": lambda scores: np.median(_game_means(scores), axis=0),
    "IQM": interquartile_mean,
    "mean": lambda scores: _game_means(scores).mean(axis=0),
    "optimality gap": optimality_gap,
}


def profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """The share of runs above each threshold, with all games weighing the same."""
    return sum((game[..., None] > thresholds).mean(axis=-2) for game in scores) / len(scores)  # type: ignore


def atari5(games: Sequence[str], scores: Scores) -> float | None:
    """An estimate of the median over all 57 games, in percent of the human (Aitchison et al., 2023)."""
    percent = dict(zip(games, 100 * _game_means(scores), strict=True))
    if not percent.keys() >= ATARI5.keys():
        return None
    return float(
        10 ** sum(weight * np.log10(1 + max(0, percent[game])) for game, weight in ATARI5.items()) - 1
    )


def probability_of_improvement(scores: Scores, others: Scores) -> np.ndarray:
    """The chance that a run beats a run of the other variant on a game drawn at random. Ties count half."""
    per_game = [
        (np.sign(ours[..., :, None] - theirs[..., None, :]).mean(axis=(-2, -1)) + 1) / 2
        for ours, theirs in zip(scores, others, strict=True)
    ]
    return np.mean(per_game, axis=0)


def stratified_interval(statistic: Callable[[Scores], np.ndarray], scores: Scores) -> Interval | None:
    """A 95% interval, or None if a game has one seed or nothing varies.

    Drawing each game's seeds again gives the standard error. Its percentiles would be far too narrow for a
    few seeds, so Student's t sets the width.
    """
    if (seeds := min(map(len, scores))) < 2:
        return None
    rng = np.random.default_rng(0)
    samples = statistic([rng.choice(game, (RESAMPLES, len(game))) for game in scores])
    if not np.ptp(samples):
        return None
    # The bootstrap sees a variance that is too small by (n - 1) / n.
    error = np.sqrt(np.mean(np.square(samples - (middle := statistic(scores)))) * seeds / (seeds - 1))
    margin = t.ppf(0.975, min(seeds - 1, MOST_FREEDOM)) * error
    return float(middle - margin), float(middle + margin)


def share_interval(share: Any, *variants: Scores) -> tuple[Any, Any]:
    """The exact 95% interval (Clopper and Pearson, 1934) of a share of runs, or of wins in pairs of them."""
    trials = len(variants[0]) * min(len(game) for scores in variants for game in scores)
    hits = np.asarray(share) * trials
    low, high = beta.ppf(0.025, hits, trials - hits + 1), beta.ppf(0.975, hits + 1, trials - hits)
    return np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)
