"""A policy in a user's own Gymnasium loop: the environment's observations in, its actions out."""

from __future__ import annotations

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from ale_py import Action

from atari_dqn.config.config import Config
from atari_dqn.envs import names
from atari_dqn.envs.atari.emulator import FRAMES_PER_STEP
from atari_dqn.envs.gym.actions import DiscreteActions, actions_for, find_mask
from atari_dqn.envs.gym.game import GymGame
from atari_dqn.envs.gym.observations import Misfit, reader_for
from atari_dqn.envs.shrinking import shrink
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.opencv import cv2
from atari_dqn.spaces import STACK_SIZE, with_mask

if TYPE_CHECKING:
    from atari_dqn.agents.networks import NetworkFactory
    from atari_dqn.agents.policy import Policy


class Player:
    """It remembers the last few frames, so call `reset` whenever the environment is reset.

    `observation` is what the policy saw at its last decision, as `q_values` and `activations` take it.
    """

    def __init__(self, policy: Policy, config: Config, env: gymnasium.Env) -> None:
        self.policy, self._env = policy, env
        self._reader = reader_for(
            env.observation_space, "auto" if config.observe == "ram" else config.observe
        )
        self._actions = actions_for(env.action_space)
        self.reset()

    def reset(self) -> None:
        self._frames: deque[np.ndarray] = deque(maxlen=STACK_SIZE)
        self.observation: np.ndarray | None = None

    def act(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        """The greedy action. `info` is needed where it holds an action mask."""
        return self._actions.native(self.policy.act(self._input(self._read(observation), observation, info)))

    def _read(self, observation: Any) -> np.ndarray:
        try:
            return self._reader(observation)
        except Misfit as misfit:
            raise InputError(f"The observation {misfit}. Give it as the environment returned it.") from None

    def _input(self, converted: np.ndarray, observation: Any = None, info: Any = None) -> np.ndarray:
        if self.policy.spaces.masked:
            assert isinstance(self._actions, DiscreteActions)
            if (mask := find_mask(self._env, observation, info or {})) is None:
                raise InputError("This policy needs the action mask. Call act(observation, info).")
            converted = with_mask(converted, self._actions.allowed(mask))
        if self.policy.spaces.frames:
            self._frames.extend([converted] * (1 if self._frames else STACK_SIZE))
            converted = cv2.merge(list(self._frames))
        self.observation = converted
        return converted


class ScreenKeeper:
    """Stands in for an environment's emulator and changes nothing, but keeps the screens before the last.

    The network has learned on the brightest of those, and ALE's environment returns only the last one.
    """

    def __init__(self, ale: Any) -> None:
        self._ale = ale
        self.previous: deque[np.ndarray] = deque(maxlen=0)

    def act(self, *arguments: Any) -> Any:
        self.previous.append(self._ale.getScreenRGB())
        return self._ale.act(*arguments)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)


class AtariPlayer(Player):
    """Does what `evaluate` does around the network."""

    def __init__(self, policy: Policy, config: Config, env: gymnasium.Env) -> None:
        super().__init__(policy, config, env)
        game: Any = env.unwrapped
        self._meanings = game.get_action_meanings()
        if self._reader.shape != policy.spaces.observation_shape:
            raise InputError(
                f"This policy is for {policy.spaces.describe()}. Check the environment's obs_type."
            )
        if not set(policy.spaces.action_names) <= set(self._meanings):
            raise InputError(
                "This policy uses all 18 actions. Make the environment with full_action_space=True."
            )
        self._unprocessed = env.observation_space == game.observation_space
        if self._unprocessed and not isinstance(game.ale, ScreenKeeper):
            game.ale = ScreenKeeper(game.ale)
        self._ale, self._color = game.ale, config.observe == "color"
        self._repeats, self._earlier = 1, config.frame_pool - 1
        if self._unprocessed:
            self._ale.previous = deque(maxlen=max(self._earlier, self._ale.previous.maxlen))
            skip = game._frameskip if isinstance(game._frameskip, int) else FRAMES_PER_STEP
            if config.frame_skip % skip:
                raise InputError(
                    f"This policy acts every {config.frame_skip} frames. Give the game frameskip=1."
                )
            self._repeats = config.frame_skip // skip
        self._serves = config.auto_serve and Action.FIRE in self._ale.getMinimalActionSet()

    def reset(self) -> None:
        super().reset()
        self._calls = 0
        self._lives: int | None = None

    def act(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        if self._calls % self._repeats == 0:
            name = self.policy.spaces.action_names[
                int(self.policy.act(self._input(self._convert(observation))))
            ]
            new_life, self._lives = self._lives is None or self._ale.lives() < self._lives, self._ale.lives()
            self._action = self._meanings.index("FIRE" if new_life and self._serves else name)
        self._calls += 1
        return self._action

    def _convert(self, observation: Any) -> np.ndarray:
        converted = self._read(observation)
        if not self.policy.spaces.frames:
            return converted / np.float32(255)
        if not (self._unprocessed and self._calls and self._earlier):
            return converted
        screens = [np.asarray(observation, np.uint8), *list(self._ale.previous)[-self._earlier :]]
        if not self._color:
            screens = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) if each.ndim == 3 else each for each in screens]
        return shrink(np.max(screens, axis=0))


class WrappedPlayer(Player):
    """For a policy that was trained under wrappers. It holds each action as long as it did then."""

    def __init__(self, policy: Policy, config: Config, env: gymnasium.Env) -> None:
        super().__init__(policy, config, env)
        self._ale, self._skip = env.unwrapped.ale, config.frame_skip  # type: ignore[attr-defined]
        actions = policy.spaces.action_names
        serves = config.auto_serve and Action.FIRE in self._ale.getMinimalActionSet() and "FIRE" in actions
        self._serve: Any = actions.index("FIRE") if serves else None

    def reset(self) -> None:
        super().reset()
        self._next_frame = 0
        self._lives: int | None = None

    def act(self, observation: Any, info: dict[str, Any] | None = None) -> Any:
        if (frame := self._ale.getEpisodeFrameNumber()) >= self._next_frame:
            self._action, self._next_frame = super().act(observation, info), frame + self._skip
            new_life, self._lives = self._lives is None or self._ale.lives() < self._lives, self._ale.lives()
            if new_life and self._serve is not None:
                self._action = self._actions.native(self._serve)
        return self._action


def load_player(
    path: str | Path,
    env: gymnasium.Env,
    which: str | int | None = None,
    *,
    network: NetworkFactory | None = None,
) -> Player:
    """The saved policy, ready to play in `env`, which you step yourself."""
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"`env` must be the environment itself, as gymnasium.make returns it, not {env!r}.")
    game = getattr(env.unwrapped, "_game", None) if hasattr(env.unwrapped, "ale") else None
    saved = SavedPolicy.find(path, which, game or (env.spec.id if env.spec else None))
    config = saved.config
    if "atari" in saved.identity.traits or (names.is_atari(config.env) and not saved.identity.custom_parts):
        if game != config.game:
            raise InputError(f"{saved.file} is a model for {config.game}. Give it that game's environment.")
        if not config.wrapped:
            return AtariPlayer(saved.load(network), config, env)
    saved.require_fit(GymGame(env, config).spaces)
    return (WrappedPlayer if config.wrapped else Player)(saved.load(network), config, env)
