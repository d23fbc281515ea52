"""Many environments at once. Where they run never changes what they return."""

import logging
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.atari import snapshots
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.processes.spreading import count_workers
from atari_dqn.envs.processes.worker import Worker, ask_all
from atari_dqn.envs.stacks import Stacks
from atari_dqn.envs.vector import EnvironmentVector, Episode
from atari_dqn.plumbing.state import State
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Steps

log = logging.getLogger("atari_dqn")


class Environments:
    """`config.envs` copies of a game or environment, which reset themselves.

    `observations` holds what each one shows now, and `finished` the episodes that the last step ended.
    """

    def __init__(self, config: EnvSettings, env_factory: EnvFactory | None = None) -> None:
        self._config, self.workers = config, count_workers(config, env_factory)
        shares = np.array_split(range(config.envs), self.workers or 1)
        vectors = [partial(EnvironmentVector, config, env_factory, share.tolist()) for share in shares]
        self._workers = [Worker(vector) for vector in vectors] if self.workers else []
        self._local = None if self.workers else vectors[0]()
        self.finished: list[Episode] = []
        self.infos: Sequence[dict[str, Any]] = ()  # of the last step
        self.keeps_infos = config.workers in (0, "auto")  # a user's own may not pickle

    @cached_property
    def spaces(self) -> Spaces:
        """Workers are first waited for here, so that other work can go on while they start."""
        return self._of_each("spaces")[0]

    @cached_property
    def _stacks(self) -> Stacks:
        stacks = Stacks(self.spaces, self._config.envs)
        for index, recent in enumerate(self._of_each("recent_frames")):
            stacks.set(index, recent)
        return stacks

    @cached_property
    def observations(self) -> np.ndarray:
        return self._stacks.observations()

    def _call(self, method: str, *arguments: Any) -> list[Any]:
        """Calls a method of every vector."""
        if self._local:
            return [getattr(self._local, method)(*arguments)]
        ask_all(self._workers, method, *arguments)
        return [worker.answer() for worker in self._workers]

    def _of_each(self, method: str, *arguments: Any) -> list[Any]:
        """One result per environment."""
        return list(chain(*self._call(method, *arguments)))

    def step(self, actions: np.ndarray) -> Steps:
        """Takes one action in each environment, and returns the steps as `ReplayBuffer.add` takes them."""
        actions, before = np.array(actions, self.spaces.action_dtype), self.observations
        feedback, frames, finished, infos = zip(*self._call("step", actions, self.keeps_infos), strict=True)
        rewards, terminated, truncated, life_lost = map(np.array, zip(*chain(*feedback), strict=True))
        self._stacks.push(np.concatenate(frames))
        reached = self._stacks.observations()
        steps = Steps(before, actions, rewards, reached, terminated, truncated, life_lost)
        self.finished, self.infos = [], tuple(chain(*infos))
        for episode, first_frame in chain(*finished):
            self.finished.append(episode)
            self._stacks.set(episode.env, [first_frame])
        self.observations = self._stacks.observations() if self.finished else reached
        return steps

    def workers_cpu_seconds(self) -> float:
        return sum(self._call("cpu_seconds")) if self.workers else 0.0

    def save(self) -> State:
        episodes = self._of_each("save")
        return {"episodes": episodes, "signature": snapshots.signature(episodes, self._config)}

    def restore(self, state: State, play_again: bool = True) -> list[int]:
        """Brings the open episodes back. Returns the environments that had to start a new one instead."""
        episodes, signed = state["episodes"], state.get("signature")
        trusted = bool(signed) and signed == snapshots.signature(episodes, self._config)
        if play_again and not trusted and any("snapshot" in episode for episode in episodes):
            log.warning(
                "The open episodes are played again from their start, which is exact but slow, because their "
                "snapshots are from another user, machine or emulator. On a machine that forgets its home "
                "folder, set %s to the same secret text at every launch.",
                snapshots.KEY_VARIABLE,
            )
        exact = self._of_each("restore", episodes, play_again, trusted)
        for stale in "_stacks", "observations":
            vars(self).pop(stale, None)
        return [index for index, same in enumerate(exact) if not same]

    def close(self) -> None:
        for vector in [self._local] if self._local else self._workers:
            vector.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
