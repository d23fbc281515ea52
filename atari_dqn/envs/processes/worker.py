"""Environments in a process of their own, since the emulator holds Python's global lock."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from atari_dqn.plumbing.errors import InputError, RunError, environments_fault
from atari_dqn.plumbing.imports import USERS_FOLDERS

# Terminals and Slurm signal every process of a job, but the trainer needs its workers in order to save.
TRAINERS_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Worker:
    """Makes an object in a new process, and calls its methods there.

    Not `multiprocessing`, whose children would run a user's unguarded script again.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self._pipe, far_end = Pipe()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, TRAINERS_SIGNALS)  # the child inherits the mask
        try:
            self._process = subprocess.Popen(
                # With -P it imports from where this process does, and not also from the current folder.
                [sys.executable, "-P", "-m", __name__, str(far_end.fileno()), str(os.getpid())],
                pass_fds=[far_end.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join([*sys.path, *USERS_FOLDERS])},
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            far_end.close()
        self._pipe.send_bytes(cloudpickle.dumps(make))

    def ask(self, method: str, *arguments: Any) -> None:
        ask_all([self], method, *arguments)

    def answer(self) -> Any:
        try:
            result = self._pipe.recv()
        except (EOFError, OSError) as error:
            raise RunError("An environment's worker process died. The last checkpoint is intact.") from error
        if isinstance(result, InputError | RunError):
            raise result
        return result

    def close(self) -> None:
        self._pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=1)
        self._process.kill()
        self._process.wait()


def ask_all(workers: Iterable[Worker], method: str, *arguments: Any) -> None:
    message = pickle.dumps((method, arguments))
    for worker in workers:
        with suppress(OSError):  # `answer` reports it
            worker._pipe.send_bytes(message)


def serve(pipe: Connection) -> None:
    """Ends when the pipe closes."""
    try:
        served = pipe.recv()()
    except Exception as error:
        pipe.recv()
        pipe.send(InputError(f"In a worker, which does not run your script: {_sendable(error)}"))
        return
    try:
        while True:
            method, arguments = pipe.recv()
            try:
                result = getattr(served, method)(*arguments)
            except Exception as error:
                result = _sendable(error)
            pipe.send(result)
    finally:
        served.close()


def _sendable(error: Exception) -> Exception:
    if isinstance(error, InputError | RunError):
        return error
    return RunError(
        environments_fault(error) or f"A worker failed:\n{''.join(traceback.format_exception(error))}"
    )


def _end_with(trainer: int) -> None:
    """A worker whose environment hangs never sees the pipe close."""
    while os.getppid() == trainer:
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])))
