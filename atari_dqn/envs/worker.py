"""A vector of environments in a process of its own, since the emulator holds Python's global lock."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from atari_dqn.envs.vector import EnvironmentVector
from atari_dqn.errors import InputError, RunError

# Terminals and Slurm signal every process of a job, but the trainer needs its workers in order to save.
TRAINERS_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class Worker:
    """Not `multiprocessing`, whose children would run a user's unguarded script again."""

    def __init__(self, make_vector: Callable[[], EnvironmentVector]) -> None:
        self._pipe, far_end = Pipe()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, TRAINERS_SIGNALS)  # the child inherits the mask
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(far_end.fileno())],
                pass_fds=[far_end.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            far_end.close()
        self._pipe.send_bytes(cloudpickle.dumps(make_vector))

    def ask(self, method: str, *arguments: Any) -> None:
        with suppress(OSError):  # `answer` reports it
            self._pipe.send((method, arguments))

    def answer(self) -> list[Any]:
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


def serve(pipe: Connection) -> None:
    """Ends when the pipe closes, so a killed trainer leaves no worker behind."""
    with suppress(EOFError, ConnectionError):
        try:
            vector = pipe.recv()()
        except InputError as error:
            pipe.recv()
            pipe.send(InputError(f"In a worker, which does not run your script: {error}"))
            return
        try:
            while True:
                method, arguments = pipe.recv()
                pipe.send(getattr(vector, method)(*arguments))
        except RunError as error:
            pipe.send(error)
        finally:
            vector.close()


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
