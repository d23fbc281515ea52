"""The CSV logs and their TensorBoard curves. Checkpoints hold the rows, and the files mirror them."""

import csv
import io
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State, write_bytes
from atari_dqn.runs.log_files import COLUMNS, DIAGNOSIS, Row, as_rows, parse_log, read_log

log = logging.getLogger("atari_dqn")

CURVES = {"metrics": None, "evaluations": ("mean", "std", *DIAGNOSIS)}  # None: every column


class MirroredFile:
    """Content that only grows. A file that was deleted, changed or refused by a full disk is made anew."""

    def __init__(self, path: Path, content: bytes = b"") -> None:
        self.path, self.content = path, bytearray(content)
        self._written = 0
        self._stamp: tuple[int, ...] | None = None  # of the file as we left it

    def _current_stamp(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def replace(self, content: bytes) -> None:
        write_bytes(self.path, content)
        self.content = bytearray(content)
        self._note_written()

    def flush(self) -> None:
        if self._stamp and self._stamp == self._current_stamp():
            if self._written < len(self.content):
                with self.path.open("ab") as file:
                    file.write(self.content[self._written :])
                self._note_written()
            return
        self.path.parent.mkdir(exist_ok=True)
        found = self.path.read_bytes() if self.path.exists() else b""
        if not (found.startswith(self.content) or self.content.startswith(found)):
            kept = self.path.rename(self.path.with_stem(f"{self.path.stem}.edited-{time.time_ns()}"))
            log.warning("%s was changed. That version is kept as %s.", self.path, kept.name)
        self.replace(bytes(self.content))

    def _note_written(self) -> None:
        self._written, self._stamp = len(self.content), self._current_stamp()


class Logs:
    def __init__(self, run: Path) -> None:
        self._run, self._began = run, time.time()
        self._columns = {name: list(columns) for name, columns in COLUMNS.items()}
        self._tables = {name: MirroredFile(run / f"{name}.csv", _csv([COLUMNS[name]])) for name in COLUMNS}
        self._curves = MirroredFile(run / "tensorboard" / f"events.out.tfevents.{time.time_ns()}")
        self._warned = False

    def add(self, name: str, **row: Any) -> None:
        columns, table = self._columns[name], self._tables[name]
        if new := [column for column in row if column not in columns]:
            columns += new
            _, *rows = csv.reader(table.content.decode().splitlines())
            widened = _csv([columns, *(cells + [""] * len(new) for cells in rows)])
            table.content = bytearray(widened)
            with suppress(OSError):  # the next flush tries again
                table.replace(widened)
        table.content += _csv([[row.get(column) for column in columns]])
        self._curves.content += self._events(name, [row])

    def flush(self) -> None:
        """Never fails: a log must not cost a run."""
        for file in (*self._tables.values(), self._curves):
            try:
                file.flush()
            except OSError as error:
                if not self._warned:
                    log.warning(
                        "Could not write %s (%s). The checkpoints keep its rows.", file.path, error.strerror
                    )
                self._warned = True

    def save(self) -> State:
        tables = {name: zstandard.compress(table.content, 1) for name, table in self._tables.items()}
        return {"began": self._began, "csv": {name: np.frombuffer(tables[name], np.uint8) for name in tables}}

    def restore(self, state: State) -> None:
        self._began = state["began"]
        for name in state["csv"]:
            text = saved_content(state, name)
            self._tables[name].content = bytearray(text)
            self._columns[name] = next(csv.reader([text.partition(b"\n")[0].decode()]))
            if name in CURVES:
                self._curves.content += self._events(name, as_rows(parse_log(text, name, self._run)))
        # TensorBoard would keep showing the points after the checkpoint, so its file is made anew.
        with suppress(OSError):
            for stale in self._curves.path.parent.glob("events.out.tfevents.*"):
                stale.unlink()
        self.flush()

    def _events(self, name: str, rows: list[Row]) -> bytes:
        if name not in CURVES:
            return b""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        records = io.BytesIO()
        for row in rows:
            event = Event(step=int(row["step"]), wall_time=self._began + row["seconds"])
            for column in CURVES[name] or [column for column in row if column not in ("step", "seconds")]:
                if row[column] is not None:
                    event.summary.value.add(tag=f"{name}/{column}", simple_value=float(row[column]))
            RecordWriter(records).write(event.SerializeToString())
        return records.getvalue()


def saved_content(state: State, name: str) -> bytes:
    """A log's file, from what `Logs.save` gave."""
    return zstandard.decompress(state["csv"][name].tobytes())


def state_from_files(run: Path, counts: dict[str, int], seconds: float) -> State:
    """What `Logs.save` would have given when the logs on disk had this many rows."""
    tables = {}
    for name, count in counts.items():
        try:
            rows = read_log(run, name)[:count] if count else []
        except InputError as error:
            log.warning("%s Training goes on without its rows.", error)
            rows = []
        if len(rows) < count:
            log.warning("%s.csv has lost rows: it has %d of %d.", name, len(rows), count)
        columns = [column for column in COLUMNS[name] if column not in DIAGNOSIS]  # format 1 had none
        text = _csv([columns, *([row[column] for column in columns] for row in rows)])
        tables[name] = np.frombuffer(zstandard.compress(text), np.uint8)
    return {"began": time.time() - seconds, "csv": tables}


def _csv(rows: list[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
