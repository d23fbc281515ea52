"""The CSV logs and their TensorBoard curves. A resume cuts them back to its checkpoint."""

import csv
import io
import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from atari_dqn.errors import InputError
from atari_dqn.state import State, write_bytes

log = logging.getLogger("atari_dqn")

COLUMNS = {
    "episodes": ("step", "seconds", "env", "score", "length", "truncated"),
    "metrics": (
        *("step", "seconds", "steps_per_second", "updates", "episodes"),
        *("exploration", "loss", "mean_q", "recent_score", "replay_size"),
    ),
    "evaluations": ("step", "seconds", "mean", "std", "episodes", "distinct", "capped", "epsilon"),
}
CURVES = {"episodes": (), "metrics": COLUMNS["metrics"][2:], "evaluations": ("mean", "std")}

Row = dict[str, Any]


def read_log(run: Path, name: str) -> list[Row]:
    """The whole rows of a log, as text. A live or killed run may have left half a line after them."""
    path = run / f"{name}.csv"
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")[:-1]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is missing or damaged. Restore it, or put an empty file there to go on without its rows."
        ) from error
    reader = csv.DictReader(lines)
    if lines and tuple(reader.fieldnames or ()) != COLUMNS[name]:
        raise InputError(
            f"{path} does not start with '{','.join(COLUMNS[name])}'. Was it saved by a spreadsheet? "
            "Restore it, or empty it to go on without its rows."
        )
    return list(reader)


class AppendedFile:
    """Keeps in memory what a full disk refuses, until a later flush succeeds."""

    def __init__(self, path: Path, content: bytes) -> None:
        write_bytes(path, content)
        self._path, self._length = path, len(content)
        self.pending = bytearray()

    def flush(self, to_disk: bool) -> None:
        if not self.pending and not to_disk:
            return
        with self._path.open("r+b") as file:
            file.seek(self._length)
            file.write(self.pending)
            file.flush()
            if to_disk:
                os.fsync(file.fileno())
        self._length += len(self.pending)
        self.pending.clear()


class Logs:
    def __init__(self, run: Path) -> None:
        self._run = run
        self._rows = dict.fromkeys(COLUMNS, 0)
        self._files: dict[str, AppendedFile] = {}

    def create(self) -> None:
        self.restore(dict.fromkeys(COLUMNS, 0))

    def add(self, name: str, **row: Any) -> None:
        self._files[name].pending += _csv_lines(name, [row])
        self._files["curves"].pending += _events(name, [row])
        self._rows[name] += 1

    def flush(self) -> None:
        with suppress(OSError):  # the next save reports it
            for file in self._files.values():
                file.flush(to_disk=False)

    def save(self) -> State:
        """Puts every row on disk, since the checkpoint will count on them."""
        self.flush()
        for name in COLUMNS.keys() & self._files.keys():  # the curves are made anew from these
            self._files[name].flush(to_disk=True)
        return dict(self._rows)

    def restore(self, state: State) -> None:
        kept = {name: read_log(self._run, name)[:count] if count else [] for name, count in state.items()}
        for name, rows in kept.items():
            if len(rows) < state[name]:
                log.warning("%s.csv has lost rows: it has %d of %d.", name, len(rows), state[name])
            header = ",".join(COLUMNS[name]).encode() + b"\n"
            self._files[name] = AppendedFile(self._run / f"{name}.csv", header + _csv_lines(name, rows))
            self._rows[name] = len(rows)
        # TensorBoard would keep showing the points after the checkpoint, so its file is made anew.
        folder = self._run / "tensorboard"
        folder.mkdir(exist_ok=True)
        for stale in folder.glob("events.out.tfevents.*"):
            stale.unlink()
        events = b"".join(_events(name, rows) for name, rows in kept.items())
        self._files["curves"] = AppendedFile(folder / f"events.out.tfevents.{time.time_ns()}", events)


def _csv_lines(name: str, rows: list[Row]) -> bytes:
    text = io.StringIO()
    csv.DictWriter(text, COLUMNS[name], lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _events(name: str, rows: list[Row]) -> bytes:
    if not CURVES[name]:
        return b""
    # Imported here because `info` reads logs too, and should answer at once.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    records = io.BytesIO()
    for row in rows:
        event = Event(step=int(row["step"]), wall_time=float(row["seconds"]))
        for column in CURVES[name]:
            if row[column] not in (None, ""):
                event.summary.value.add(tag=f"{name}/{column}", simple_value=float(row[column]))
        RecordWriter(records).write(event.SerializeToString())
    return records.getvalue()
