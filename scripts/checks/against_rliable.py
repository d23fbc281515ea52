"""Checks the report's statistics against the rliable package, on random scores. `pip install rliable`."""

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


def check(name: str, found: object, expected: object, tolerance: float = 1e-12) -> None:
    gap = float(np.abs(np.subtract(found, expected)).max())  # type: ignore[arg-type]
    print(f"{name}: differs by {gap:.2g}")
    wrong.extend([name] * bool(gap > tolerance))


_, intervals = library.get_interval_estimates(
    {"": scores}, lambda each: np.array([statistic(each) for statistic in THEIRS.values()]), reps=10_000
)
for (name, statistic), interval in zip(statistics.AGGREGATES.items(), intervals[""].T, strict=True):
    check(name, statistic(ours), THEIRS[name](scores))
    # Each draws samples of its own.
    check("its interval", statistics.stratified_interval(statistic, ours), interval, np.ptp(interval) / 20)
check("profile", statistics.profile(ours, thresholds), library.score_distributions(scores, thresholds))
improvement = statistics.probability_of_improvement(ours, list(others.T))
check("probability of improvement", improvement, metrics.probability_of_improvement(scores, others))
sys.exit(bool(wrong))
