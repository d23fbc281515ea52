"""The shape of a problem: all that networks and replay need to know about an environment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

FRAME_SIZE = 84
STACK_SIZE = 4
BATCH = 10  # episodes that are scored at once
STACK_SHAPE = (FRAME_SIZE, FRAME_SIZE, STACK_SIZE)
COLOR_STACK_SHAPE = (FRAME_SIZE, FRAME_SIZE, 3 * STACK_SIZE)  # the red, green and blue of each frame in turn
FORBIDDEN = -1e9  # the Q-value of a masked action; not infinite, so that a weight of 0 cancels it


@dataclass(frozen=True)
class Spaces:
    """Observations are uint8 stacks of frames (84, 84, 4), or 12 deep in colour, or float32 vectors.

    A discrete action is an index into `action_names`; a continuous one lies between the bounds. With an
    action mask, a vector ends with its flags, and each frame has them in further rows below the picture.
    """

    observation_shape: tuple[int, ...]
    action_names: tuple[str, ...] = ()
    action_low: tuple[float, ...] = ()
    action_high: tuple[float, ...] = ()
    masked: bool = False  # a flag is 1 for an allowed action and 0 for a forbidden one
    board: tuple[int, ...] = ()  # the shape of the grid that the vector starts with, if it is one
    unseen: tuple[int, ...] = ()  # actions that a policy's logged data never showed

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Spaces:
        fields: Any = {name: each if name == "masked" else tuple(each) for name, each in document.items()}
        return cls(**fields)

    @property
    def frames(self) -> bool:
        return len(self.observation_shape) == 3

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of what a Keras model takes: frames without the rows of their mask."""
        return (FRAME_SIZE, *self.observation_shape[1:]) if self.frames else self.observation_shape

    def inputs(self, observations: Any) -> Any:
        return observations[..., :FRAME_SIZE, :, :] if self.frames and self.masked else observations

    @property
    def channels(self) -> int:
        """Of one frame."""
        return self.observation_shape[2] // STACK_SIZE

    @property
    def history(self) -> int:
        """How many frames make an observation. A vector counts as one."""
        return STACK_SIZE if self.frames else 1

    @property
    def frame_shape(self) -> tuple[int, ...]:
        if not self.frames:
            return self.observation_shape
        return self.observation_shape[:2] + ((self.channels,) if self.channels > 1 else ())

    @property
    def discrete(self) -> bool:
        return bool(self.action_names)

    @property
    def outputs(self) -> int:
        """The width of a policy network's output: Q-values, or the action itself."""
        return len(self.action_names or self.action_low)

    @property
    def observation_dtype(self) -> str:
        return "uint8" if self.frames else "float32"

    @property
    def action_dtype(self) -> str:
        return "int32" if self.discrete else "float32"

    @property
    def action_shape(self) -> tuple[int, ...]:
        return () if self.discrete else (self.outputs,)

    def random_action(self, rng: np.random.Generator, observation: Any = None) -> np.ndarray:
        if self.masked:
            flags = observation[FRAME_SIZE:, :, -1] if self.frames else observation[-self.outputs :]
            return np.asarray(rng.choice(np.flatnonzero(flags)), self.action_dtype)
        if self.discrete:
            return np.asarray(rng.integers(self.outputs), self.action_dtype)
        return np.asarray(rng.uniform(self.action_low, self.action_high), self.action_dtype)

    def fits(self, other: Spaces) -> bool:
        """Whether a network made for one can run on the other."""
        return self.describe() == other.describe()

    def describe(self) -> str:
        kind = "discrete" if self.discrete else "continuous"
        masks = " with masks" if self.masked else ""
        return f"observations of shape {self.observation_shape} and {self.outputs} {kind} actions{masks}"


def with_mask(observation: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """One vector or frame, with the flags where `Spaces` says."""
    if observation.ndim == 1:
        return np.concatenate([observation, allowed], dtype=np.float32)
    rows = np.zeros((-(-len(allowed) // FRAME_SIZE), *observation.shape[1:]), np.uint8)
    rows.reshape(len(rows) * FRAME_SIZE, -1)[: len(allowed)] = allowed[:, None]
    return np.concatenate([observation, rows])
