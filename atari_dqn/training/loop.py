"""What every tick shares: a clock in steps, and updates that run beside the rest of the tick."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.learner import Update
from atari_dqn.config.groups import LearningSettings
from atari_dqn.config.values import crossings
from atari_dqn.envs.vector import Episode
from atari_dqn.plumbing.state import State
from atari_dqn.replay.buffer import ReplayBuffer
from atari_dqn.transitions import Batch


class StagedBatch(NamedTuple):
    """A tick's updates, ready to run. It is drawn a tick ahead, so that sampling hides behind learning."""

    rows: np.ndarray
    weights: np.ndarray
    learn: Callable[[], Update]


class Loop(ABC):
    """Logs, evaluations, callbacks and saves watch it from outside, between ticks."""

    finished: Sequence[Episode] = ()  # the episodes that the last tick ended
    infos: Sequence[dict[str, Any]] = ()  # what each environment said of its step
    replay: ReplayBuffer | None = None  # saved in segments, beside the rest of the state

    def __init__(self, settings: LearningSettings, agent: Agent, steps_per_tick: int, warmup: int) -> None:
        self._settings, self.agent, self.steps_per_tick = settings, agent, steps_per_tick
        self.step, self.learning_starts = 0, warmup
        self.update: Update | None = None  # the result of the last tick's learning
        self._staged: StagedBatch | None = None
        self._learner_thread = ThreadPoolExecutor(1, "learner")

    @abstractmethod
    def tick(self) -> None: ...

    @abstractmethod
    def restore(self, state: State, replay_state: State | None, current: bool = True) -> bool:
        """After the agent's. Says whether the run goes on exactly, which needs the `current` replay."""

    def agent_at(self, step: int) -> Agent:
        """One that the weights of this step fit: the present one, or a new one where the network grows."""
        return self.agent

    def workers_cpu_seconds(self) -> float:
        return 0.0

    def _start_learning(self, batch: StagedBatch | None) -> Future[Update] | None:
        """TensorFlow releases Python's lock, so the learner gets a core while this thread goes on."""
        return self._learner_thread.submit(batch.learn) if batch else None

    def _due(self, step: int, period: int) -> int:
        """How many periods end in the tick that starts at `step`. They count from the end of warm-up."""
        since_warmup = step - self.learning_starts
        return crossings(since_warmup, since_warmup + self.steps_per_tick, period)

    def _draw(self, sample: Callable[[int, int], Batch], step: int) -> StagedBatch | None:
        """The batch for the tick that starts at `step`, if an update is due in it."""
        size = self._due(step, self._settings.update_every) * self._settings.batch_size
        return self._stage(sample(size, step), step) if size else None

    def _stage(self, batch: Batch, step: int) -> StagedBatch:
        updates = len(batch.rows) // self._settings.batch_size
        return StagedBatch(batch.rows, batch.weights, self.agent.stage(batch, step, updates))

    def _end_tick(self) -> None:
        for _ in range(self._due(self.step, self._settings.target_every)):
            self.agent.sync_target()
        self.step += self.steps_per_tick

    def save(self) -> State:
        drawn = self._staged and {"rows": self._staged.rows, "weights": self._staged.weights}
        return {"step": self.step, "drawn": drawn}

    def _restore_batch(self, state: State, gather: Callable[..., Batch]) -> None:
        self._staged = self._stage(gather(**state["drawn"]), self.step) if state["drawn"] else None

    def close(self) -> None:
        self._learner_thread.shutdown()
