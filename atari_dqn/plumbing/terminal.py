"""Output that never costs a run: a terminal can close, a pipe can break, and a disk can fill."""

import datetime
import sys
import time
from contextlib import suppress
from typing import Any, Self, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

BAR_SECONDS, LINE_SECONDS = 0.5, 15.0
NOTEBOOK_BAR = 20  # characters


class _ForgivingOutput:
    def __init__(self, stream: TextIO | None = None) -> None:
        stream = stream or sys.stdout
        # While a live display is shown, rich puts a proxy there that would lead back here.
        self._stream: Any = getattr(stream, "rich_proxied_file", stream)

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # the latter if it is closed, or cannot encode the text
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError, ValueError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def console(quiet: bool = False, stream: TextIO | None = None) -> Console:
    file: Any = _ForgivingOutput(stream)
    plain: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "force_jupyter": False}
    return Console(file=file, quiet=quiet, soft_wrap=True, **plain)


def say(*words: object) -> None:
    print(*words, file=_ForgivingOutput(), flush=True)


def in_notebook() -> bool:
    """Or at IPython's prompt."""
    return bool((ipython := sys.modules.get("IPython")) and ipython.get_ipython())


def clock_time(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


def steps_of(step: int, steps: int | None) -> str:
    """A run with a budget does not know its steps."""
    return f"{step:,}/{steps:,}" if steps else f"{step:,}"


class StatusLine:
    """Progress: one bar that updates on a terminal or in a notebook, and a line now and then in a file."""

    def __init__(self, quiet: bool, stream: TextIO | None = None) -> None:
        self._console, self._quiet = console(quiet, stream), quiet
        self._notebook = type(stream or sys.stdout).__module__.startswith("ipykernel")
        self._terminal = self._console.is_terminal and not quiet and not self._notebook
        self.period = BAR_SECONDS if self._terminal or self._notebook else LINE_SECONDS
        columns = BarColumn(bar_width=None), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=self._console, auto_refresh=False, transient=True)
        self._task = self._bar.add_task("", total=1)
        self._shown_at = time.monotonic()
        self._display: Any = None

    @property
    def due(self) -> bool:
        return not self._quiet and time.monotonic() - self._shown_at >= self.period

    def show(self, share: float, text: str) -> None:
        self._shown_at = time.monotonic()
        if self._terminal:
            self._bar.update(self._task, completed=share, description=text, refresh=True)
        elif self._notebook:
            self._overwrite(f"{'█' * round(NOTEBOOK_BAR * min(share, 1)):░<{NOTEBOOK_BAR}} {text}")
        else:
            self.say(text)

    def _overwrite(self, line: str) -> None:
        """A display is replaced in the saved notebook too, where carriage returns would pile up."""
        from IPython.display import display

        if self._display:
            self._display.update({"text/plain": line}, raw=True)
        else:
            self._display = display({"text/plain": line}, raw=True, display_id=True)

    def say(self, text: str) -> None:
        self._console.print(text)

    def __enter__(self) -> Self:
        self._shown_at = time.monotonic()
        if self._terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._terminal:
            self._bar.stop()
        elif self._display:
            self._overwrite("")
