"""Output that never costs a run: a terminal can close, a pipe can break, and a disk can fill."""

import sys
from contextlib import suppress
from typing import Any

from rich.console import Console


class _ForgivingOutput:
    def __init__(self) -> None:
        # While a live display is shown, rich puts a proxy there that would lead back here.
        self._stream = getattr(sys.stdout, "rich_proxied_file", sys.stdout)

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # the latter if it is closed, or cannot encode the text
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError, ValueError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def console(quiet: bool = False) -> Console:
    file: Any = _ForgivingOutput()
    return Console(file=file, quiet=quiet, soft_wrap=True, markup=False, highlight=False, emoji=False)


def say(*words: object) -> None:
    print(*words, file=_ForgivingOutput(), flush=True)
