"""The plots of a report: a panel per game, a line per variant, and a band over its seeds."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from atari_dqn.experiments.results import Run, group
from atari_dqn.output import plot

POINTS = 200


class Curve(NamedTuple):
    title: str
    x: str
    y: str
    y_label: str


CURVES = {
    "score_by_step": Curve("Training score by step", "step", "recent_score", "mean of the last 10 episodes"),
    "score_by_time": Curve(
        "Training score by wall clock", "seconds", "recent_score", "mean of the last 10 episodes"
    ),
    "loss": Curve("Loss", "step", "loss", "Huber loss"),
    "q": Curve("Q-values", "step", "mean_q", "mean Q of replayed actions"),
    "exploration": Curve("Exploration", "step", "exploration", "epsilon, or noise"),
}


def _points(run: Run, curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    if curve.y == "recent_score":  # from the episodes themselves, so that a short run has a curve too
        log = run.logs["episodes"]
        ends = np.arange(1, len(log["score"]) + 1)
        starts, totals = np.maximum(0, ends - 10), np.concatenate([[0], log["score"].cumsum()])
        return log[curve.x], (totals[ends] - totals[starts]) / (ends - starts)
    log = run.logs["metrics"]
    known = ~np.isnan(log[curve.y])
    return log[curve.x][known], log[curve.y][known]


def band(lines: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, ...]:
    """x, and the mean, lowest and highest y of the lines that reach it. No line is extended."""
    spans = [end for x, _ in lines for end in (x[0], x[-1])]
    grid = np.union1d(np.linspace(min(spans), max(spans), POINTS), spans)
    values = np.array([np.interp(grid, x, y, left=np.nan, right=np.nan) for x, y in lines])
    reached = ~np.isnan(values).all(axis=0)
    return grid[reached], *(
        summary(values[:, reached], axis=0) for summary in (np.nanmean, np.nanmin, np.nanmax)
    )


def draw(runs: list[Run], curve: Curve, path: Path) -> None:
    games = group(runs, lambda run: run.game)
    colours = {variant: f"C{index}" for index, variant in enumerate(group(runs, lambda run: run.variant))}
    with plot(path, len(games)) as panels:
        for axes, (game, same_game) in zip(panels, games.items(), strict=True):
            for variant, seeds in group(same_game, lambda run: run.variant).items():
                if lines := [line for run in seeds if len((line := _points(run, curve))[0])]:
                    x, mean, low, high = band(lines)
                    label = f" {variant} (n={len(lines)})"  # a leading underscore would hide it
                    axes.plot(x, mean, color=colours[variant], label=label, marker="." if len(x) == 1 else "")
                    axes.fill_between(x, low, high, color=colours[variant], alpha=0.2, linewidth=0)
            axes.set(title=game, xlabel=curve.x, ylabel=curve.y_label)
            axes.locator_params(axis="x", nbins=5)
            if axes.lines:
                axes.legend()
