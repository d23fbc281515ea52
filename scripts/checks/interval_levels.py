"""Simulates sweeps with the noise of real runs, and counts how often each interval of a report is wrong.

    interval_levels.py [TRIALS]

The noise is what the games and the factors leave unexplained in docs/data/small-parts.csv. Each simulated
game also makes it up to twice as large or as small.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from atari_dqn.experiments import statistics
from atari_dqn.experiments.factors import trials
from atari_dqn.experiments.results import Run, read_runs
from atari_dqn.experiments.verdicts import verdicts

REAL = read_runs(Path(__file__).parents[2] / "docs/data/small-parts.csv")
PLANTED = {"a": 1.5, "b": 1.0, "c": 0.6, "d": 1.1}


def real_noise() -> np.ndarray:
    games = sorted({run.game for run in REAL})
    design = np.array([[*run.factors.values(), *(run.game == game for game in games)] for run in REAL], float)
    gains = np.log([run.final_score - run.random for run in REAL])
    effects, _, rank, _ = np.linalg.lstsq(design, gains)
    return (gains - design @ effects) * np.sqrt(len(REAL) / (len(REAL) - rank))


NOISE = real_noise()


def noisy(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Factors on the gain. The first axis is the games."""
    sizes = 2 ** rng.uniform(-1, 1, (shape[0], *[1] * (len(shape) - 1)))
    return np.exp(sizes * rng.choice(NOISE, shape))


def run_with(game: int, gain: float, **fields: object) -> Run:
    return replace(REAL[0], game=str(game), final_score=gain - 5, random=-5, **fields)


def called_different(rng: np.random.Generator, games: int, seeds: int) -> bool:
    gains = noisy(rng, (games, 2, seeds))
    runs = [run_with(at[0], gains[at], variant="ab"[at[1]], factors={}) for at in np.ndindex(gains.shape)]
    return verdicts(runs)[0].outcome != "not yet known"


def misses_planted(rng: np.random.Generator, games: int, runs: int) -> float:
    noise, found = noisy(rng, (games, runs)), []
    for game, number, on in trials([*map(str, range(games))], list(PLANTED), runs):
        gain = noise[int(game), number] * np.prod([PLANTED[name] for name in on if on[name]])
        found.append(run_with(int(game), gain, factors=on))
    return np.mean(
        [not each.interval[0] <= PLANTED[each.name] <= each.interval[1] for each in verdicts(found)]
    )


def misses_aggregate(
    rng: np.random.Generator, games: int, seeds: int, statistic: Callable[..., np.ndarray]
) -> bool:
    everything = rng.lognormal(0, 1, (games, 1)) * noisy(rng, (games, 2_000))
    interval = statistics.stratified_interval(statistic, everything[:, :seeds])
    return bool(interval) and not interval[0] <= statistic(everything) <= interval[1]


def misses_even_chance(rng: np.random.Generator, games: int, seeds: int) -> bool:
    pair = noisy(rng, (games, 2, seeds)).swapaxes(0, 1)
    low, high = statistics.share_interval(statistics.probability_of_improvement(*pair), *pair)
    return not low <= 0.5 <= high


def rate(trial: Callable[..., float], count: int, *arguments: object) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([trial(rng, *arguments) for _ in range(count)]))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000
    print(f"The noise has a deviation of {NOISE.std():.2f} in the logarithm of the gain.")
    print(
        "games, seeds: equal methods called different; intervals that miss:",
        *statistics.AGGREGATES,
        "chance",
        sep="  ",
    )
    for size in [*((games, seeds) for games in (1, 4) for seeds in (2, 3, 5, 10)), (8, 1), (26, 3)]:
        misses = [rate(misses_aggregate, count, *size, each) for each in statistics.AGGREGATES.values()]
        rates = rate(called_different, count, *size), *misses, rate(misses_even_chance, count, *size)
        print(size, *(f"{each:.1%}" for each in rates), flush=True)
    for size in (4, 16), (8, 32):
        print(f"{size[1]} runs with four factors: {1 - rate(misses_planted, count, *size):.1%} are covered.")
