"""A sweep's table of results, with a row for each finished run. It is enough to go on, and to judge."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from atari_dqn.config.values import as_typed
from atari_dqn.evaluation.scores import Protocol
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.output import as_written, write_csv
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import final_score, last_summary

FILE = "results.csv"
FACTOR = "factor_"  # starts the column of a factor, which holds 1 or 0
REQUIRED = ("game", "score")
COUNTS, NUMBERS = ("seed", "step", "episodes", "capped"), ("score", "random", "cpu_seconds")
TEXTS = ("run", "game", "variant", "cpu", "protocol", "recipe", "code")
REMEDY = "Correct it, or delete that row to run it again."

Row = dict[str, Any]
"""By column. An empty number is None."""


def results_of(folder: RunFolder) -> Row:
    """The columns that a finished run fills."""
    summary = last_summary(folder) or {}
    final = final_score(folder, summary) or {}
    protocol = asdict(Protocol(**final["protocol"])) if final else {}
    return {
        "step": summary.get("step", final.get("step")),
        "score": final.get("mean"),
        "episodes": len(final.get("scores", ())),
        "capped": sum(final.get("capped", ())),
        "random": final.get("random"),
        "cpu_seconds": summary.get("cpu_seconds"),
        "cpu": summary.get("cpu", ""),
        "protocol": as_text(
            {name: each for name, each in protocol.items() if each != getattr(Protocol, name, None)}
        ),
    }


def as_text(values: dict[str, Any]) -> str:
    return "; ".join(f"{name}={as_typed(value)}" for name, value in values.items())


def from_text(text: str) -> dict[str, str]:
    return {
        name.strip(): value for name, _, value in (each.partition("=") for each in text.split("; ") if each)
    }


def protocol_of(row: Row) -> Protocol | None:
    try:
        return TypeAdapter(Protocol).validate_python(from_text(row["protocol"])) if row["protocol"] else None
    except ValidationError:
        raise InputError(f"'{row['protocol']}' in the table of results is no protocol. {REMEDY}") from None


def factors_of(row: Row) -> dict[str, bool]:
    return {
        name.removeprefix(FACTOR): bool(on)
        for name, on in row.items()
        if name.startswith(FACTOR) and on is not None
    }


def read_rows(file: Path) -> list[Row]:
    """Columns that a user has added come along as text."""
    from atari_dqn.plumbing.tables import Table  # pandas is slow to load

    if not file.is_file() or not (content := file.read_bytes()).strip():
        return []
    table = Table(file, content, lambda header: [name for name in REQUIRED if name not in header], REMEDY)
    columns: dict[str, list[Any]] = {}
    for name in filter(None, table.header):
        if name in NUMBERS + COUNTS or name.startswith(FACTOR):
            numbers, kind = table.numbers(name, math.nan), float if name in NUMBERS else int
            table.refuse(abs(numbers) == math.inf, "which is not finite", name)
            columns[name] = [None if math.isnan(number) else kind(number) for number in numbers]
        else:
            columns[name] = list(map(as_written, table.texts(name)))
    blank = dict.fromkeys(NUMBERS + COUNTS) | dict.fromkeys(TEXTS, "")
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return [row | {name: each for name, each in blank.items() if name not in row} for row in rows]


def write_rows(file: Path, rows: list[Row]) -> None:
    blank = dict.fromkeys(name for row in rows for name in row)
    write_csv(file, [blank | row for row in rows])
