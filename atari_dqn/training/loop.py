"""The training loop: one tick, in a fixed order. Everything else watches from outside."""

from concurrent.futures import ThreadPoolExecutor

from atari_dqn.agents.agent import Agent, Update
from atari_dqn.config.groups import LearningSettings
from atari_dqn.config.values import crossings
from atari_dqn.state import State
from atari_dqn.training.experience import Experience
from atari_dqn.transitions import Batch


class Loop:
    def __init__(self, settings: LearningSettings, agent: Agent, experience: Experience) -> None:
        self._settings, self.agent, self.experience = settings, agent, experience
        self.step = 0
        self.update: Update | None = None  # the result of the last tick's learning
        self._batch: Batch | None = None  # drawn one tick ahead, so that sampling hides behind the update
        self._learner = ThreadPoolExecutor(1, "learner")

    def tick(self) -> None:
        agent, experience, step, batch = self.agent, self.experience, self.step, self._batch
        next_step = step + experience.steps_per_tick

        experience.choose_actions(agent, step)
        # TensorFlow releases Python's lock, so the learner and the emulator each get a core.
        # They share nothing until the join, so their timing cannot change a result.
        learning = batch and self._learner.submit(agent.learn, batch, step, self._updates_due(step))
        experience.play()
        size = self._updates_due(next_step) * self._settings.batch_size
        self._batch = experience.sample(size, next_step) if size else None
        self.update = learning.result() if learning else None

        if batch and self.update:
            experience.update_priorities(batch.rows, self.update.td_errors)
        experience.store()
        for _ in range(self._due(step, self._settings.target_every)):
            agent.sync_target()
        self.step = next_step

    def _updates_due(self, step: int) -> int:
        return self._due(step, self._settings.update_every)

    def _due(self, step: int, period: int) -> int:
        """How many periods end in the tick that starts at `step`. They count from the end of warm-up."""
        since_warmup = step - self.experience.learning_starts
        return crossings(since_warmup, since_warmup + self.experience.steps_per_tick, period)

    def save(self) -> State:
        drawn = self._batch and {"rows": self._batch.rows, "weights": self._batch.weights}
        return {"step": self.step, "drawn": drawn}

    def restore(self, state: State) -> None:
        """After the experience has been restored. If that lost its replay, the drawn batch went with it."""
        self.step = state["step"]
        still_stored = state["drawn"] and self._updates_due(self.step)
        self._batch = self.experience.gather(**state["drawn"]) if still_stored else None

    def close(self) -> None:
        self._learner.shutdown()
