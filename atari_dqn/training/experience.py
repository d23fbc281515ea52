"""Where the loop's transitions come from: live play here, or logged data in `offline`."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.envs.environments import Environments
from atari_dqn.envs.vector import Episode
from atari_dqn.replay.buffer import ReplayBuffer
from atari_dqn.spaces import Spaces
from atari_dqn.state import State
from atari_dqn.transitions import Batch

if TYPE_CHECKING:
    from atari_dqn.agents.agent import Agent

log = logging.getLogger("atari_dqn")


class Experience(ABC):
    """A source that never grows needs only the abstract methods."""

    spaces: Spaces
    steps_per_tick: int
    learning_starts: int  # the step at which the warm-up ends
    finished: Sequence[Episode] = ()  # the episodes that the last tick ended
    replay: ReplayBuffer | None = None  # saved in segments, beside the rest of the state

    @abstractmethod
    def sample(self, size: int, step: int) -> Batch: ...

    @abstractmethod
    def gather(self, rows: np.ndarray, weights: np.ndarray) -> Batch: ...

    @abstractmethod
    def save(self) -> State: ...

    @abstractmethod
    def restore(self, state: State, replay_state: State | None, step: int) -> bool:
        """Says whether the run goes on exactly."""

    def choose_actions(self, agent: Agent, step: int) -> None: ...

    def play(self) -> None: ...

    def update_priorities(self, rows: np.ndarray, td_errors: np.ndarray) -> None: ...

    def store(self) -> None: ...


class LivePlay(Experience):
    replay: ReplayBuffer

    def __init__(self, config: Config, envs: Environments) -> None:
        self._config, self.envs = config, envs
        self.spaces, self.steps_per_tick = envs.spaces, config.envs
        self.replay = ReplayBuffer(config, envs.spaces)
        # The first batch is drawn a tick ahead, and needs n ticks in the replay.
        self._warmup = self.learning_starts = max(config.warmup_steps, (config.n_step + 1) * config.envs)

    def choose_actions(self, agent: Agent, step: int) -> None:
        self._actions = agent.act(self.envs.observations, step)

    def play(self) -> None:
        self._steps = self.envs.step(self._actions)
        self.finished = self.envs.finished

    def sample(self, size: int, step: int) -> Batch:
        return self.replay.sample(size, step)

    def gather(self, rows: np.ndarray, weights: np.ndarray) -> Batch:
        return self.replay.gather(rows, weights)

    def update_priorities(self, rows: np.ndarray, td_errors: np.ndarray) -> None:
        self.replay.update_priorities(rows, td_errors)

    def store(self) -> None:
        self.replay.add(self._steps)

    def save(self) -> State:
        return {"envs": self.envs.save(), "learning_starts": self.learning_starts}

    def restore(self, state: State, replay_state: State | None, step: int) -> bool:
        if not step:
            return True
        if replay_state is None:
            # A replay cannot begin in mid-episode: its first stacks would be wrong.
            self.envs.restore(state["envs"], play_again=False)
            self.learning_starts = step + self._warmup
            log.warning(
                "Resuming without the replay, so not exactly: the current policy refills it for %s steps.",
                f"{self._warmup:,}",
            )
            return False
        self.replay.restore(replay_state)
        self.learning_starts = state["learning_starts"]
        cut = self.envs.restore(state["envs"], self._config.restore_envs)
        self.replay.cut(cut)
        if cut:
            cause = "went another way when played again" if self._config.restore_envs else "were not restored"
            log.warning("This resume is not exact: %d open episodes %s, so new ones start.", len(cut), cause)
        return not cut
