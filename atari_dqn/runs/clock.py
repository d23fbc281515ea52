"""The time that a run has worked, over all its launches. A budget is spent by this clock."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

FILE = "seconds.txt"  # ahead of the last checkpoint, so that a kill gives no time back
BEAT_SECONDS, BEATS_PER_NOTE = 0.25, 8
LONGEST_GAP = 1.0  # seconds


class Clock:
    """It beats in a thread. If a beat is late with no CPU time spent, the process was frozen or asleep."""

    def __init__(self) -> None:
        self._earlier = self._worked = 0.0
        self._wall, self._cpu = time.monotonic(), time.process_time()
        self.first_cpu = self._cpu  # what the process had spent before this launch
        self._file: Path | None = None
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    @property
    def seconds(self) -> float:
        with self._lock:
            wall, cpu = time.monotonic(), time.process_time()
            self._worked += min(wall - self._wall, max(LONGEST_GAP, cpu - self._cpu))
            self._wall, self._cpu = wall, cpu
            return round(self._earlier + self._worked, 3)

    def keep_in(self, run: Path, saved_seconds: float = 0.0) -> None:
        """Adds the earlier launches of this run, and notes the time in its folder from now on."""
        self._earlier, self._file = seconds_worked(run, saved_seconds), run / FILE

    def _beat(self) -> None:
        beats = 0
        while not self._ended.wait(BEAT_SECONDS):
            beats, seconds = beats + 1, self.seconds
            if not beats % BEATS_PER_NOTE:
                self._note(seconds)
        self._note(self.seconds)

    def _note(self, seconds: float) -> None:
        if self._file:
            # One write in place, so a kill leaves the old figure or the new one.
            with (
                suppress(OSError),
                os.fdopen(os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "w") as file,
            ):
                file.write(f"{seconds:14.3f}\n")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()


def seconds_worked(run: Path, saved_seconds: float) -> float:
    """`saved_seconds` are those of its checkpoint."""
    with suppress(OSError, ValueError):
        return max(saved_seconds, float((run / FILE).read_bytes()))
    return saved_seconds
