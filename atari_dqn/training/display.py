"""What a person sees of a run while it trains."""

import time
from collections import deque

from atari_dqn.terminal import StatusLine, clock_time
from atari_dqn.training.loop import Loop
from atari_dqn.training.recorder import Recorder

SPEED_SECONDS = 60  # the speed shown is over about this long


class Display:
    def __init__(self, loop: Loop, recorder: Recorder, status: StatusLine) -> None:
        self._loop, self._recorder, self._status = loop, recorder, status
        self._marks = deque([(time.monotonic(), loop.step)], maxlen=round(SPEED_SECONDS / status.period))
        self._loss: float | None = None

    def after_tick(self, steps: int) -> None:
        loop, now = self._loop, time.monotonic()
        self._loss = loop.update.loss if loop.update else self._loss
        if self._status.due:
            then, step_then = self._marks[0]
            self._marks.append((now, loop.step))
            self._status.show(loop.step / steps, self._line(steps, (loop.step - step_then) / (now - then)))

    def _line(self, steps: int, speed: float) -> str:
        loop = self._loop
        left = clock_time(max(0, steps - loop.step) / speed)
        figures = {"loss": self._loss, "score": self._recorder.recent_score}
        if loop.replay is not None:
            name = "eps" if loop.agent.policy.spaces.discrete else "noise"
            figures = {name: loop.agent.exploration_level(loop.step)} | figures
        known = (f"{name} {value:.4g}" for name, value in figures.items() if value is not None)
        return "  ".join([f"step {loop.step:,}/{steps:,}", f"{speed:.0f}/s", f"{left} left", *known])
