"""How the agent's index or flat vector becomes a Gymnasium action, and which actions are allowed."""

import itertools
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces as gym_spaces

from atari_dqn.envs.gym.observations import Misfit
from atari_dqn.plumbing.errors import InputError

MOST_COMBINATIONS = 1_000
MASK_KEY = "action_mask"


class DiscreteActions:
    """Several choices at once count as one choice among all their combinations."""

    def __init__(self, space: Any) -> None:
        self._space = space
        if isinstance(space, gym_spaces.Discrete):
            self._counts, starts = [int(space.n)], [int(space.start)]
        elif isinstance(space, gym_spaces.MultiBinary):
            self._counts, starts = [2] * math.prod(space.shape), [0] * math.prod(space.shape)
        else:
            self._counts, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        if len(self._counts) > 1 and math.prod(self._counts) > MOST_COMBINATIONS:
            raise InputError(
                f"The actions {space} have more than {MOST_COMBINATIONS:,} combinations, which is the limit. "
                "Choose the useful ones with gymnasium.wrappers.TransformAction."
            )
        choices = (range(start, start + count) for start, count in zip(starts, self._counts, strict=True))
        self._combinations = list(itertools.product(*choices))
        self.fields: dict[str, Any] = {
            "action_names": tuple(",".join(map(str, c)) for c in self._combinations)
        }

    def native(self, action: Any) -> Any:
        combination = self._combinations[action]
        if isinstance(self._space, gym_spaces.Discrete):
            return combination[0]
        return np.array(combination, self._space.dtype).reshape(self._space.shape)

    def allowed(self, mask: Any) -> np.ndarray:
        """One flag per combination, from those or from the flags of each choice in turn."""
        flags = (
            np.concatenate([np.ravel(part) for part in mask]) != 0
            if isinstance(mask, tuple)
            else np.ravel(mask) != 0
        )
        if len(self._counts) > 1 and len(flags) == sum(self._counts):
            parts = np.split(flags, np.cumsum(self._counts)[:-1])
            return np.array([all(each) for each in itertools.product(*parts)])
        if len(flags) != len(self._combinations):
            raise Misfit(f"has an action mask of {len(flags)} flags for {len(self._combinations)} actions")
        return flags


class ContinuousActions:
    def __init__(self, space: gym_spaces.Box) -> None:
        if not space.is_bounded() or (space.low == space.high).any():
            raise InputError(
                f"The actions {space} need a finite range. Set one with gymnasium.wrappers.TransformAction."
            )
        self._space = space
        low, high = (tuple(bound.ravel().tolist()) for bound in (space.low, space.high))
        self.fields: dict[str, Any] = {"action_low": low, "action_high": high}

    def native(self, action: np.ndarray) -> np.ndarray:
        space = self._space
        return np.clip(action.reshape(space.shape).astype(space.dtype), space.low, space.high)


def actions_for(space: gymnasium.Space) -> DiscreteActions | ContinuousActions:
    if isinstance(space, gym_spaces.Discrete | gym_spaces.MultiDiscrete | gym_spaces.MultiBinary):
        return DiscreteActions(space)
    if isinstance(space, gym_spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return ContinuousActions(space)
    raise InputError(
        f"The actions {space} are not supported. "
        "Map a Discrete or a bounded Box onto them with gymnasium.wrappers.TransformAction."
    )


def find_mask(env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> Any:
    """Wherever the usual libraries put it; None if there is none."""
    for holder in (info, observation):
        if isinstance(holder, dict) and MASK_KEY in holder:
            return holder[MASK_KEY]
    if not env.has_wrapper_attr("action_masks"):
        return None
    masks = env.get_wrapper_attr("action_masks")
    return masks() if callable(masks) else masks
