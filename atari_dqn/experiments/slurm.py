"""Runs a sweep's cells as a Slurm job array, through submitit."""

import json
import shutil
import signal
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config
from atari_dqn.config.files import plain_keys
from atari_dqn.config.values import parse_seconds
from atari_dqn.errors import InputError, RunError
from atari_dqn.experiments.grid import Cell
from atari_dqn.state import read_json, write_json
from atari_dqn.training.jobs import train
from atari_dqn.training.own_parts import KINDS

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

        submitits_handler = signal.signal(signal.SIGUSR2, on_timeout)
        try:
            # The callback catches a signal that came just before `train` began to listen.
            given = json.loads(settings)
            parts = {kind: given.pop(kind) for kind in KINDS if kind in given}
            result = train(Config(**given), run, callbacks=[lambda _: bool(timeouts)], **parts)
        finally:
            signal.signal(signal.SIGUSR2, submitits_handler)
        if result.status == "finished":
            return
        if timeouts or result.status == "paused":
            signal.raise_signal(signal.SIGUSR2)  # requeues and exits
        sys.exit(128 + signal.SIGTERM)  # cancelled, or pre-empted and requeued by Slurm itself


class SlurmRunner:
    poll_seconds = 10.0

    def __init__(self, logs: Path, table: dict[str, Any]) -> None:
        if not shutil.which("sbatch"):
            raise InputError("There is no sbatch here. Run this on a Slurm cluster, or leave out --slurm.")
        self._logs = logs.resolve()
        self._jobs_file = self._logs / "slurm-jobs.json"
        self._name = f"atari-dqn-{zlib.crc32(bytes(self._logs)):08x}"
        self._executor = submitit.SlurmExecutor(self._logs, max_num_timeout=sys.maxsize)
        parameters: dict[str, Any] = DEFAULTS | plain_keys(table) | {"job_name": self._name}
        try:
            if not str(parameters["time"]).isdecimal():  # a bare number is minutes, as in Slurm
                parameters["time"] = max(1, round(parse_seconds(parameters["time"]) / 60))
            if isinstance(parameters.get("setup"), str):
                parameters["setup"] = [parameters["setup"]]
            self._executor.update_parameters(**parameters)
        except (ValueError, TypeError) as error:
            raise InputError(f"[slurm]: {error}") from error

    def _jobs(self) -> dict[str, str]:
        return read_json(self._jobs_file) if self._jobs_file.exists() else {}

    def submit(self, cells: list[Cell]) -> None:
        queued = self.active()
        cells = [cell for cell in cells if cell.name not in queued and not cell.folder.is_live()]
        if not cells:
            return
        runs = [str(cell.folder.path.resolve()) for cell in cells]
        try:
            jobs = self._executor.map_array(
                TrainingJob(), runs, [json.dumps(cell.given | cell.parts) for cell in cells]
            )
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {str(error).strip()} Check [slurm].") from error
        submitted = {cell.name: job.job_id for cell, job in zip(cells, jobs, strict=True)}
        write_json(self._jobs_file, self._jobs() | submitted)

    def active(self) -> set[str]:
        """From squeue, because submitit asks sacct, which needs accounting."""
        command = ["squeue", "--noheader", "--array", f"--name={self._name}", "--format=%i"]
        queue = subprocess.run(command, capture_output=True, text=True)
        if queue.returncode:
            raise RunError(f"squeue failed: {queue.stderr.strip()} Submitted jobs go on; try again later.")
        return {name for name, job in self._jobs().items() if job in queue.stdout.split()}

    def log_file(self, cell: Cell) -> Path:
        return self._logs / f"{self._jobs().get(cell.name)}_0_log.out"

    def paused(self, cell: Cell) -> bool:
        return False  # a paused job requeues itself

    def leave(self) -> None:
        """The jobs go on without us."""
