"""The plots of a report: a panel per game, a line per variant, and a band over its seeds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import EngFormatter, NullFormatter

from atari_dqn.evaluation.published import AGENTS, DRAWN, Line, published_curves
from atari_dqn.evaluation.scores import human_normalized, reference_scores, written
from atari_dqn.experiments.results import Run, comparisons, group, shared_protocol
from atari_dqn.experiments.statistics import interquartile_mean
from atari_dqn.plumbing.output import plot

LOOK_AHEAD = 6  # published curves are drawn to this many times the longest run
MARKERS = dict(zip(map(AGENTS.get, DRAWN), "os^Dv", strict=True))
GREYS = dict(zip(map(AGENTS.get, DRAWN), ("0.1", "0.4", "0.65", "0.1", "0.5"), strict=True))
POINTS = 200


class Curve(NamedTuple):
    title: str
    log: str
    x: str
    y: str
    y_label: str
    across_games: bool = False


TRAINING, IQM = "training score", "IQM of human-normalised training scores"
CURVES = {
    "iqm_by_step": Curve("All games by step", "episodes", "step", "score", IQM, across_games=True),
    "iqm_by_time": Curve("All games by wall clock", "episodes", "seconds", "score", IQM, across_games=True),
    "evaluation_by_step": Curve("Evaluations by step", "evaluations", "step", "mean", "evaluation score"),
    "score_by_step": Curve("Training score by step", "episodes", "step", "score", TRAINING),
    "score_by_time": Curve("Training score by wall clock", "episodes", "seconds", "score", TRAINING),
    "loss": Curve("Loss", "metrics", "step", "loss", "loss"),
    "q": Curve("Q-values", "metrics", "step", "mean_q", "mean Q of replayed actions"),
    "exploration": Curve("Exploration", "metrics", "step", "exploration", "epsilon, or noise"),
}


def _points(run: Run, curve: Curve) -> Line:
    x, y = run.logs[curve.log][curve.x], run.logs[curve.log][curve.y]
    if curve.log == "episodes":
        # Environments that start together end their short episodes first, so a narrower mean would wave.
        ends, fewest = np.arange(1, len(y) + 1), max(10, int(run.settings.get("envs", 1)))
        starts = np.maximum(0, ends - np.maximum(fewest, ends // 20))
        totals = np.concatenate([[0], y.cumsum()])
        y = (totals[ends] - totals[starts]) / (ends - starts)
    return x[~np.isnan(y)], y[~np.isnan(y)]


def band(lines: list[Line]) -> tuple[np.ndarray, ...]:
    """x, and the mean, lowest and highest y of the lines that reach it. No line is extended."""
    spans = [end for x, _ in lines for end in (x[0], x[-1])]
    grid = np.union1d(np.linspace(min(spans), max(spans), POINTS), spans)
    values = np.array([np.interp(grid, x, y, left=np.nan, right=np.nan) for x, y in lines])
    reached = ~np.isnan(values).all(axis=0)
    return grid[reached], *(
        summary(values[:, reached], axis=0) for summary in (np.nanmean, np.nanmin, np.nanmax)
    )


def draw(runs: list[Run], curve: Curve, paths: Sequence[Path]) -> bool:
    """Says whether there was anything to draw."""
    colours = {variant: f"C{index}" for index, variant in enumerate(group(runs, lambda run: run.variant))}
    runs = [run for run in runs if len(_points(run, curve)[0])]
    if curve.across_games:
        normalizable = [run for run in runs if run.whole_games and reference_scores(run.game)]
        panels = [
            (f"{games} games, sticky actions {sticky:g}", same)
            for sticky, alike in group(normalizable, lambda run: float(run.settings["sticky"])).items()
            for same in comparisons(alike)
            if (games := len({run.game for run in same})) > 1
        ]
    else:
        panels = list(group(runs, lambda run: run.game).items())
    if not panels:
        return False
    with plot(paths, len(panels), columns=3 if len(panels) <= 9 else 6) as all_axes:
        for axes, (title, same) in zip(all_axes, panels, strict=True):
            axes.set_title(title)
            axes.locator_params(nbins=4)
            (_draw_games if curve.across_games else _draw_game)(axes, same, curve, colours)
            axes.xaxis.set_major_formatter(EngFormatter(sep="") if curve.x == "step" else "{x:,.0f}")
        figure = all_axes[0].figure
        figure.supylabel(curve.y_label, fontsize=10)
        figure.supxlabel(curve.x, fontsize=10)
        legend = {line.get_label(): line for axes in all_axes for line in axes.lines}
        figure.legend(
            legend.values(), legend, loc="outside upper center", ncols=min(len(legend), 2 + len(panels))
        )
    return True


def _draw_game(axes: Any, runs: list[Run], curve: Curve, colours: dict[str, str]) -> None:
    for variant, seeds in group(runs, lambda run: run.variant).items():
        x, mean, low, high = band([_points(run, curve) for run in seeds])
        _draw_ours(axes, (x, mean), variant, colours[variant])
        axes.fill_between(x, low, high, color=colours[variant], alpha=0.2, linewidth=0)
    if curve.log == "metrics" or not all(run.whole_games for run in runs):
        return
    game = runs[0].game
    if curve.x == "step":
        _draw_published(axes, _comparable(game, runs), runs)
    _draw_references(axes, reference_scores(game))


def _draw_games(axes: Any, runs: list[Run], curve: Curve, colours: dict[str, str]) -> None:
    for variant, same in group(runs, lambda run: run.variant).items():
        lines = [(run.game, _points(run, curve)) for run in same]
        # A finished run keeps its last score, but an unfinished one ends the line.
        ends = [x[-1] for run, (_, (x, _)) in zip(same, lines, strict=True) if not run.finished]
        end = min(ends, default=max(x[-1] for _, (x, _) in lines))
        grid = np.linspace(min(end, max(x[0] for _, (x, _) in lines)), end, POINTS)
        _draw_ours(axes, (grid, iqm_curve(lines, grid)), variant, colours[variant])
    by_game = {run.game: _comparable(run.game, runs) for run in runs} if curve.x == "step" else {}
    shared = {
        agent: (steps, iqm_curve([(game, curves[agent]) for game, curves in by_game.items()], steps))
        for agent, (steps, _) in next(iter(by_game.values()), {}).items()
        if all(agent in curves for curves in by_game.values())
    }
    _draw_published(axes, shared, runs)
    _draw_references(axes, {"random": 0, "human": 1})


def iqm_curve(lines: list[tuple[str, Line]], grid: np.ndarray) -> np.ndarray:
    """From a game and a line of raw scores per run."""
    scores = [[human_normalized(game, score) for score in np.interp(grid, *line)] for game, line in lines]
    return interquartile_mean([np.array(scores).T])


def _comparable(game: str, runs: list[Run]) -> dict[str, Line]:
    sticky, steps = shared_protocol(runs), LOOK_AHEAD * max(run.step for run in runs)
    return {} if sticky is None else published_curves(game, sticky, steps)


def _draw_ours(axes: Any, line: Line, variant: str, colour: str) -> None:
    marker = "." if np.ptp(line[0]) == 0 else ""
    axes.plot(*line, color=colour, label=f" {variant}", marker=marker, zorder=3)  # "_" first would hide it


def _draw_published(axes: Any, curves: dict[str, Line], runs: list[Run]) -> None:
    for agent, line in curves.items():
        axes.plot(*line, color=GREYS[agent], marker=MARKERS[agent], markersize=4, linewidth=1, label=agent)
    longest = max(run.step for run in runs)
    if any(steps[-1] > 2 * longest for steps, _ in curves.values()):
        axes.set_xscale("log")
        axes.set_xlim(left=longest / 15)
        axes.xaxis.set_minor_formatter(NullFormatter())


def _draw_references(axes: Any, scores: dict[str, float]) -> None:
    low, high = axes.get_ylim()
    for (name, score), style in zip(scores.items(), (":", "--"), strict=False):
        if score <= high + (high - low):
            axes.axhline(score, color="0.3", linestyle=style, linewidth=1, label=name)
        else:  # so far above that the curves would be flattened
            note = f"{name} {written(score)}"
            axes.text(0.03, 0.96, note, transform=axes.transAxes, va="top", color="0.3", size=8)
