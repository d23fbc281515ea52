"""The training loop: one tick, in a fixed order. Everything else watches from outside."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from atari_dqn.agents.agent import Agent, Update
from atari_dqn.config.groups import LearningSettings
from atari_dqn.config.values import crossings
from atari_dqn.state import State
from atari_dqn.training.experience import Experience
from atari_dqn.transitions import Batch


class Lesson(NamedTuple):
    """A tick's updates, ready to run. It is drawn a tick ahead, so that sampling hides behind learning."""

    rows: np.ndarray
    weights: np.ndarray
    learn: Callable[[], Update]


class Loop:
    def __init__(self, settings: LearningSettings, agent: Agent, experience: Experience) -> None:
        self._settings, self.agent, self.experience = settings, agent, experience
        self.step = 0
        self.update: Update | None = None  # the result of the last tick's learning
        self._lesson: Lesson | None = None
        self._learner = ThreadPoolExecutor(1, "learner")

    def tick(self) -> None:
        agent, experience, step = self.agent, self.experience, self.step
        next_step = step + experience.steps_per_tick
        lesson = self._lesson or self._draw(step)  # logged data can be learned from in the very first tick

        experience.choose_actions(agent, step)
        # TensorFlow releases Python's lock, so the learner and the emulator each get a core.
        # They share nothing until the join, so their timing cannot change a result.
        learning = self._learner.submit(lesson.learn) if lesson else None
        experience.play()
        self._lesson = self._draw(next_step)
        self.update = learning.result() if learning else None

        if lesson and self.update:
            experience.update_priorities(lesson.rows, self.update.td_errors)
        experience.store()
        for _ in range(self._due(step, self._settings.target_every)):
            agent.sync_target()
        self.step = next_step

    def _due(self, step: int, period: int) -> int:
        """How many periods end in the tick that starts at `step`. They count from the end of warm-up."""
        since_warmup = step - self.experience.learning_starts
        return crossings(since_warmup, since_warmup + self.experience.steps_per_tick, period)

    def _draw(self, step: int) -> Lesson | None:
        size = self._due(step, self._settings.update_every) * self._settings.batch_size
        return self._stage(self.experience.sample(size, step), step) if size else None

    def _stage(self, batch: Batch, step: int) -> Lesson:
        updates = len(batch.rows) // self._settings.batch_size
        return Lesson(batch.rows, batch.weights, self.agent.stage(batch, step, updates))

    def save(self) -> State:
        drawn = self._lesson and {"rows": self._lesson.rows, "weights": self._lesson.weights}
        return {"step": self.step, "drawn": drawn}

    def restore(self, state: State) -> None:
        """After the agent and the experience. If that lost its replay, the drawn batch went with it."""
        self.step, self._lesson = state["step"], None
        if state["drawn"] and self._due(self.step, self._settings.update_every):
            self._lesson = self._stage(self.experience.gather(**state["drawn"]), self.step)

    def close(self) -> None:
        self._learner.shutdown()
