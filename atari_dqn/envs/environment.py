"""One game's current episode: its frame stack, its score, and the record that can play it again."""

import struct
import zlib
from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs import names
from atari_dqn.envs.atari import AtariGame
from atari_dqn.envs.game import Feedback, Game
from atari_dqn.envs.gym import GymGame
from atari_dqn.envs.isolated import IsolatedGame
from atari_dqn.envs.registry import make_registered
from atari_dqn.errors import InputError
from atari_dqn.opencv import cv2
from atari_dqn.spaces import STACK_SIZE
from atari_dqn.state import State

EnvFactory = Callable[..., gymnasium.Env]
"""Called with `env_args`, and also with `render_mode="rgb_array"` for a video or a window."""
INSTANCE = (
    "env_factory must be a function that makes a new environment at each call, because a run needs several. "
    "Give the class itself, or write env_factory=lambda **arguments: MyEnv(**arguments)."
)


def make_game(settings: EnvSettings, factory: EnvFactory | None = None, rendering: bool = False) -> Game:
    if isinstance(factory, gymnasium.Env):
        raise InputError(INSTANCE)
    if settings.isolate:
        there = settings.model_copy(update={"isolate": False})
        return IsolatedGame(partial(make_game, there, factory, rendering), settings.env)
    if factory:
        env = factory(**settings.env_args | ({"render_mode": "rgb_array"} if rendering else {}))
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"env_factory must return a gymnasium.Env, not {type(env).__name__}.")
        return GymGame(env, settings)
    spelled = names.canonical(settings.model_dump(include={"env", "sticky", "observe"}, exclude_unset=True))
    if names.is_atari(spelled.get("env", "")):
        return AtariGame(settings.model_copy(update=spelled), rendering)
    if not settings.env:
        raise InputError('No environment is named. Give one, such as env="pong".')
    limit = {"max_episode_steps": settings.max_episode_steps} if settings.max_episode_steps else {}
    return GymGame(make_registered(settings.env, settings.env_args | limit, rendering), settings)


class Environment:
    def __init__(self, settings: EnvSettings, factory: EnvFactory | None, rendering: bool = False) -> None:
        self.game = make_game(settings, factory, rendering)
        cap = settings.max_episode_steps or self.game.max_steps
        self.max_steps = min(cap, self.game.own_limit or cap)

    def start(self, seed: int) -> None:
        self.game.reset(seed)
        self.seed, self.score = seed, 0.0
        self.actions: list[np.ndarray] = []
        self.digest = zlib.crc32(self.game.fingerprint())
        self._recent = [self.game.observe()] * STACK_SIZE
        self._observe()

    def step(self, action: np.ndarray) -> Feedback:
        feedback = self._advance(action)
        self._observe()
        return feedback

    def _advance(self, action: np.ndarray) -> Feedback:
        feedback = self.game.step(action)
        self.actions.append(action)
        self.score += feedback.reward
        self.digest = zlib.crc32(struct.pack("<d", feedback.reward) + self.game.fingerprint(), self.digest)
        out_of_time = feedback.truncated or len(self.actions) >= self.max_steps
        return feedback._replace(truncated=out_of_time and not feedback.terminated)

    def _observe(self) -> None:
        if self.actions:
            self._recent = [*self._recent[1:], self.game.observe()]
        self.observation = cv2.merge(self._recent) if self.game.spaces.frames else self._recent[-1]

    def save(self) -> State:
        actions = np.array(self.actions, self.game.spaces.action_dtype)
        return {"seed": self.seed, "actions": actions, "digest": self.digest}

    def restore(self, state: State) -> bool:
        """Plays the saved episode again, and says whether it went the same way."""
        self.start(state["seed"])
        for steps_left, action in zip(range(len(state["actions"]), 0, -1), state["actions"], strict=True):
            feedback = self.step(action) if steps_left <= STACK_SIZE else self._advance(action)
            if feedback.terminated or feedback.truncated:
                return False
        return self.digest == state["digest"]

    def close(self) -> None:
        self.game.close()
