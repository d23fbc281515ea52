"""Aggregates over games that a few seeds can support (Agarwal et al., 2021).

Scores come as one array of seeds per game. A leading axis, if any, holds bootstrap samples.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import trim_mean

from atari_dqn.experiments.published import ATARI5

Scores = Sequence[np.ndarray]
RESAMPLES = 2_000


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


def resampled(scores: Scores, rng: np.random.Generator | None = None) -> Scores | None:
    """Bootstrap samples of the seeds within each game. None if a game has one seed."""
    rng = rng or np.random.default_rng(0)
    if any(len(game) < 2 for game in scores):
        return None
    return [rng.choice(game, (RESAMPLES, len(game))) for game in scores]


def stratified_interval(
    statistic: Callable[..., np.ndarray], *variants: Scores
) -> tuple[float, float] | None:
    """A 95% percentile interval."""
    rng = np.random.default_rng(0)
    if None in (samples := [resampled(scores, rng) for scores in variants]):
        return None
    low, high = np.percentile(statistic(*samples), [2.5, 97.5])
    return float(low), float(high)
