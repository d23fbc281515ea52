"""Which factors are on in which run of a sweep, so that all runs count for every factor.

Runs come in pairs on one game. The first has the factors on that a row of a Hadamard matrix marks, and the
second has the others on. So each factor is on in half of every game's runs. The matrix's columns are
orthogonal, so over all its rows any two factors meet equally often in each combination.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from atari_dqn.config.config import overlaid
from atari_dqn.config.files import plain_keys
from atari_dqn.plumbing.errors import InputError


class Trial(NamedTuple):
    game: str
    number: int  # among that game's runs
    on: dict[str, bool]  # by factor


def trials(games: Sequence[str], factors: Sequence[str], runs: int) -> Iterator[Trial]:
    """At least `runs`, for they must be balanced. Asking for more changes none of the first."""
    from scipy.linalg import hadamard

    size = 2 ** math.ceil(math.log2(len(factors)))
    matrix = hadamard(size)[:, -len(factors) :] > 0
    for pair in range(size * math.ceil(max(runs / 2, len(games)) / size)):
        turn, game = divmod(pair, len(games))
        row = matrix[(pair + pair // math.lcm(size, len(games))) % size]  # each game gets each row in time
        for second in False, True:
            on = dict(zip(factors, (row ^ second).tolist(), strict=True))
            yield Trial(games[game], 2 * turn + second, on)


def with_factors(settings: dict[str, Any], changes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The hyperparameters in `own` add up, so that several parts can each bring theirs."""
    for change in map(plain_keys, changes):
        owns = [table["own"] for table in (settings, change) if isinstance(table.get("own"), dict)]
        settings = overlaid(settings, change) | ({"own": owns[0] | owns[1]} if owns[1:] else {})
    return settings


def refuse_clashes(factors: dict[str, dict[str, Any]]) -> None:
    changed_by: dict[str, str] = {}
    for factor, change in factors.items():
        change = plain_keys(change)
        own = change.pop("own") if isinstance(change.get("own"), dict) else {}
        for name in [*change, *(f"own.{each}" for each in own)]:
            if changed_by.setdefault(name, factor) != factor:
                raise InputError(
                    f"The factors {changed_by[name]} and {factor} both change `{name}`, so they cannot be on "
                    "together. Compare them as [variants], or in two sweeps."
                )
