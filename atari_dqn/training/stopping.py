"""Signals only set flags here. The run acts on them between ticks, when its state is whole."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from atari_dqn.plumbing.errors import RunError
from atari_dqn.plumbing.terminal import in_notebook

PATIENCE_SECONDS = 20.0  # Slurm kills a job 30 s after it has asked it to stop


class Interrupted(BaseException):
    """Abandons work that leaves nothing to save: a restore, or an evaluation that will be done again."""


class Hung(BaseException):
    """Not an `Exception`, which the environment that hangs might catch."""


class StopRequests:
    """As a context, takes over SIGINT, SIGTERM, SIGHUP and SIGUSR1, and hands them back afterwards."""

    def __init__(self, launched: float = 0.0) -> None:
        self.signal: int | None = None
        self.save_requested = False
        self.callback_asked = False
        self.max_seconds = 0.0
        self.advanced = False  # by a tick, in this launch
        self._launched = launched
        self._abandon = self._saving = self._overdue = False
        self._previous: dict[int, Any] = {}
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup's choice stands
                numbers.append(signal.SIGHUP)
            self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._ended.set()
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if kind is Hung:
            raise RunError(
                f"The run did not stop within {PATIENCE_SECONDS:g} s, so its environment seems to hang. "
                "The last checkpoint is intact: mend the environment and run the same command again."
            ) from None
        if kind is None and self.signal == signal.SIGINT and in_notebook():
            raise KeyboardInterrupt  # all is saved, and Stop means the whole cell

    def _handle(self, number: int, _frame: object) -> None:
        if self._overdue:
            self._overdue = False
            raise Hung
        if number == signal.SIGUSR1:
            self.save_requested = True
            return
        if number == self.signal == signal.SIGINT:
            raise KeyboardInterrupt
        if not self.signal:
            self.signal = number
            threading.Thread(target=self._watch, daemon=True).start()
        if self._abandon:
            raise Interrupted

    def _watch(self) -> None:
        while not self._ended.wait(PATIENCE_SECONDS):
            if not self._saving:
                self._overdue = True
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    @contextmanager
    def abandoning(self) -> Iterator[None]:
        """Within this, a stop signal raises `Interrupted` at once."""
        self._abandon = True
        try:
            if self.signal:
                raise Interrupted
            yield
        finally:
            self._abandon = False

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Within this, a slow disk is not taken for a hang."""
        self._saving, self.save_requested = True, False
        try:
            yield
        finally:
            self._saving = False

    def restored(self) -> None:
        """However long that took, half of the time is left. Otherwise launches might do nothing else."""
        self._launched = max(self._launched, time.monotonic() - self.max_seconds / 2)

    @property
    def out_of_time(self) -> bool:
        return self.advanced and 0 < self.max_seconds <= time.monotonic() - self._launched

    @property
    def wanted(self) -> bool:
        return bool(self.signal) or self.callback_asked or self.out_of_time
