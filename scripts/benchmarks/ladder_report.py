"""Prints the table of docs/performance.md from the lines of ladder.py, and draws the README's picture.

ladder_report.py docs/data/ladder.jsonl docs/images/ladder.png
"""

import sys
from pathlib import Path

import numpy as np
from atari26 import row
from ladder import STEPS, read_rungs

from atari_dqn.evaluation.published import AGENTS, ATARI5, published_scores
from atari_dqn.evaluation.scores import human_normalized, marked, written
from atari_dqn.experiments.statistics import atari5
from atari_dqn.plumbing.output import plot

MARKS = [("dqn", 50_000_000), ("iqn", 2_500_000), ("iqn", 50_000_000), ("iqn_impala", 5_000_000)]


def score(means: dict[str, float]) -> float | None:
    """None until all five games are there."""
    if not means.keys() >= ATARI5.keys():
        return None
    return atari5(list(ATARI5), [np.array([human_normalized(game, means[game])]) for game in ATARI5])


def cell(rung: dict | None) -> str:
    if not rung:
        return ""
    margin = rung["interval"][1] - rung["mean"]
    return f"{written(rung['mean'])} ± {marked(margin, rung['capped'])}"


def draw(scores: dict[tuple[str, float], float | None], path: Path) -> None:
    with plot(path, panels=1, size=(7, 3.4)) as (axes,):
        for preset in STEPS:
            if not (lengths := [units for (name, units), each in scores.items() if name == preset and each]):
                continue
            axes.plot(lengths, [scores[preset, units] for units in lengths], "o-", label=preset)
        for agent, steps in MARKS:
            name = f"{AGENTS[agent]}, {steps:,} steps"
            mark = score(published_scores(0.25, steps)[name])
            axes.axhline(mark, color="0.5", linestyle=":")
            axes.annotate(name, (0.01, mark), xycoords=axes.get_yaxis_transform(), va="bottom", fontsize=9)
        ticks = sorted({units for _, units in scores})
        axes.set_xscale("log")
        axes.set_xticks([], minor=True)
        axes.set_xticks(ticks, map(str, ticks))
        axes.set(xlabel="CPU time, in runs of fast-v3", ylabel="Atari-5 score (the human tester has 100)")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])  # room for the highest mark's name
        axes.legend(loc="lower right")


if __name__ == "__main__":
    table: dict[tuple[str, float], dict[str, dict]] = {}
    for rung in sorted(read_rungs(Path(sys.argv[1])), key=lambda rung: (rung["preset"], rung["units"])):
        table.setdefault((rung["preset"], rung["units"]), {})[rung["game"]] = rung
    scores = {column: score({game: r["mean"] for game, r in each.items()}) for column, each in table.items()}
    row("game", *(f"`{preset}`, {units}" for preset, units in table))
    row(*["---"] * (len(table) + 1))
    for game in sorted(set().union(*table.values())):
        row(game, *(cell(each.get(game)) for each in table.values()))
    row("**Atari-5**", *("" if each is None else f"**{each:.0f}**" for each in scores.values()))
    draw(scores, Path(sys.argv[2]))
