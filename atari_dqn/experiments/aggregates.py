"""Human-normalised final scores over several games: who can be compared, and the plots of that."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atari_dqn.evaluation.published import published_scores
from atari_dqn.evaluation.scores import human_normalized
from atari_dqn.experiments import statistics
from atari_dqn.experiments.results import Run, by_protocol, comparisons, group, shared_protocol
from atari_dqn.plumbing.output import plot

THRESHOLDS = 200
MOST_TIMES_HUMAN = 8  # where a profile ends


class Entry(NamedTuple):
    name: str
    scores: list[np.ndarray]  # for each game, one per seed
    runs: list[Run]  # none for a published agent, whose score on a game is the mean of its seeds


class Comparison(NamedTuple):
    protocol: str
    games: list[str]
    entries: list[Entry]


def compare(runs: list[Run]) -> list[Comparison]:
    found = []
    for protocol, alike in by_protocol([run for run in runs if run.normalized is not None]).items():
        for compared in comparisons(alike):
            games = sorted({run.game for run in compared})
            entries = [
                Entry(
                    name,
                    [np.array([run.normalized for run in same if run.game == game]) for game in games],
                    same,
                )
                for name, same in group(compared, lambda run: run.variant).items()
            ]
            for name, scores in published_beside(compared).items():
                if scores.keys() >= set(games):
                    entries.append(
                        Entry(name, [np.array([human_normalized(g, scores[g])]) for g in games], [])
                    )
            found.append(Comparison(protocol, games, entries))
    return found


def published_beside(runs: list[Run]) -> dict[str, dict[str, float]]:
    """By agent and game, if all these runs keep to one published protocol."""
    sticky = shared_protocol(runs)
    return {} if sticky is None else published_scores(sticky, max(run.step for run in runs))


def _title(comparison: Comparison) -> str:
    sticky = float(comparison.entries[0].runs[0].settings["sticky"])
    return f"{len(comparison.games)} games, sticky actions {sticky:g}"


def draw_intervals(found: list[Comparison], paths: Sequence[Path]) -> None:
    names = statistics.AGGREGATES
    with plot(paths, len(names) * len(found), columns=len(names), size=(3.2, 3)) as all_axes:
        for row, comparison in enumerate(found):
            entries = comparison.entries
            for column, (name, statistic) in enumerate(names.items()):
                axes = all_axes[row * len(names) + column]
                for place, entry in enumerate(entries):
                    colour = f"C{place}" if entry.runs else "0.5"
                    if interval := statistics.stratified_interval(statistic, entry.scores):
                        axes.plot(
                            interval, [place] * 2, color=colour, alpha=0.4, linewidth=9, solid_capstyle="butt"
                        )
                    axes.plot(
                        statistic(entry.scores), place, "|", color=colour, markersize=12, markeredgewidth=2.5
                    )
                axes.set(title=name, ylim=(len(entries) - 0.5, -0.5), xlabel=_title(comparison))
                axes.set_yticks(range(len(entries)), [entry.name * (not column) for entry in entries])


def draw_profiles(found: list[Comparison], paths: Sequence[Path]) -> None:
    with plot(paths, len(found), columns=2, size=(7.5, 3.8)) as all_axes:
        for axes, comparison in zip(all_axes, found, strict=True):
            everything = np.concatenate([game for entry in comparison.entries for game in entry.scores])
            thresholds = np.linspace(0, np.clip(1.05 * everything.max(), 1, MOST_TIMES_HUMAN), THRESHOLDS)
            for place, (name, scores, runs) in enumerate(comparison.entries):
                style = {"color": f"C{place}"} | (
                    {"zorder": 3} if runs else {"linewidth": 1, "linestyle": "--"}
                )
                axes.plot(thresholds, statistics.profile(scores, thresholds), label=f" {name}", **style)
                if runs:
                    band = statistics.share_interval(statistics.profile(scores, thresholds), scores)
                    axes.fill_between(thresholds, *band, color=f"C{place}", alpha=0.12, linewidth=0)
            axes.set(
                title=_title(comparison), xlabel="human-normalised score", ylabel="share of runs above it"
            )
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
