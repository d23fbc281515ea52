"""Reads the CSV logs by column name, also after a spreadsheet has saved them."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from atari_dqn.plumbing.errors import InputError

DIAGNOSIS = ("dormant", "action_gap", "predicted_return", "real_return")
COLUMNS = {
    "episodes": ("step", "seconds", "env", "score", "length", "truncated"),
    "metrics": (
        *("step", "seconds", "steps_per_second", "updates", "episodes"),
        *("exploration", "loss", "mean_q", "recent_score", "replay_size"),
    ),
    "evaluations": (
        "step",
        "seconds",
        "mean",
        "std",
        "episodes",
        "distinct",
        "capped",
        "epsilon",
        *DIAGNOSIS,
    ),
}
OWN = "own_"  # starts the columns of a user's values
REQUIRED = {"step", "seconds", "score", "mean"}
COUNTS = {"step", "env", "length", "truncated", "updates", "episodes", "replay_size", "distinct", "capped"}
REMEDY = "Correct it, or empty the file to do without its rows."

END_BYTES = 8_192  # several rows, however many columns a user adds

Row = dict[str, Any]
"""Numbers by column. A cell that is empty, or whose column the file lacks, is None."""
Columns = dict[str, np.ndarray]
"""The same by column, with NaN for None."""


def read_log(run: Path, name: str) -> list[Row]:
    return as_rows(parse_log(log_content(run, name), name, run))


def last_row(run: Path, name: str) -> Row:
    """Reads only the two ends of the file, so that a long run takes no longer. Empty if there is none."""
    try:
        with (run / f"{name}.csv").open("rb") as file:
            start = file.read(END_BYTES) + file.readline()
            if os.fstat(file.fileno()).st_size > file.tell() + END_BYTES:
                file.seek(-END_BYTES, os.SEEK_END)
                file.readline()
            return as_rows(parse_log(start + file.read(), name, run))[-1]
    except OSError, InputError, IndexError:
        return {}


def has_logs(run: Path) -> bool:
    return all((path := run / f"{name}.csv").is_file() and path.stat().st_size for name in COLUMNS)


def log_content(run: Path, name: str) -> bytes:
    path = run / f"{name}.csv"
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Restore it, or let `resume` make it again."
        ) from error


def parse_log(content: bytes, name: str, run: Path) -> Columns:
    """The rows in the order in which they happened, however the file has been sorted."""
    from atari_dqn.plumbing.tables import Table  # pandas is slow to load, and most commands read no log

    if not content or content.isspace():
        return {column: np.empty(0) for column in COLUMNS[name]}
    last_line = content.rfind(b"\n") + 1
    if content.count(b",", last_line) < content.count(b",", 0, content.find(b"\n")):
        content = content[:last_line]  # a live or killed run has written half of it
    required = [column for column in COLUMNS[name] if column in REQUIRED]
    table = Table(
        run / f"{name}.csv", content, lambda header: [each for each in required if each not in header], REMEDY
    )
    columns = {}
    for column in (*COLUMNS[name], *(each for each in table.header if each.startswith(OWN))):
        if column not in table.header:
            columns[column] = np.full(len(table), np.nan)
            continue
        columns[column] = table.numbers(column, None if column in REQUIRED else np.nan)
        if column in COUNTS:
            table.refuse(columns[column] % 1 > 0, "which is not a whole number", column)
    del table
    order = np.lexsort([columns[key] for key in ("env", "step") if key in columns])
    return {column: columns.pop(column)[order] for column in list(columns)}


def as_rows(columns: Columns) -> list[Row]:
    cells = (
        [None if each != each else int(each) if column in COUNTS else each for each in values.tolist()]
        for column, values in columns.items()
    )
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
