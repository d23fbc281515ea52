"""Runs a sweep's cells in processes of this machine."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from atari_dqn.experiments.gpus import visible_gpus
from atari_dqn.experiments.grid import Cell
from atari_dqn.launch.own_parts import CALLBACK
from atari_dqn.plumbing.machine import CORES_VARIABLE, usable_cores
from atari_dqn.runs.status import PAUSED


class LocalRunner:
    poll_seconds = 0.5

    def __init__(self, logs: Path, slots: int) -> None:
        self._logs, self._slots = logs, slots
        self._waiting: list[Cell] = []
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._gpus = visible_gpus()
        self._gpu_of: dict[str, str] = {}

    def submit(self, cells: list[Cell]) -> None:
        self._waiting = list(cells)
        self._cores_each = max(1, usable_cores() // max(1, min(self._slots, len(cells))))

    def active(self) -> set[str]:
        """Starts what there is room for. Returns the names of the cells that are running or waiting."""
        running = {name for name, process in self._processes.items() if process.poll() is None}
        # A killed sweep's runs go on by themselves. They take a slot each, and are not started twice.
        running |= {cell.name for cell in self._waiting if cell.folder.is_live()}
        startable = [cell for cell in self._waiting if cell.name not in running]
        for cell in startable[: max(0, self._slots - len(running))]:
            self._waiting.remove(cell)
            self._start(cell)
            running.add(cell.name)
        return running | {cell.name for cell in self._waiting}

    def _start(self, cell: Cell) -> None:
        command = ["train", f"--run={cell.folder.path}", f"--config={cell.write_settings()}"]
        parts = [*cell.parts.items(), *((CALLBACK, name) for name in cell.callbacks)]
        command += [f"--part={kind}={name}" for kind, name in parts]
        command += [f"--init-from={cell.init_from}"] * bool(cell.init_from) + ["--", cell.given["env"]]
        environment = os.environ | self._take_gpu(cell) | {CORES_VARIABLE: str(self._cores_each)}
        with self.log_file(cell).open("ab") as log:
            self._processes[cell.name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "atari_dqn", *command],  # -P: nothing from the current folder
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
            )

    def _take_gpu(self, cell: Cell) -> dict[str, str]:
        """The one with the fewest runs. Left alone, every run would take the first."""
        if not self._gpus or cell.config.device == "cpu":
            return {}
        busy = [gpu for name, gpu in self._gpu_of.items() if self._processes[name].poll() is None]
        self._gpu_of[cell.name] = min(self._gpus, key=busy.count)
        return {"CUDA_VISIBLE_DEVICES": self._gpu_of[cell.name]}

    def log_file(self, cell: Cell) -> Path:
        return self._logs / f"{cell.name}.log"

    def killer(self, cell: Cell) -> str | None:
        status = self._processes[cell.name].returncode if cell.name in self._processes else None
        return signal.Signals(-status).name if status and status < 0 else None

    def paused(self, cell: Cell) -> bool:
        return cell.name in self._processes and self._processes[cell.name].returncode == PAUSED

    def leave(self) -> None:
        """Every run saves and stops."""
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            process.wait()
