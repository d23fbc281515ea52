"""Runs a sweep's cells as a Slurm job array, through submitit."""

import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config
from atari_dqn.config.files import plain_keys
from atari_dqn.config.values import parse_seconds
from atari_dqn.experiments.grid import Cell
from atari_dqn.launch.jobs import train
from atari_dqn.launch.own_parts import KINDS
from atari_dqn.plumbing.errors import InputError, RunError
from atari_dqn.plumbing.state import read_json, write_json

try:
    import submitit
except ImportError as error:
    raise InputError(
        "--slurm needs the package's 'slurm' extra (in a clone: scripts/setup slurm)."
    ) from error

DEFAULTS = {"time": 240, "cpus_per_task": 2, "stderr_to_stdout": True}


class TrainingJob(submitit.helpers.Checkpointable):
    """Takes strings only, since submitit pickles its arguments."""

    def __call__(self, run: str, settings: str) -> None:
        # submitit's handler of the timeout signal exits on the spot, so it waits until the run has saved.
        timeouts: list[int] = []

        def on_timeout(number: int, _frame: object) -> None:
            timeouts.append(number)
            signal.raise_signal(signal.SIGTERM)

        def timed_out(_progress: object) -> bool:
            """Catches a signal that came just before `train` began to listen."""
            return bool(timeouts)

        timed_out.needs_scores = False  # type: ignore[attr-defined]
        submitits_handler = signal.signal(signal.SIGUSR2, on_timeout)
        try:
            given = json.loads(settings)
            parts = {kind: given.pop(kind) for kind in (*KINDS, "init_from") if kind in given}
            callbacks = [timed_out, *given.pop("callbacks", ())]
            result = train(Config(**given), run, callbacks=callbacks, **parts)
        finally:
            signal.signal(signal.SIGUSR2, submitits_handler)
        if result.status == "finished":
            return
        if timeouts or result.status == "paused":
            signal.raise_signal(signal.SIGUSR2)  # requeues and exits
        sys.exit(128 + signal.SIGTERM)  # cancelled, or pre-empted and requeued by Slurm itself


def job_parameters(table: dict[str, Any]) -> dict[str, Any]:
    """A sweep file's [slurm] table, as submitit takes it."""
    parameters: dict[str, Any] = DEFAULTS | plain_keys(table)
    parameters["time"] = max(1, math.ceil(_seconds(str(parameters["time"]).strip()) / 60))
    if isinstance(parameters.get("setup"), str):
        parameters["setup"] = [parameters["setup"]]
    for name, value in parameters.items():
        if name not in ("setup", "teardown") and _has_line_break(value):
            raise ValueError(f"{name} holds a line break. Only setup and teardown take shell lines.")
    if "cpus_per_gpu" in parameters and "cpus_per_task" not in plain_keys(table):
        del parameters["cpus_per_task"]  # Slurm takes only one of the two
    else:
        # From 22.05 on, some versions of srun do not inherit it from sbatch.
        parameters["srun_args"] = [
            f"--cpus-per-task={parameters['cpus_per_task']}",
            *parameters.get("srun_args", []),
        ]
    return parameters


def _has_line_break(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_line_break, [*value, *value.values()] if isinstance(value, dict) else value))
    return "\n" in str(value)


def _seconds(time: str) -> float:
    """Takes sbatch's own forms (M, M:S, H:M:S, D-H, D-H:M and D-H:M:S), and durations such as 8h."""
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time)):
        return float(parse_seconds(time))
    numbers = [int(number) for number in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(numbers) == 3 else (60, 1)
    return 86_400 * int(match[1] or 0) + sum(
        number * unit for number, unit in zip(numbers, units, strict=False)
    )


@contextmanager
def _outside_allocation() -> Iterator[None]:
    """Inside an allocation, its SLURM_* variables would pass to the new jobs and override their own."""
    if "SLURM_JOB_ID" not in os.environ:
        yield
        return
    cluster = {name: os.environ[name] for name in ["SLURM_CONF"] if name in os.environ}
    with submitit.helpers.clean_env():
        os.environ.update(cluster)
        yield


class SlurmRunner:
    poll_seconds = 10.0

    def __init__(self, logs: Path, table: dict[str, Any]) -> None:
        if not shutil.which("sbatch"):
            raise InputError("There is no sbatch here. Run this on a Slurm cluster, or leave out --slurm.")
        self._logs = logs.resolve()
        self._jobs_file = self._logs / "slurm-jobs.json"
        self._name = f"atari-dqn-{zlib.crc32(bytes(self._logs)):08x}"
        if re.search(r"[%\\\x00-\x1f\x7f]", str(self._logs)):
            raise InputError(
                f"Slurm would read a pattern or a command in the path {str(self._logs.parent)!r}. "
                "Choose an --out without %, backslashes and line breaks."
            )
        python = shlex.join([sys.executable, "-P"])  # -P: nothing is imported from the current folder
        self._executor = submitit.SlurmExecutor(self._logs, max_num_timeout=sys.maxsize, python=python)
        try:
            self._executor.update_parameters(**job_parameters(table) | {"job_name": self._name})
        except (ValueError, TypeError) as error:
            raise InputError(f"[slurm]: {error}") from error

    def _jobs(self) -> dict[str, str]:
        return read_json(self._jobs_file) if self._jobs_file.exists() else {}

    def submit(self, cells: list[Cell]) -> None:
        queued = self.active()
        cells = [cell for cell in cells if cell.name not in queued and not cell.folder.is_live()]
        if not cells:
            return
        for cell in cells:
            cell.write_settings()
        runs = [str(cell.folder.path.resolve()) for cell in cells]
        try:
            with _outside_allocation():
                jobs = self._executor.map_array(
                    TrainingJob(),
                    runs,
                    [
                        json.dumps(
                            cell.given
                            | cell.parts
                            | {"callbacks": cell.callbacks, "init_from": cell.init_from}
                        )
                        for cell in cells
                    ],
                )
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {str(error).strip()} Check [slurm].") from error
        submitted = {cell.name: job.job_id for cell, job in zip(cells, jobs, strict=True)}
        write_json(self._jobs_file, self._jobs() | submitted)

    def active(self) -> set[str]:
        """From squeue, because submitit asks sacct, which needs accounting."""
        command = ["squeue", "--noheader", "--all", "--array", f"--name={self._name}", "--format=%i"]
        queue = subprocess.run(command, capture_output=True, text=True)
        if queue.returncode:
            raise RunError(f"squeue failed: {queue.stderr.strip()} Submitted jobs go on; try again later.")
        return {name for name, job in self._jobs().items() if job in queue.stdout.split()}

    def log_file(self, cell: Cell) -> Path:
        return self._logs / f"{self._jobs().get(cell.name)}_0_log.out"

    def killer(self, cell: Cell) -> str | None:
        return None  # Slurm writes that into the log

    def paused(self, cell: Cell) -> bool:
        return False  # a paused job requeues itself

    def leave(self) -> None:
        """The jobs go on without us."""
