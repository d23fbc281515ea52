"""Many environments at once. Where they run never changes what they return."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.vector import EnvironmentVector, Episode
from atari_dqn.envs.worker import Worker
from atari_dqn.spaces import Spaces
from atari_dqn.state import State
from atari_dqn.transitions import Steps


class Environments:
    """`config.envs` copies of a game or environment, which reset themselves.

    `observations` holds what each one shows now, and `finished` the episodes that the last step ended.
    """

    def __init__(self, config: EnvSettings, env_factory: EnvFactory | None = None) -> None:
        shares = np.array_split(range(config.envs), min(config.workers, config.envs) or 1)
        vectors = [partial(EnvironmentVector, config, env_factory, share.tolist()) for share in shares]
        self._workers = [Worker(vector) for vector in vectors] if config.workers else []
        self._local = None if config.workers else vectors[0]()
        self.spaces: Spaces = self._call("spaces")[0]
        self.observations = np.stack(self._call("observe"))
        self.finished: list[Episode] = []
        self.infos: Sequence[dict[str, Any]] = ()  # of the last step
        self.keeps_infos = not config.workers  # from a worker they cost time, and may not pickle

    def _call(self, method: str, *arguments: Any) -> list[Any]:
        """Calls a method of every vector, and returns one result per environment."""
        if self._local:
            return getattr(self._local, method)(*arguments)
        for worker in self._workers:
            worker.ask(method, *arguments)
        return [result for worker in self._workers for result in worker.answer()]

    def step(self, actions: np.ndarray) -> Steps:
        """Takes one action in each environment, and returns the steps as `ReplayBuffer.add` takes them."""
        actions = np.array(actions, self.spaces.action_dtype)
        feedback, reached, current, finished, self.infos = zip(
            *self._call("step", actions, self.keeps_infos), strict=True
        )
        rewards, terminated, truncated, life_lost = map(np.array, zip(*feedback, strict=True))
        steps = Steps(
            self.observations, actions, rewards, np.stack(reached), terminated, truncated, life_lost
        )
        self.finished = [episode for episode in finished if episode]
        self.observations = np.stack(current) if self.finished else steps.next_observations
        return steps

    def save(self) -> State:
        return {"episodes": self._call("save")}

    def restore(self, state: State, play_again: bool = True) -> list[int]:
        """Plays the open episodes again. Returns the environments that had to start a new one instead."""
        exact = self._call("restore", state["episodes"], play_again)
        self.observations = np.stack(self._call("observe"))
        return [index for index, same in enumerate(exact) if not same]

    def close(self) -> None:
        for vector in [self._local] if self._local else self._workers:
            vector.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
