"""The environments of one process. Each starts its next episode as soon as one ends."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.game import Feedback
from atari_dqn.seeds import Purpose, episode_seed
from atari_dqn.spaces import Spaces
from atari_dqn.state import State


class Episode(NamedTuple):
    """A finished episode. The score is the raw sum of rewards over all lives."""

    env: int
    score: float
    length: int
    truncated: bool


class StepResult(NamedTuple):
    feedback: Feedback
    reached: np.ndarray
    current: np.ndarray  # differs from `reached` after a reset
    finished: Episode | None
    info: dict[str, Any]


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

    def observe(self) -> list[np.ndarray]:
        return [env.observation for env in self._envs.values()]

    def step(self, actions: np.ndarray, infos: bool) -> list[StepResult]:
        results = []
        for index, env in self._envs.items():
            feedback = env.step(actions[index])
            reached, finished, info = env.observation, None, env.game.info if infos else {}
            if feedback.terminated or feedback.truncated:
                finished = Episode(index, env.score, len(env.actions), feedback.truncated)
                self._start_episode(index)
            results.append(StepResult(feedback, reached, env.observation, finished, info))
        return results

    def save(self) -> list[State]:
        return [env.save() | {"started": self._started[index]} for index, env in self._envs.items()]

    def restore(self, states: list[State], play_again: bool) -> list[bool]:
        exact = []
        for index, env in self._envs.items():
            self._started[index] = states[index]["started"]
            exact.append(play_again and env.restore(states[index]))
            if not exact[-1]:
                self._start_episode(index)
        return exact

    def close(self) -> None:
        for env in self._envs.values():
            env.close()
