"""The `sweep` job. A run's folder or its row says how far it is, so the same command again just goes on."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rich.live import Live
from rich.table import Table
from rich.text import Text

from atari_dqn.evaluation.scores import marked, written
from atari_dqn.experiments.grid import Cell, expand, read_sweep
from atari_dqn.experiments.ledger import Ledger
from atari_dqn.experiments.local import LocalRunner
from atari_dqn.experiments.results import FACTORS_FILE, VARIANTS_FILE
from atari_dqn.experiments.rows import FILE
from atari_dqn.experiments.verdicts import Verdict, verdict
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import usable_cores
from atari_dqn.plumbing.output import make_folder
from atari_dqn.plumbing.state import read_json, write_json
from atari_dqn.plumbing.terminal import clock_time, console, say, steps_of
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.log_files import last_row
from atari_dqn.runs.status import final_score, seconds_left, work_left
from atari_dqn.training.stopping import StopRequests


class Runner(Protocol):
    poll_seconds: float

    def submit(self, cells: list[Cell]) -> None: ...

    def active(self) -> set[str]: ...

    def log_file(self, cell: Cell) -> Path: ...

    def killer(self, cell: Cell) -> str | None:
        """The signal that ended its job, which could then write nothing."""

    def paused(self, cell: Cell) -> bool: ...

    def leave(self) -> None: ...


class Row(NamedTuple):
    run: str
    state: str
    step: str
    score: str  # the final one, or else the recent training score
    left: str


@dataclass(frozen=True)
class SweepResult:
    out: Path
    states: dict[str, str]  # by the run's name: finished, paused, failed, running or waiting
    signal: int | None = None  # the one that stopped it
    verdicts: Sequence[Verdict] = ()  # from the runs that have finished


def sweep(
    file: str | Path | dict[str, Any],
    out: str | Path | None = None,
    *,
    slurm: bool = False,
    jobs: int | None = None,
    wait: bool = True,
) -> SweepResult:
    """Trains every run of a sweep file, or of a dict with the same keys. The same call again continues."""
    if not out and isinstance(file, dict):
        raise InputError("A sweep that is not a file has no name. Give it a folder with --out.")
    out = Path(out or Path("saved_models", Path(str(file)).stem)).expanduser()
    if (jobs is not None and (slurm or jobs < 1)) or not (wait or slurm):
        raise InputError("--jobs is 1 or more, for a local sweep; --no-wait is for --slurm.")
    described = read_sweep(file)
    cells = expand(described, out)
    runner: Runner
    if slurm:
        from atari_dqn.experiments.slurm import SlurmRunner

        runner = SlurmRunner(out / "logs", described.slurm)
    else:
        threads = max(cell.config.threads + _named_workers(cell) for cell in cells)
        runner = LocalRunner(out / "logs", jobs or max(1, usable_cores() // threads))

    ledger = Ledger(out, cells)
    make_folder(out / "logs")
    with RunFolder(out).locked(), StopRequests() as stop:
        _note(out / VARIANTS_FILE, {cell.name: cell.variant for cell in cells})
        _note(out / FACTORS_FILE, {cell.name: cell.factors for cell in cells if cell.factors})
        runner.submit([cell for cell in cells if not (ledger.row_alone(cell) or _progress(cell)[0])])
        try:
            rows = _watch(cells, runner, ledger, stop, wait)
        finally:
            with stop.saving():
                runner.leave()
        if stop.signal and not slurm:  # a run that the signal has ended has not failed
            rows = [_row(cell, False, runner, ledger) for cell in cells]
            rows = [row._replace(state="paused") if row.state == "failed" else row for row in rows]

    states = [row.state for row in rows]
    say(", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states)) + f", in {out}.")
    if stop.signal:
        say("The jobs go on." if slurm else "The runs have saved and stopped.", "Run the same command again.")
    for cell, row in zip(cells, rows, strict=True):
        if row.state == "failed" and not stop.signal:
            say(_failure(cell, runner))
    judged = verdict(out / FILE) if "finished" in states else []
    for each in judged:
        say(each)
    return SweepResult(out, {row.run: row.state for row in rows}, stop.signal, judged)


def _note(file: Path, by_run: dict[str, Any]) -> None:
    """For `report`, which also reads runs that have no row yet."""
    if by_run:
        write_json(file, (read_json(file) if file.exists() else {}) | by_run)


def _failure(cell: Cell, runner: Runner) -> str:
    log = runner.log_file(cell)
    if killer := runner.killer(cell):
        return (
            f"{cell.name} was killed by {killer}, as happens when memory runs out. Its output is in {log}. "
            "Run the same command again to go on, perhaps with fewer --jobs."
        )
    last_lines = log.read_text(errors="replace").splitlines()[-1:] if log.exists() else []
    return " ".join([f"{cell.name} failed, see {log}.", *last_lines])


def _named_workers(cell: Cell) -> int:
    return 0 if cell.config.workers == "auto" else cell.config.workers


def _watch(cells: list[Cell], runner: Runner, ledger: Ledger, stop: StopRequests, wait: bool) -> list[Row]:
    """A live table on a terminal. In a file, a line for each change of state, and the table at the end."""
    terminal, seen = console(), set()
    settled: dict[str, Row] = {}
    with Live(console=terminal, auto_refresh=False) as live:
        while True:
            active = runner.active()
            rows = [
                settled.get(cell.name) or _row(cell, cell.name in active, runner, ledger) for cell in cells
            ]
            settled = {row.run: row for row in rows if row.state == "finished"}
            live.update(_table(rows), refresh=True)
            for row in rows:
                if row[:2] not in seen and not terminal.is_terminal:
                    say(f"{row.run}: {row.state}")
            seen = {row[:2] for row in rows}
            if stop.signal or not wait or all(row.state not in ("running", "waiting") for row in rows):
                break
            next_poll = time.monotonic() + runner.poll_seconds
            while time.monotonic() < next_poll and not stop.signal:
                time.sleep(0.1)
    return rows


def _progress(cell: Cell) -> tuple[bool, int]:
    """Whether the run is finished, and its step. If its folder is damaged, `train` will say how."""
    try:
        summary = Checkpoints(cell.folder.path).newest(verify=False).summary
        step = summary["step"]
        return not work_left(cell.folder, cell.current_config(), summary).unfinished, step
    except InputError:
        return False, 0


def _row(cell: Cell, active: bool, runner: Runner, ledger: Ledger) -> Row:
    if done := ledger.row_alone(cell):
        return Row(cell.name, "finished", f"{done['step'] or 0:,}", marked(done["score"], done["capped"]), "")
    live = cell.folder.is_live()  # asked first: a run that ends in between has finished, not failed
    finished, step = _progress(cell)
    if live or active:
        state = "running" if live or finished else "waiting"
    else:
        state = "finished" if finished else "paused" if runner.paused(cell) else "failed"
    if state == "finished":
        ledger.enter(cell)
    metrics, final = last_row(cell.folder.path, "metrics"), final_score(cell.folder) if finished else None
    step = max(step, metrics.get("step", 0))
    config = cell.current_config()
    left = seconds_left(config, step, metrics.get("seconds", 0), metrics) if state == "running" else None
    score = marked(final["mean"], sum(final["capped"])) if final else written(metrics.get("recent_score"))
    return Row(
        cell.name,
        state,
        steps_of(step, None if config.budget else config.steps),
        score,
        clock_time(left) if left else "",
    )


def _table(rows: list[Row]) -> Table:
    table = Table(*Row._fields, box=None)
    for row in rows:
        table.add_row(*map(Text, row))
    return table
