"""Whether each idea helps: a variant against the first one, or a factor on against off."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from atari_dqn.experiments.effects import Effect, effect
from atari_dqn.experiments.results import Run, group, read_runs

NEGLIGIBLE = math.log(1.1)
NEAR_NOTHING = 0.05  # of a game's usual gain


@dataclass(frozen=True)
class Verdict:
    """`factor` multiplies the gain over random play, and `cpu_factor` the CPU time."""

    name: str
    against: str
    runs: int
    games: int
    factor: float | None = None
    interval: tuple[float, float] | None = None  # 95%; None if there are too few runs
    cpu_factor: float | None = None
    more_runs: int | None = None  # about how many would settle it

    @property
    def outcome(self) -> str:
        low, high = self.interval or (0, math.inf)
        return "better" if low > 1 else "worse" if high < 1 else "not yet known"

    def __str__(self) -> str:
        start = f"{self.name} against {self.against}: {self.outcome}."
        if self.factor is None:
            return f"{start} It needs finished runs with and without it on one game, under one protocol."
        spread = "95% interval {:.2f} to {:.2f}".format(*self.interval) if self.interval else "no interval"
        cost = f", for {self.cpu_factor:.2f} times the CPU time" if self.cpu_factor else ""
        games = f"{self.games} game{'s' * (self.games > 1)}"
        figures = f"It has {self.factor:.2f} times the gain over random play ({spread}){cost}"
        return f"{start} {figures}, in {self.runs} runs on {games}.{self._advice()}"

    def _advice(self) -> str:
        if not self.interval:
            return " The runs are too few, or too alike, to tell. Give it a dozen or more."
        if self.outcome != "not yet known":
            return ""
        return (
            f" About {self.more_runs:,} more runs would settle it."
            if self.more_runs
            else " It matters little."
        )


def verdict(paths: str | Path | Sequence[str | Path]) -> list[Verdict]:
    """One for each factor, and for each variant but the first. `paths` are as for `report`."""
    return verdicts(read_runs(paths))


def verdicts(runs: list[Run]) -> list[Verdict]:
    found = []
    for factors, same in group([run for run in runs if run.factors], lambda run: tuple(run.factors)).items():
        on = np.array([list(run.factors.values()) for run in same])
        found += [
            _judge(name, "without it", same, on[:, i], np.delete(on, i, 1)) for i, name in enumerate(factors)
        ]
    variants = group([run for run in runs if not run.factors], lambda run: run.variant)
    for name in list(variants)[1:]:
        pair = variants[first := next(iter(variants))] + variants[name]
        on = np.array([run.variant == name for run in pair])
        found.append(_judge(name, first, pair, on, np.empty((len(pair), 0))))
    return found


def _judge(name: str, against: str, runs: list[Run], on: np.ndarray, others: np.ndarray) -> Verdict:
    def measured(
        values: Callable[[list[Run]], np.ndarray], kind: Callable[[Run], Hashable]
    ) -> tuple[Effect | None, int]:
        """Among runs of one kind, where some have the change and some have not. A false kind is left out."""
        kinds, found = [kind(run) for run in runs], np.full(len(runs), np.nan)
        numbers = np.array([kinds.index(each) for each in kinds])
        for number in np.unique(numbers):
            if kinds[number] and len(set(on[same := numbers == number])) == 2:
                found[same] = values([runs[place] for place in np.flatnonzero(same)])
        used = ~np.isnan(found)
        result = effect(found[used], numbers[used], on[used], others[used]) if used.any() else None
        return result, len({runs[place].game for place in np.flatnonzero(used)})

    gain, games = measured(log_gains, lambda run: run.final_score is not None and (run.game, _task(run)))
    if not gain:
        return Verdict(name, against, 0, 0)
    cost, _ = measured(
        lambda same: np.log(np.array([run.cpu_seconds for run in same])),
        lambda run: run.finished and run.cpu_seconds and (run.game, run.cpu),
    )
    interval = None if gain.margin is None else (_exp(gain.size - gain.margin), _exp(gain.size + gain.margin))
    judged = Verdict(name, against, gain.runs, games, _exp(gain.size), interval, cost and _exp(cost.size))
    return replace(
        judged, more_runs=gain.runs_to_settle(NEGLIGIBLE) if judged.outcome == "not yet known" else 0
    )


def _exp(power: float) -> float:
    return math.exp(min(power, 99))


def log_gains(runs: list[Run]) -> np.ndarray:
    """Of one game's runs. In logarithms a change adds the same in every game, if it multiplies the gain."""
    randoms = [run.random for run in runs if run.random is not None]
    gains = np.array([run.final_score for run in runs]) - (np.mean(randoms) if randoms else 0)
    # This is the logarithm plus a constant, except near 0, where it goes on in a line to negative gains.
    return np.arcsinh(gains / (NEAR_NOTHING * np.abs(gains).mean() or 1))


def _task(run: Run) -> Hashable:
    """The rules that make scores differ in kind. What an agent sees, and how often it acts, is up to it."""
    if not (rules := run.protocol):
        return None
    game = rules.sticky, rules.noops, rules.mode, rules.difficulty, rules.rom_sha256, rules.cut_short
    return *game, rules.epsilon, rules.auto_serve, rules.max_episode_steps * rules.frame_skip
