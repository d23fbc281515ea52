"""The `report` job: one self-contained page, with its plots and tables beside it."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path, PosixPath
from string import Template
from typing import Any

from atari_dqn.evaluation.published import CREDIT
from atari_dqn.evaluation.scores import written
from atari_dqn.experiments import aggregates, curves, tables, typeset
from atari_dqn.experiments.effect_plot import draw_effects
from atari_dqn.experiments.results import Run, read_runs
from atari_dqn.experiments.verdicts import verdicts
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.output import make_folder, write_csv
from atari_dqn.plumbing.state import write_bytes

MIXED = "all mixes of the factors"
VERDICTS = (
    "A factor is a mean over the games, from final scores. An idea is better or worse only if its 95% "
    "interval leaves out 1, which one useless idea in twenty does by chance."
)
FINAL = (
    "Each finished run's last policy on reserved seeds: mean and standard deviation over runs. "
    "An unfinished run has no final score."
)
IQM = (
    "The interquartile mean (IQM) and other aggregates of human-normalised final scores, where 0 is random "
    "play and 1 the human reference. An interval needs two seeds of every game, and is wide with few. "
    ""
    "A published agent counts with its mean on each game. Rows can be compared "
    f"only if they have the same games. {typeset.CAPPED_NOTE}"
)
IMPROVEMENT = (
    "The chance that a run of one variant beats a run of the other, on a game that both have played."
)
BAND = "The mean over seeds, in a band from the lowest to the highest."
SMOOTHING = (
    "A point is the mean of the last twentieth of the training episodes so far, "
    "but of at least 10, and of at least as many as there are environments."
)
AGGREGATE_PLOTS = {
    "intervals": (
        "Aggregates",
        "Of human-normalised final scores. A bar is a 95% interval, and needs two seeds of every game. "
        "For the optimality gap, lower is better.",
        aggregates.draw_intervals,
    ),
    "profiles": (
        "Performance profiles",
        "The share of runs above each score, in its 95% interval. "
        "Dashed lines are published agents, by their mean on each game.",
        aggregates.draw_profiles,
    ),
}
PLOT_FORMATS = ("png", "svg", "pdf")


class Page(PosixPath):
    def _repr_html_(self) -> str | None:
        """A notebook has styles of its own. A path that was made from this one shows as a path."""
        if self.name != "report.html":
            return None
        return self.read_text().partition("</h1>")[2].removesuffix("</html>\n")


def report(paths: str | Path | Sequence[str | Path], out: str | Path, *, plots: str = "png") -> Path:
    """Returns the page. `plots` is a format in which the plots are also saved: svg or pdf."""
    return write_report(read_runs(paths), out, plots)


def write_report(runs: list[Run], out: str | Path, plots: str) -> Path:
    if (plots := plots.lower()) not in PLOT_FORMATS:
        raise InputError(f"--plots must be one of {', '.join(PLOT_FORMATS)}, not {plots}.")
    out = Path(out).expanduser()
    kinds, judged = {"png", plots}, verdicts(runs)
    make_folder(out)
    scores = tables.final_scores(runs)
    write_csv(out / "scores.csv", scores)
    write_csv(out / "runs.csv", tables.single_runs(runs))
    # Each mix of factors has only a run or two, so the mixes are not set against each other.
    runs, variants = (
        [replace(run, variant=MIXED) if run.factors else run for run in runs],
        [run for run in runs if not run.factors],
    )
    write_bytes(out / "scores.md", typeset.markdown(paper := tables.for_a_paper(runs)).encode())
    write_bytes(out / "scores.tex", typeset.latex(paper).encode())
    sections = [f"<h2>Verdicts</h2><p>{VERDICTS}</p>"] * bool(judged)
    sections += [f'<p class="verdict">{escape(str(each))}</p>' for each in judged]
    if any(each.factor for each in judged):
        draw_effects(judged, [out / f"effects.{kind}" for kind in kinds])
        sections.append(_figure("Effects", "", out / "effects.png"))
    sections += [
        _table("Across games", IQM, tables.across_games(variants)),
        _table("Probability of improvement", IMPROVEMENT, tables.improvements(variants)),
        _table("Final scores", FINAL, scores),
        _table("Published scores", "", _by_game(tables.published(runs))),
        _table("Settings that differ", "", tables.settings_that_differ(variants)),
    ]
    if compared := [comparison for comparison in aggregates.compare(variants) if len(comparison.games) > 1]:
        for name, (title, note, draw) in AGGREGATE_PLOTS.items():
            draw(compared, [out / f"{name}.{kind}" for kind in kinds])
            sections.append(_figure(title, note, out / f"{name}.png"))
    for name, curve in curves.CURVES.items():
        if curves.draw(runs, curve, [out / f"{name}.{kind}" for kind in kinds]):
            notes = [] if curve.across_games else [BAND]
            notes += [SMOOTHING] if curve.log == "episodes" else []
            sections.append(_figure(curve.title, " ".join(notes), out / f"{name}.png"))
    if any(run.whole_games for run in runs):
        sections.append(f"<h2>Sources</h2><p>{CREDIT}</p>")
    page = Template(Path(__file__).with_name("report.html").read_text()).substitute(
        sections="\n".join(sections)
    )
    write_bytes(out / "report.html", page.encode())
    return Page(out / "report.html")


def _by_game(published: tables.Table) -> tables.Table:
    agents = dict.fromkeys(row["variant"] for row in published)
    return [
        {"game": game} | agents | {row["variant"]: row["mean"] for row in published if row["game"] == game}
        for game in sorted({row["game"] for row in published})
    ]


def _figure(title: str, note: str, file: Path) -> str:
    picture = base64.b64encode(file.read_bytes()).decode()
    return f'<h2>{title}</h2><p>{note}</p><img alt="{title}" src="data:image/png;base64,{picture}">'


def _table(title: str, note: str, rows: tables.Table) -> str:
    if not rows:
        return ""
    head = "".join(
        f"<th>{escape(name.replace('last_100_', 'last 100 ').replace('capped_', 'capped '))}</th>"
        for name in rows[0]
    )
    body = "".join(
        ('<tr class="unfinished">' if row.get("status") == "unfinished" else "<tr>")
        + "".join(map(_cell, row.values()))
        + "</tr>\n"
        for row in rows
    )
    return f"<h2>{title}</h2><p>{note}</p><div><table><tr>{head}</tr>\n{body}</table></div>"


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"<td>{escape(value)}</td>"
    numbers = value if isinstance(value, tuple) else () if value is None else (value,)
    text = " to ".join(f"{number:,}" if isinstance(number, int) else written(number) for number in numbers)
    return f'<td class="number">{text or "&ndash;"}</td>'
