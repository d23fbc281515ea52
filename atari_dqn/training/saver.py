"""When a run is saved, and what happens if that fails."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from atari_dqn.config.config import Config
from atari_dqn.plumbing.errors import RunError, explain
from atari_dqn.plumbing.state import write_bytes

log = logging.getLogger("atari_dqn")

MOST_FAILURES = 3
RETRY_SECONDS = 30
SAVES_IN_A_BUDGET, FEWEST_SECONDS = 10, 10


def seconds_between_saves(config: Config) -> float:
    """The time that a kill throws away is spent all the same, so a short budget is saved more often."""
    most = max(FEWEST_SECONDS, config.budget / SAVES_IN_A_BUDGET) if config.budget else math.inf
    return min(config.checkpoint_seconds, most)


class Saver:
    def __init__(self, seconds: float, write_checkpoint: Callable[[], None]) -> None:
        self._seconds, self._write_checkpoint = seconds, write_checkpoint
        self._files: dict[Path, Callable[[], bytes]] = {}
        self._failures = 0
        self._tried_at = time.monotonic()

    def publish(self, path: Path, content: Callable[[], bytes]) -> None:
        """Asks for a save that writes this file first, so no checkpoint is ever ahead of its policies."""
        self._files[path] = content

    @property
    def due(self) -> bool:
        waited = time.monotonic() - self._tried_at
        if self._failures:
            return waited >= min(RETRY_SECONDS, self._seconds or RETRY_SECONDS)
        return bool(self._files) or 0 < self._seconds <= waited

    def save(self, must_succeed: bool = False) -> None:
        try:
            for path, content in self._files.items():
                path.parent.mkdir(exist_ok=True)
                write_bytes(path, content())
            self._files.clear()
            self._write_checkpoint()
            self._failures = 0
        except OSError as error:
            self._failures += 1
            if must_succeed or self._failures >= MOST_FAILURES:
                raise RunError(
                    f"Could not save the run, but any earlier checkpoint is intact. {explain(error)}"
                ) from error
            log.warning(
                "Could not save %s (%s). Training goes on, and will try again soon.",
                error.filename or "the run",
                error.strerror,
            )
        self._tried_at = time.monotonic()
