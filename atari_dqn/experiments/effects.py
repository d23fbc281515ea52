"""What a change does to a measure, from runs with it and without it on several games.

A run's value is taken to be its game's own level, plus the effect of each change that is on, plus noise.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import norm, t

LEVEL, POWER = 0.95, 0.8
SHUFFLES = 2_000
# With fewer ways to deal the runs out, chance alone gives a perfect split about once in twenty times.
FEWEST_DEALS = 50
ROUNDING = 1e-9


class Effect(NamedTuple):
    size: float
    margin: float | None  # half of its 95% interval; None if there are too few runs for one
    runs: int

    def runs_to_settle(self, negligible: float) -> int | None:
        """How many more would show an effect of this size four times in five, or show it to be negligible."""
        if self.margin is None:
            return None
        sure = norm.ppf((1 + LEVEL) / 2)
        wanted = max(abs(self.size) * sure / (sure + norm.ppf(POWER)), negligible - abs(self.size))
        return max(0, math.ceil(self.runs * ((self.margin / wanted) ** 2 - 1)))


def effect(values: np.ndarray, games: np.ndarray, on: np.ndarray, others: np.ndarray) -> Effect | None:
    """`on` says which runs have the change, and the columns of `others` which have the other changes.

    None if the runs cannot tell it apart from the games and the other changes.
    """
    members = games[:, None] == np.unique(games)
    known = np.column_stack([members, others]).astype(float)
    unexplained = np.eye(len(values)) - known @ np.linalg.pinv(known)
    change, rest = unexplained @ on, unexplained @ values
    if change @ change < ROUNDING:
        return None
    freedom = round(np.trace(unexplained)) - 1

    def fit(rests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = rests @ change / (change @ change)
        noise = np.square(rests - sizes[..., None] * change).sum(axis=-1) / max(1, freedom)
        return sizes, np.sqrt(noise / (change @ change))

    size, error = fit(rest)
    deals = math.prod(math.comb(int(game.sum()), int(on[game].sum())) for game in members.T)
    if deals < FEWEST_DEALS or freedom < 1 or error < ROUNDING:
        return Effect(float(size), None, len(values))
    # Student's t needs noise of one kind in all games. Dealing each game's runs out again needs nothing.
    rng, shuffled = np.random.default_rng(0), np.tile(rest, (SHUFFLES, 1))
    for game in members.T:
        shuffled[:, game] = rng.permuted(shuffled[:, game], axis=1)
    sizes, errors = fit(shuffled @ unexplained)
    by_chance = np.quantile(np.abs(sizes) / np.maximum(errors, ROUNDING), LEVEL, method="higher")
    return Effect(
        float(size),
        float(error * max(by_chance * (1 + ROUNDING), t.ppf((1 + LEVEL) / 2, freedom))),
        len(values),
    )
