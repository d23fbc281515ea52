"""The shape of a problem: all that networks and replay need to know about an environment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

FRAME_SIZE = 84
STACK_SIZE = 4
STACK_SHAPE = (FRAME_SIZE, FRAME_SIZE, STACK_SIZE)


@dataclass(frozen=True)
class Spaces:
    """Observations are uint8 stacks of frames (84, 84, 4) or float32 vectors.

    A discrete action is an index into `action_names`; a continuous one lies between the bounds.
    """

    observation_shape: tuple[int, ...]
    action_names: tuple[str, ...] = ()
    action_low: tuple[float, ...] = ()
    action_high: tuple[float, ...] = ()

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Spaces":
        return cls(**{name: tuple(values) for name, values in document.items()})

    @property
    def frames(self) -> bool:
        return self.observation_shape == STACK_SHAPE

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

    def random_action(self, rng: np.random.Generator) -> np.ndarray:
        if self.discrete:
            return np.asarray(rng.integers(self.outputs), self.action_dtype)
        return np.asarray(rng.uniform(self.action_low, self.action_high), self.action_dtype)

    def fits(self, other: "Spaces") -> bool:
        """Whether a network made for one can run on the other."""
        return self.describe() == other.describe()

    def describe(self) -> str:
        kind = "discrete" if self.discrete else "continuous"
        return f"observations of shape {self.observation_shape} and {self.outputs} {kind} actions"
