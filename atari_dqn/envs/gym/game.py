"""Any Gymnasium environment, as frames or a flat vector in and an index or a flat vector out."""

import math
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.game import Feedback, Shot
from atari_dqn.envs.gym.actions import DiscreteActions, actions_for, find_mask
from atari_dqn.envs.gym.observations import Misfit, reader_for
from atari_dqn.envs.gym.registry import CANNOT_RENDER
from atari_dqn.plumbing.errors import InputError, RunError, blame_environment
from atari_dqn.spaces import Spaces, with_mask

STEPS_IF_ENDLESS = 10_000
REMEDIES = {
    "step": "must return (observation, reward, terminated, truncated, info). In place of the old `done`, "
    "give `terminated` when the task ends and `truncated` at a time limit.",
    "reset": "must be reset(self, *, seed=None, options=None), call super().reset(seed=seed), and return "
    "(observation, info), where info may be {}.",
}
# What Python says when one of Gymnasium's wrappers meets the old interface.
OLD_INTERFACE = ("values to unpack (expected 5", "unexpected keyword argument 'seed'", "argument 'options'")


class GymGame:
    atari: Any = None
    serve_action: int | None = None
    _raw: Any  # the last observation, as the environment gave it

    def __init__(self, env: gymnasium.Env, settings: EnvSettings) -> None:
        self.env, self.name = env, settings.env or type(env.unwrapped).__name__
        for space in ("observation_space", "action_space"):
            if not isinstance(getattr(env, space, None), gymnasium.Space):
                raise InputError(
                    f"{self.name} has no {space}. Set it to a gymnasium.spaces space in __init__."
                )
        self._reader, self._actions = (
            reader_for(env.observation_space, settings.observe),
            actions_for(env.action_space),
        )
        self.can_mask = isinstance(self._actions, DiscreteActions)
        shape, self._masked = self._reader.shape, settings.action_masks
        if self._masked:
            if not self.can_mask:
                raise InputError("--action-masks needs discrete actions. Leave it out.")
            shape = with_mask(
                np.zeros(shape, np.uint8), np.zeros(len(self._actions.fields["action_names"]))
            ).shape
        self.spaces = Spaces(shape, **self._actions.fields, masked=self._masked, board=self._reader.board)
        self.description = self._reader.description + (", and the action mask" if self._masked else "")
        self.own_limit = _time_limit(env)
        self.max_steps = (env.spec and env.spec.max_episode_steps) or STEPS_IF_ENDLESS
        self.steps_per_second: float = env.metadata.get("render_fps") or 30
        self.pictures_per_second = self.steps_per_second

    def reset(self, seed: int) -> None:
        result = self._call("reset", lambda: self.env.reset(seed=seed))
        if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict | None)):
            raise InputError(f"{self.name}.reset {REMEDIES['reset']}")
        self._first_step = True
        self._take_in("reset", result[0], result[1], ended=False)

    def step(self, action: np.ndarray) -> Feedback:
        result = self._call("step", lambda: self.env.step(self._actions.native(action)))
        if not (isinstance(result, tuple | list) and len(result) == 5):
            raise InputError(f"{self.name}.step {REMEDIES['step']}")
        observation, *facts, info = result
        try:
            reward, terminated, truncated = (float(np.asarray(fact).item() or 0) for fact in facts)
        except TypeError, ValueError:
            raise InputError(
                f"{self.name}.step must give one number each for reward, terminated and truncated: {facts}."
            ) from None
        if facts[0] is None or not math.isfinite(reward):
            raise RunError(f"{self.name}.step returned the reward {facts[0]}. Rewards must be finite.")
        self._take_in("step", observation, info, ended=bool(terminated or truncated))
        return Feedback(reward, bool(terminated), bool(truncated), False)

    def _call(self, method: str, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Exception as error:
            if method in REMEDIES and any(sign in str(error) for sign in OLD_INTERFACE):
                place = traceback.extract_tb(error.__traceback__)[-1].filename
                if "gymnasium" in place or place == __file__:
                    raise InputError(f"{self.name}.{method} {REMEDIES[method]}") from error
            blame_environment(error, f"{self.name}.{method}")
            raise

    def _take_in(self, method: str, observation: Any, info: Any, ended: bool) -> None:
        try:
            converted = self._reader(observation)
            if method == "step" and self._first_step:
                self._reader.check_sequence(self._raw, observation)
                self._first_step = False
            # An environment may write its next picture into the same array.
            self._raw = np.copy(observation) if self.spaces.frames and self._first_step else observation
            self.info = info or {}
            if self._masked:
                converted = with_mask(converted, self._mask(ended))
        except Misfit as misfit:
            raise InputError(
                f"What {self.name}.{method} returned {misfit}. Make the observations and their space agree."
            ) from None
        if not np.isfinite(converted).all():
            raise RunError(f"{self.name}.{method} returned an observation that is not finite.")
        self._observation = converted

    def picture(self) -> np.ndarray:
        """The observation as the environment gave it."""
        return np.array(self._raw)

    def offered_mask(self) -> Any:
        return self._call("action_masks", lambda: find_mask(self.env, self._raw, self.info))

    def _mask(self, ended: bool) -> np.ndarray:
        assert isinstance(self._actions, DiscreteActions)
        mask = self.offered_mask()
        allowed = np.zeros(self.spaces.outputs, bool) if mask is None else self._actions.allowed(mask)
        if not allowed.any() and not ended:
            raise InputError(
                f"{self.name} gave {'no action mask' if mask is None else 'a mask that allows no action'} in "
                "an episode that goes on. Give one after every reset and step, or use --no-action-masks."
            )
        return allowed | (not allowed.any())

    def outside_space(self) -> bool:
        """Whether the observation passes the bounds of its Box, which the network does not mind."""
        space = self.env.observation_space
        if not isinstance(space, gymnasium.spaces.Box) or self.spaces.frames:
            return False
        values = np.reshape(self._raw, space.shape)
        return not np.allclose(values, np.clip(values, space.low, space.high))

    def observe(self) -> np.ndarray:
        return self._observation

    def fingerprint(self) -> bytes:
        return self._observation.tobytes()

    def render(self) -> np.ndarray:
        if self.env.render_mode != "rgb_array" or "rgb_array" not in self.env.metadata["render_modes"]:
            raise InputError(CANNOT_RENDER)
        try:
            picture = np.asarray(self._call("render", self.env.render))
        except gymnasium.error.DependencyNotInstalled as error:
            raise InputError(f"Rendering needs a package: {error}") from error
        if picture.ndim not in (2, 3):
            raise InputError(f"{self.name}.render must return an RGB array of shape (height, width, 3).")
        if picture.dtype.kind in "fb" and picture.max() <= 1:
            picture = np.rint(picture * 255.0)
        picture = np.atleast_3d(picture.astype(np.uint8))
        return np.ascontiguousarray(picture[..., :3] if picture.shape[2] > 1 else picture.repeat(3, axis=2))

    def shots(self) -> list[Shot]:
        return [Shot(self.render())]

    def close(self) -> None:
        with suppress(Exception):  # its simulator may have gone already
            self.env.close()


def _time_limit(env: Any) -> int | None:
    """The fewest steps after which a wrapper, or an emulator at the bottom, truncates an episode."""
    if isinstance(env, gymnasium.Wrapper):
        inner = _time_limit(env.env)
        if inner and isinstance(env, gymnasium.wrappers.AtariPreprocessing):
            inner = math.ceil(inner / env.frame_skip)
        own = env._max_episode_steps if isinstance(env, gymnasium.wrappers.TimeLimit) else None
        return min(filter(None, (inner, own)), default=None)
    if hasattr(env, "ale") and (frames := env.ale.getInt("max_num_frames_per_episode")):
        return math.ceil(frames / np.min(env._frameskip))
    return None
