"""The `report` job: one self-contained page, with its plots and tables beside it."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from atari_dqn.errors import InputError
from atari_dqn.evaluation.scores import written
from atari_dqn.experiments import curves, tables, typeset
from atari_dqn.experiments.published import CREDIT
from atari_dqn.experiments.results import read_runs
from atari_dqn.output import make_folder, write_csv
from atari_dqn.state import write_bytes

FINAL = (
    "Each finished run's last policy on reserved seeds: mean and standard deviation over runs. "
    "An unfinished run has no final score."
)
IQM = (
    "Interquartile mean of human-normalised final scores, where 0 is random play and 1 the human reference. "
    "Intervals resample the seeds within each game, and need at least two. Rows can be compared "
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
PLOT_FORMATS = ("png", "svg", "pdf")


def report(paths: str | Path | Sequence[str | Path], out: str | Path, *, plots: str = "png") -> Path:
    """Returns the page. `plots` is a format in which the plots are also saved: svg or pdf."""
    if (plots := plots.lower()) not in PLOT_FORMATS:
        raise InputError(f"--plots must be one of {', '.join(PLOT_FORMATS)}, not {plots}.")
    runs, out = read_runs(paths), Path(out).expanduser()
    make_folder(out)
    scores = tables.final_scores(runs)
    write_csv(out / "scores.csv", scores)
    write_csv(out / "runs.csv", tables.single_runs(runs))
    write_bytes(out / "scores.md", typeset.markdown(scores).encode())
    write_bytes(out / "scores.tex", typeset.latex(scores).encode())
    sections = [
        _table("Across games", IQM, tables.interquartile_means(runs)),
        _table("Probability of improvement", IMPROVEMENT, tables.improvements(runs)),
        _table("Final scores", FINAL, scores),
        _table("Settings that differ", "", tables.settings_that_differ(runs)),
    ]
    for name, curve in curves.CURVES.items():
        if curves.draw(runs, curve, [out / f"{name}.{kind}" for kind in {"png", plots}]):
            picture = base64.b64encode((out / f"{name}.png").read_bytes()).decode()
            image = f'<img alt="{curve.title}" src="data:image/png;base64,{picture}">'
            notes = [] if curve.across_games else [BAND]
            notes += [SMOOTHING] if curve.log == "episodes" else []
            sections.append(f"<h2>{curve.title}</h2><p>{' '.join(notes)}</p>{image}")
    if any(run.whole_games for run in runs):
        sections.append(f"<h2>Sources</h2><p>{CREDIT}</p>")
    page = Template(Path(__file__).with_name("report.html").read_text()).substitute(
        sections="\n".join(sections)
    )
    write_bytes(out / "report.html", page.encode())
    return out / "report.html"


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
