"""The `report` job: one self-contained page, with its plots and its table beside it."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from atari_dqn.experiments import curves, tables
from atari_dqn.experiments.results import read_runs
from atari_dqn.output import make_folder, write_csv
from atari_dqn.state import write_bytes

FINAL = (
    "Each finished run's last policy on reserved seeds: mean and standard deviation over runs. "
    "An unfinished run has no final score."
)
IQM = (
    "Interquartile mean of human-normalised final scores, where 0 is random play and 1 the human reference. "
    "Intervals resample the seeds within each game, and need at least two."
)
IMPROVEMENT = (
    "The chance that a run of one variant beats a run of the other, on a game that both have played."
)
BAND = "The mean over seeds, in a band from the lowest to the highest."


def report(paths: Sequence[str | Path], out: str | Path) -> Path:
    """Returns the page."""
    runs, out = read_runs(paths), Path(out).expanduser()
    make_folder(out)
    scores = tables.final_scores(runs)
    write_csv(out / "scores.csv", scores)
    sections = [
        _table("Final scores", FINAL, scores),
        _table("Across games", IQM, tables.interquartile_means(runs)),
        _table("Probability of improvement", IMPROVEMENT, tables.improvements(runs)),
        _table("Settings that differ", "", tables.settings_that_differ(runs)),
    ]
    for name, curve in curves.CURVES.items():
        curves.draw(runs, curve, out / f"{name}.png")
        picture = base64.b64encode((out / f"{name}.png").read_bytes()).decode()
        image = f'<img alt="{curve.title}" src="data:image/png;base64,{picture}">'
        sections.append(f"<h2>{curve.title}</h2><p>{BAND}</p>{image}")
    page = Template(Path(__file__).with_name("report.html").read_text()).substitute(
        sections="\n".join(sections)
    )
    write_bytes(out / "report.html", page.encode())
    return out / "report.html"


def _table(title: str, note: str, rows: tables.Table) -> str:
    if not rows:
        return ""
    head = "".join(f"<th>{escape(name.replace('last_100_', 'last 100 '))}</th>" for name in rows[0])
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
    text = " to ".join(f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}" for number in numbers)
    return f'<td class="number">{text or "&ndash;"}</td>'
