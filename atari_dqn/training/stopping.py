"""Signals only set flags here. The run acts on them between ticks, when its state is whole."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


class Interrupted(BaseException):
    """Abandons work that leaves nothing to save: a restore, or an evaluation that will be done again."""


class StopRequests:
    """As a context, takes over SIGINT, SIGTERM and SIGUSR1, and hands them back afterwards."""

    def __init__(self, launched: float = 0.0) -> None:
        self.signal: int | None = None
        self.save_requested = False
        self.callback_asked = False
        self.max_seconds = 0.0
        self._launched = launched
        self._abandon = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
            self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, _frame: object) -> None:
        if number == signal.SIGUSR1:
            self.save_requested = True
            return
        if number == self.signal == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = self.signal or number
        if self._abandon:
            raise Interrupted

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

    @property
    def out_of_time(self) -> bool:
        return 0 < self.max_seconds <= time.monotonic() - self._launched

    @property
    def wanted(self) -> bool:
        return bool(self.signal) or self.callback_asked or self.out_of_time
