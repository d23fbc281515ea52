"""What a person sees of a run while it trains."""

from collections import deque

from atari_dqn.config.config import Config
from atari_dqn.evaluation.outlook import beside, references_of
from atari_dqn.evaluation.scores import written
from atari_dqn.plumbing.terminal import StatusLine, clock_time, steps_of
from atari_dqn.runs.status import seconds_left
from atari_dqn.training.evaluator import Evaluator
from atari_dqn.training.loop import Loop
from atari_dqn.training.recorder import Recorder

SPEED_SECONDS = 60  # the speed shown is over about this long


class Display:
    def __init__(
        self, config: Config, loop: Loop, recorder: Recorder, evaluator: Evaluator, status: StatusLine
    ) -> None:
        self._config, self._loop, self._status = config, loop, status
        self._recorder, self._evaluator = recorder, evaluator
        self._marks = deque([(recorder.seconds, loop.step)], maxlen=round(SPEED_SECONDS / status.period))
        self._loss: float | None = None

    def after_tick(self) -> None:
        config, loop = self._config, self._loop
        self._loss = loop.update.loss if loop.update else self._loss
        if self._status.due:
            self._marks.append((now := self._recorder.seconds, loop.step))
            self._status.show(now / config.budget if config.budget else loop.step / config.steps, self.line())

    def line(self) -> str:
        config, step, now, (then, step_then) = (
            self._config,
            self._loop.step,
            self._recorder.seconds,
            self._marks[0],
        )
        speed = (step - step_then) / max(now - then, 1e-3)
        left = clock_time(seconds_left(config, step, now, {"steps_per_second": speed}) or 0)
        steps = steps_of(step, None if config.budget else config.steps)
        return "  ".join(filter(None, [f"step {steps}", f"{speed:.0f}/s", f"{left} left", self._figure()]))

    def _figure(self) -> str:
        """Training episodes began long ago, and take random actions, so an evaluation says more."""
        if newest := self._evaluator.newest:
            figure = f"score {written(newest[0])} at step {newest[1]:,}"
        elif (training := self._recorder.recent_score) is not None:
            figure = f"training score {written(training)}"
        else:
            return "" if self._loss is None else f"loss {self._loss:.4g}"
        return figure + beside(references_of(self._config))
