"""What a person sees of a run: a live bar on a terminal, or plain lines in a file."""

import datetime
import time
from collections import deque
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from atari_dqn.terminal import console
from atari_dqn.training.loop import Loop
from atari_dqn.training.recorder import Recorder

BAR_SECONDS, LINE_SECONDS = 0.5, 15.0
SPEED_SECONDS = 60  # the speed shown is over about this long


class Display:
    def __init__(self, loop: Loop, recorder: Recorder, steps: int, quiet: bool) -> None:
        self._loop, self._recorder, self._steps = loop, recorder, steps
        self._console = console(quiet)
        self._live = self._console.is_terminal and not quiet
        self._period = BAR_SECONDS if self._live else LINE_SECONDS
        columns = BarColumn(bar_width=None), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=self._console, auto_refresh=False, transient=True)
        self._task = self._bar.add_task("", total=steps)
        self._marks: deque[tuple[float, int]] = deque(maxlen=round(SPEED_SECONDS / self._period))
        self._loss: float | None = None

    def __enter__(self) -> Self:
        self._marks.append((time.monotonic(), self._loop.step))
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def after_tick(self) -> None:
        loop, now = self._loop, time.monotonic()
        self._loss = loop.update.loss if loop.update else self._loss
        if now - self._marks[-1][0] < self._period:
            return
        then, step_then = self._marks[0]
        self._marks.append((now, loop.step))
        line = self._line((loop.step - step_then) / (now - then))
        if self._live:
            self._bar.update(self._task, completed=loop.step, description=line, refresh=True)
        else:
            self.say(f"step {line}")

    def _line(self, speed: float) -> str:
        loop = self._loop
        left = datetime.timedelta(seconds=round(max(0, self._steps - loop.step) / speed))
        figures = {"loss": self._loss, "score": self._recorder.recent_score}
        if loop.replay is not None:
            name = "eps" if loop.agent.policy.spaces.discrete else "noise"
            figures = {name: loop.agent.exploration_level(loop.step)} | figures
        known = (f"{name} {value:.4g}" for name, value in figures.items() if value is not None)
        return "  ".join([f"{loop.step:,}/{self._steps:,}", f"{speed:.0f}/s", f"{left} left", *known])
