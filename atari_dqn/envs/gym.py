"""Any Gymnasium environment, as frames or a flat vector in and an index or a flat vector out."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces as gym_spaces

from atari_dqn.envs import names
from atari_dqn.envs.game import Feedback, shrink
from atari_dqn.errors import InputError, RunError, suggest
from atari_dqn.imports import import_users_module
from atari_dqn.opencv import cv2
from atari_dqn.spaces import STACK_SHAPE, Spaces

STEPS_IF_ENDLESS = 10_000
SMALLEST_IMAGE = 24  # pixels a side; smaller grids are symbolic, and are flattened
MAX_FEATURES = 100_000
CANNOT_RENDER = "This environment does not render 'rgb_array', so it has no video or window."


def make_registered(name: str, arguments: dict[str, Any], rendering: bool) -> gymnasium.Env:
    module, _, wanted = name.strip().rpartition(":")
    if module:
        import_users_module(module)
    known = list(gymnasium.registry)
    env_id = next((env_id for env_id in known if env_id.lower() == wanted.lower()), wanted)
    if rendering:
        arguments = arguments | {"render_mode": "rgb_array"}
    try:
        return gymnasium.make(env_id, **arguments)
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"{name} needs a package: {error} (in a clone: scripts/setup control)") from error
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        raise InputError(
            f"Unknown game or environment '{name}'.{suggest(wanted, names.games() + known)} "
            "Your own environment is written module:Id-v0."
        ) from error
    except (gymnasium.error.Error, TypeError, ValueError, LookupError, AssertionError, ImportError) as error:
        if rendering and "render_mode" in str(error):
            raise InputError(CANNOT_RENDER) from error
        raise InputError(f"Cannot make '{name}': {error}. Check its id and --env-args.") from error


class GymGame:
    serve_action: int | None = None

    def __init__(self, env: gymnasium.Env) -> None:
        self._env = env
        self.spaces = describe_spaces(env.observation_space, env.action_space)
        self.max_steps = (env.spec and env.spec.max_episode_steps) or STEPS_IF_ENDLESS
        self.steps_per_second: float = env.metadata.get("render_fps") or 30

    def reset(self, seed: int) -> None:
        self._observation = self._convert(self._env.reset(seed=seed)[0])

    def step(self, action: np.ndarray) -> Feedback:
        space: Any = self._env.action_space
        if self.spaces.discrete:
            native = int(space.start + action)
        else:
            native = np.clip(action.reshape(space.shape).astype(space.dtype), space.low, space.high)
        observation, reward, terminated, truncated, _ = self._env.step(native)
        if not np.isfinite(float(reward)):
            raise RunError(f"The environment returned the reward {reward}. Rewards must be finite.")
        self._observation = self._convert(observation)
        return Feedback(float(reward), bool(terminated), bool(truncated), False)

    def _convert(self, observation: Any) -> np.ndarray:
        converted = convert_observation(self._env.observation_space, observation)
        if not np.isfinite(converted).all():
            raise RunError("The environment returned an observation that is not finite.")
        return converted

    def observe(self) -> np.ndarray:
        return self._observation

    def fingerprint(self) -> bytes:
        return self._observation.tobytes()

    def render(self) -> np.ndarray:
        if self._env.render_mode != "rgb_array" or "rgb_array" not in self._env.metadata["render_modes"]:
            raise InputError(CANNOT_RENDER)
        try:
            return np.asarray(self._env.render(), np.uint8)
        except gymnasium.error.DependencyNotInstalled as error:
            raise InputError(f"Rendering needs a package: {error}") from error

    def close(self) -> None:
        self._env.close()


def convert_observation(space: gymnasium.Space, observation: Any) -> np.ndarray:
    if not _is_image(space):
        return np.array(gym_spaces.flatten(space, observation), np.float32)
    image = np.ascontiguousarray(observation, np.uint8)
    return shrink(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.shape[2:] == (3,) else image)


def describe_spaces(observations: gymnasium.Space, actions: gymnasium.Space) -> Spaces:
    shape = _observation_shape(observations)
    if isinstance(actions, gym_spaces.Discrete):
        return Spaces(shape, action_names=tuple(str(actions.start + i) for i in range(actions.n)))
    if isinstance(actions, gym_spaces.Box) and np.issubdtype(actions.dtype, np.floating):
        if not actions.is_bounded() or (actions.low == actions.high).any():
            raise InputError(
                f"The actions {actions} need a finite range. Set one with gymnasium.wrappers.TransformAction."
            )
        low, high = (tuple(bound.ravel().tolist()) for bound in (actions.low, actions.high))
        return Spaces(shape, action_low=low, action_high=high)
    raise InputError(
        f"The actions {actions} are not supported. "
        "Map a Discrete or a bounded Box onto them with gymnasium.wrappers.TransformAction."
    )


def _observation_shape(space: gymnasium.Space) -> tuple[int, ...]:
    if _is_image(space):
        return STACK_SHAPE
    shape = space.shape or ()
    looks_like_image = len(shape) > 2 and sorted(shape)[-2] >= SMALLEST_IMAGE
    if looks_like_image or not space.is_np_flattenable or gym_spaces.flatdim(space) > MAX_FEATURES:
        raise InputError(
            f"The observations {space} are not supported. With gymnasium.wrappers.TransformObservation, make "
            f"them at most {MAX_FEATURES:,} numbers, or one uint8 image of shape (H, W) or (H, W, 3)."
        )
    return (gym_spaces.flatdim(space),)


def _is_image(space: gymnasium.Space) -> bool:
    return (
        isinstance(space, gym_spaces.Box)
        and space.dtype == np.uint8
        and len(space.shape) >= 2
        and min(space.shape[:2]) >= SMALLEST_IMAGE
        and space.shape[2:] in ((), (1,), (3,))
    )
