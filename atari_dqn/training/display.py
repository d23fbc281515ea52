"""What a person sees of a run while it trains."""

from collections import deque

from atari_dqn.config.config import Config
from atari_dqn.plumbing.terminal import StatusLine, clock_time, steps_of
from atari_dqn.runs.status import seconds_left
from atari_dqn.training.loop import Loop
from atari_dqn.training.recorder import Recorder

SPEED_SECONDS = 60  # the speed shown is over about this long


class Display:
    def __init__(self, config: Config, loop: Loop, recorder: Recorder, status: StatusLine) -> None:
        self._config, self._loop, self._recorder, self._status = config, loop, recorder, status
        self._marks = deque([(recorder.seconds, loop.step)], maxlen=round(SPEED_SECONDS / status.period))
        self._loss: float | None = None

    def after_tick(self) -> None:
        config, loop = self._config, self._loop
        self._loss = loop.update.loss if loop.update else self._loss
        if self._status.due:
            now, (then, step_then) = self._recorder.seconds, self._marks[0]
            self._marks.append((now, loop.step))
            share = now / config.budget if config.budget else loop.step / config.steps
            self._status.show(share, self._line((loop.step - step_then) / max(now - then, 1e-3), now))

    def _line(self, speed: float, now: float) -> str:
        config, loop = self._config, self._loop
        steps = steps_of(loop.step, None if config.budget else config.steps)
        left = clock_time(seconds_left(config, loop.step, now, {"steps_per_second": speed}) or 0)
        figures = {"loss": self._loss, "score": self._recorder.recent_score}
        if loop.replay is not None:
            name = "eps" if loop.agent.policy.spaces.discrete else "noise"
            figures = {name: loop.agent.exploration_level(loop.step)} | figures
        known = (f"{name} {value:.4g}" for name, value in figures.items() if value is not None)
        return "  ".join([f"step {steps}", f"{speed:.0f}/s", f"{left} left", *known])
