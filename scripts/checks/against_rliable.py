"""Checks the report's aggregates against the rliable package, on random scores. `pip install rliable`."""

import sys

import numpy as np
from rliable import library, metrics

from atari_dqn.experiments import statistics

THEIRS = {
    "median": metrics.aggregate_median,
    "IQM": metrics.aggregate_iqm,
    "mean": metrics.aggregate_mean,
    "optimality gap": metrics.aggregate_optimality_gap,
}

scores, others = np.random.default_rng(0).lognormal(-0.5, 1, (2, 5, 26))  # seeds, games
ours, thresholds, wrong = list(scores.T), np.linspace(0, 4, 9), []


def check(name: str, found: object, expected: object) -> None:
    gap = float(np.abs(np.subtract(found, expected)).max())  # type: ignore[arg-type]
    print(f"{name}: differs by {gap:.2g}")
    wrong.extend([name] * bool(gap > 1e-12))


for name, statistic in statistics.AGGREGATES.items():
    check(name, statistic(ours), THEIRS[name](scores))
check("profile", statistics.profile(ours, thresholds), library.score_distributions(scores, thresholds))
improvement = statistics.probability_of_improvement(ours, list(others.T))
check("probability of improvement", improvement, metrics.probability_of_improvement(scores, others))
sys.exit(bool(wrong))
