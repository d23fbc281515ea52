"""One game's current episode: its frame stack, its score, and the record that can play it again."""

import struct
import zlib
from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs import names
from atari_dqn.envs.atari.emulator import AtariGame
from atari_dqn.envs.atari.wrapped import WrappedGame, Wrapping, atari_env
from atari_dqn.envs.game import Feedback, Game
from atari_dqn.envs.gym.game import GymGame
from atari_dqn.envs.gym.registry import OLD_GYM, make_registered
from atari_dqn.envs.processes.isolated import IsolatedGame
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.opencv import cv2
from atari_dqn.plumbing.state import State
from atari_dqn.spaces import STACK_SIZE

EnvFactory = Callable[..., gymnasium.Env]
"""Called with `env_args`, and also with `render_mode="rgb_array"` for a video or a window."""
SNAPSHOT_EVERY = 32  # steps
INSTANCE = (
    "env_factory must be a function that makes a new environment at each call, because a run needs several. "
    "Give the class itself, or write env_factory=lambda **arguments: MyEnv(**arguments)."
)


def make_game(settings: EnvSettings, factory: EnvFactory | None = None, rendering: bool = False) -> Game:
    if settings.isolate:
        there = settings.model_copy(update={"isolate": False})
        return IsolatedGame(partial(make_game, there, factory, rendering), settings.env)
    wrapping, factory = (factory, factory.factory) if isinstance(factory, Wrapping) else (None, factory)
    if isinstance(factory, gymnasium.Env):
        raise InputError(INSTANCE)
    spelled = names.canonical(settings.model_dump(include={"env", "sticky", "observe"}, exclude_unset=True))
    renders = rendering and not settings.wrapped  # the emulator under wrappers gives its own pictures
    if factory:
        env = factory(**settings.env_args | ({"render_mode": "rgb_array"} if renders else {}))
        if not isinstance(env, gymnasium.Env):
            old = any(kind.__module__.startswith("gym.") for kind in type(env).__mro__)
            cause = f" It is made with the old `gym`. {OLD_GYM}" * old
            raise InputError(f"env_factory must return a gymnasium.Env, not {type(env).__name__}.{cause}")
    elif names.is_atari(spelled.get("env", "")):
        needs = names.needs(spelled["env"]) if "frame_pool" not in settings.model_fields_set else {}
        settings = settings.model_copy(update=spelled | needs)
        if not wrapping and settings.wrapped:
            raise InputError("--wrapped names the game under a `wrapper`, and none is given. Leave it out.")
        if not wrapping:
            return AtariGame(settings, rendering)
        env = atari_env(settings)
    elif settings.env:
        limit = {"max_episode_steps": settings.max_episode_steps} if settings.max_episode_steps else {}
        env = make_registered(settings.env, settings.env_args | limit, renders)
    else:
        raise InputError('No environment is named. Give one, such as env="pong".')
    env = wrapping(env, settings.own) if wrapping else env
    return WrappedGame(env, settings, rendering) if settings.wrapped else GymGame(env, settings)


class Environment:
    """`recent` holds the frames of its observation, oldest first, or its one vector."""

    def __init__(self, settings: EnvSettings, factory: EnvFactory | None, rendering: bool = False) -> None:
        self.game = make_game(settings, factory, rendering)
        self._atari = self.game if isinstance(self.game, AtariGame) else None
        cap = settings.max_episode_steps or self.game.max_steps
        self.max_steps = min(cap, self.game.own_limit or cap)

    def start(self, seed: int) -> None:
        self.game.reset(seed)
        self.seed, self.reward_sum = seed, 0.0
        self.actions: list[np.ndarray] = []
        self.digest = zlib.crc32(self.game.fingerprint())
        self.recent = [self.game.observe()] * self.game.spaces.history
        self._snapshots: list[State] = []

    @property
    def score(self) -> float:
        """Under wrappers, an Atari game's own points. Otherwise the sum of the rewards."""
        return self.game.score if isinstance(self.game, WrappedGame) else self.reward_sum

    @property
    def observation(self) -> np.ndarray:
        return cv2.merge(self.recent) if len(self.recent) > 1 else self.recent[0]

    def step(self, action: np.ndarray) -> Feedback:
        feedback = self.advance(action)
        self.look()
        return feedback

    def look(self) -> np.ndarray:
        """The second half of a step. Returns the new frame."""
        self.recent = [*self.recent[1:], self.game.observe()]
        return self.recent[-1]

    def advance(self, action: np.ndarray) -> Feedback:
        reward, terminated, truncated, life_lost = self.game.step(action)
        self.actions.append(action)
        self.reward_sum += reward
        self.digest = zlib.crc32(struct.pack("<d", reward) + self.game.fingerprint(), self.digest)
        steps = len(self.actions)
        if self._atari and not steps % SNAPSHOT_EVERY and (snapshot := self._atari.snapshot()):
            so_far = {"steps": steps, "score": self.reward_sum, "digest": self.digest}
            self._snapshots = [*self._snapshots[-1:], snapshot | so_far]
        return Feedback(
            reward, terminated, (truncated or steps >= self.max_steps) and not terminated, life_lost
        )

    def save(self) -> State:
        actions = np.array(self.actions, self.game.spaces.action_dtype)
        state = {"seed": self.seed, "actions": actions, "digest": self.digest}
        if len(self._snapshots) < 2:
            return state
        # The older one, so that the steps since then bring back the screen, and show whether it was whole.
        return state | {"snapshot": self._snapshots[0] | {"leads_to": self._whole_state()}}

    def _whole_state(self) -> int:
        assert self._atari
        return zlib.crc32(self._atari.emulator_state() + self.observation.tobytes())

    def restore(self, state: State, trusted: bool = False) -> bool:
        """Plays the saved episode again, from its snapshot if `trusted`. Says if it went the same way."""
        if trusted and self._atari and (snapshot := state.get("snapshot")):
            self.start(state["seed"])
            self._atari.jump_to(snapshot)
            self.actions = list(state["actions"][: snapshot["steps"]])
            self.reward_sum, self.digest, self._snapshots = snapshot["score"], snapshot["digest"], [snapshot]
            if self._play_on(state) and self._whole_state() == snapshot["leads_to"]:
                return True
        self.start(state["seed"])
        return self._play_on(state)

    def _play_on(self, state: State) -> bool:
        actions = state["actions"][len(self.actions) :]
        for steps_left, action in zip(range(len(actions), 0, -1), actions, strict=True):
            feedback = self.step(action) if steps_left <= STACK_SIZE else self.advance(action)
            if feedback.terminated or feedback.truncated:
                return False
        return self.digest == state["digest"]

    def close(self) -> None:
        self.game.close()
