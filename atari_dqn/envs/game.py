"""What the rest of the package asks of an Atari game or a Gymnasium environment."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from atari_dqn.spaces import Spaces


class Feedback(NamedTuple):
    reward: float
    terminated: bool
    truncated: bool
    life_lost: bool


class Shot(NamedTuple):
    picture: np.ndarray  # in RGB
    sound: np.ndarray | None = None  # bytes of the wave that goes with it


class Game(Protocol):
    """Stepping and observing are apart, so that an episode can be played again without its pictures."""

    spaces: Spaces
    description: str
    """Of what the network sees."""
    max_steps: int
    own_limit: int | None
    """The steps after which it truncates an episode by itself."""
    steps_per_second: float
    pictures_per_second: float
    serve_action: int | None
    """The action that puts the ball into play, in games that wait for one."""

    @property
    def atari(self) -> Game | None:
        """Itself, or the one under its wrappers."""

    @property
    def info(self) -> dict[str, Any]:
        """What the last step said besides."""

    def reset(self, seed: int) -> None: ...

    def step(self, action: np.ndarray) -> Feedback: ...

    def observe(self) -> np.ndarray:
        """One 84x84 frame, or a vector."""

    def fingerprint(self) -> bytes:
        """Enough of the current state to notice that a repeated episode went another way."""

    def render(self) -> np.ndarray:
        """The screen in RGB."""

    def shots(self) -> list[Shot]:
        """Every screen of the last step, if the game was made for rendering."""

    def close(self) -> None: ...
