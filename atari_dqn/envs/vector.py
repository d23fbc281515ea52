"""The environments of one process. Each starts its next episode as soon as one ends."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.plumbing.state import State
from atari_dqn.seeds import Purpose, episode_seed
from atari_dqn.spaces import Spaces


class Episode(NamedTuple):
    """A finished episode. The score is the raw sum of rewards over all lives."""

    env: int
    score: float
    length: int
    truncated: bool


class Stepped(NamedTuple):
    """One step of each environment, in few objects, since each costs time on its way from a worker."""

    feedback: list[tuple[Any, ...]]
    frames: np.ndarray  # that the steps led to
    finished: list[tuple[Episode, np.ndarray]]  # each with the first frame of the next one
    infos: list[dict[str, Any]]


class EnvironmentVector:
    def __init__(self, settings: EnvSettings, factory: EnvFactory | None, indices: Sequence[int]) -> None:
        self._settings = settings
        self._envs = {index: Environment(settings, factory) for index in indices}
        self._started = dict.fromkeys(indices, 0)
        for index in indices:
            self._start_episode(index)

    def _start_episode(self, index: int) -> None:
        episode = self._started[index] * self._settings.envs + index
        self._envs[index].start(episode_seed(self._settings.seed, Purpose.TRAINING, episode))
        self._started[index] += 1

    def spaces(self) -> list[Spaces]:
        return [env.game.spaces for env in self._envs.values()]

    def recent_frames(self) -> list[list[np.ndarray]]:
        return [env.recent for env in self._envs.values()]

    def step(self, actions: np.ndarray, with_infos: bool) -> Stepped:
        """If it fails, `save` gives the episodes as they were before it."""
        started = dict(self._started)
        records = [(env, env.seed, env.actions, len(env.actions), env.digest) for env in self._envs.values()]
        try:
            return self._step(actions, with_infos)
        except Exception:
            self._started = started
            for env, seed, taken, steps, digest in records:
                env.seed, env.actions, env.digest = seed, taken[:steps], digest
            raise

    def _step(self, actions: np.ndarray, with_infos: bool) -> Stepped:
        envs, finished = self._envs, []
        # Each kind of work in a row, because the emulator drives other code out of the processor's caches.
        feedbacks = [env.advance(actions[index]) for index, env in envs.items()]
        frames = np.array([env.look() for env in envs.values()])
        infos = [env.game.info if with_infos else {} for env in envs.values()]
        for (index, env), feedback in zip(envs.items(), feedbacks, strict=True):
            if feedback.terminated or feedback.truncated:
                episode = Episode(index, env.score, len(env.actions), feedback.truncated)
                self._start_episode(index)
                finished.append((episode, env.recent[-1]))
        return Stepped([*map(tuple, feedbacks)], frames, finished, infos)

    def cpu_seconds(self) -> float:
        return time.process_time()

    def save(self) -> list[State]:
        return [env.save() | {"started": self._started[index]} for index, env in self._envs.items()]

    def restore(self, states: list[State], play_again: bool, trusted: bool) -> list[bool]:
        exact = []
        for index, env in self._envs.items():
            self._started[index] = states[index]["started"]
            exact.append(play_again and env.restore(states[index], trusted))
            if not exact[-1]:
                self._start_episode(index)
        return exact

    def close(self) -> None:
        for env in self._envs.values():
            env.close()
