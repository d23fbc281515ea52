"""The picture of the verdicts: a bar for each, beside the line of no effect."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.ticker import LogLocator

from atari_dqn.experiments.verdicts import Verdict
from atari_dqn.plumbing.output import plot


def draw_effects(found: list[Verdict], paths: Sequence[Path]) -> None:
    colours = {"better": "C2", "worse": "C3", "not yet known": "0.45"}
    found = [each for each in found if each.factor]
    with plot(paths, 1, size=(8, 0.9 + 0.45 * len(found))) as (axes,):
        for place, each in enumerate(found):
            colour = colours[each.outcome]
            if each.interval:
                axes.plot(
                    each.interval, [place] * 2, color=colour, alpha=0.4, linewidth=9, solid_capstyle="butt"
                )
            axes.plot(each.factor, place, "|", color=colour, markersize=14, markeredgewidth=2.5)
            cost = f", {each.cpu_factor:.2f}× CPU" if each.cpu_factor else ""
            axes.text(
                1.02,
                place,
                each.outcome + cost,
                transform=axes.get_yaxis_transform(),
                va="center",
                color=colour,
            )
        axes.axvline(1, color="0.2", linewidth=1)
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, 0.6), max(high, 1.6))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if high < 30 * low else (1,)))
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.minorticks_off()
        axes.set(xlabel="gain over random play, with its 95% interval", ylim=(len(found) - 0.5, -0.5))
        axes.set_yticks(range(len(found)), [each.name for each in found])
