"""How a Gymnasium observation reaches the network: as one 84x84 frame, or as a flat vector."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces as gym_spaces

from atari_dqn.envs.shrinking import shrink
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.opencv import cv2
from atari_dqn.spaces import COLOR_STACK_SHAPE, STACK_SHAPE, STACK_SIZE

SMALLEST_IMAGE = 24  # pixels a side; smaller grids are symbolic, and are flattened
MAX_FEATURES = 100_000


class Misfit(ValueError):
    """An observation is not what its space says. The message is how it differs."""


class ImageReader:
    """Of a stack it takes the newest frame, since the replay stores each frame once and stacks them."""

    board: tuple[int, ...] = ()

    def __init__(self, space: gym_spaces.Box, observe: str) -> None:
        color = observe == "color"
        self._space, self._color, self.observe = space, color, observe
        shape = space.shape
        first_is_small = shape[0] < SMALLEST_IMAGE
        self._stack_axis: int | None = None
        if len(shape) == 4:
            self._stack_axis = 0
        elif len(shape) == 3 and (observe == "stack" or shape[0 if first_is_small else 2] not in (1, 3)):
            self._stack_axis = 0 if first_is_small else 2
        frame = [size for axis, size in enumerate(shape) if axis != self._stack_axis]
        self._channels_first = len(frame) == 3 and frame[0] < SMALLEST_IMAGE
        channels = frame[0 if self._channels_first else 2] if len(frame) == 3 else 1
        highest = float(space.high.max())
        if channels not in (1, 3) or space.low.min() < 0 or highest > 255:
            raise _unsupported(space)
        if color and channels != 3:
            raise InputError(f"--observe color needs RGB images, unlike {space}. Leave it out.")
        self._scale = 255 if space.dtype != np.uint8 and highest <= 1 else 1
        self.shape = COLOR_STACK_SHAPE if color else STACK_SHAPE
        source = "the newest frame of a stack" if self._stack_axis is not None else "an image"
        self.description = (
            f"{source} of shape {shape}, {'in colour' if color else 'in grey'} at 84x84, in stacks of four"
        )
        if channels == 3 and not color:
            self.description += " (--observe color keeps the colours)"

    def __call__(self, observation: Any) -> np.ndarray:
        image = np.asarray(observation)
        if image.shape != self._space.shape and image.squeeze().shape != tuple(
            n for n in self._space.shape if n > 1
        ):
            raise Misfit(f"has the shape {image.shape}, not {self._space.shape}")
        image = image.reshape(self._space.shape)
        if self._stack_axis is not None:
            image = image.take(-1, self._stack_axis)
        if image.dtype != np.uint8 or self._scale > 1:
            image = self._as_bytes(image)
        image = np.ascontiguousarray(np.moveaxis(image, 0, 2) if self._channels_first else image)
        grey_it = image.shape[2:] == (3,) and not self._color
        return shrink(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if grey_it else image)

    def _as_bytes(self, image: np.ndarray) -> np.ndarray:
        low, high, top = image.min(), image.max(), 255 / self._scale
        fractions = self._scale == 1 and 0 < high <= 1 and (image % 1).any()
        if not 0 <= low <= high <= top or fractions:
            raise Misfit(f"runs from {low:g} to {high:g}, where pixels run from 0 to {top:g}")
        # Floats for a space of bytes are cut off, as NumPy's own conversion does.
        return (image if self._space.dtype == np.uint8 else np.rint(image * float(self._scale))).astype(
            np.uint8
        )

    def check_sequence(self, before: Any, after: Any) -> None:
        """Four channels may also be RGBA, or four separate maps, whose last one says little."""
        if (axis := self._stack_axis) is None:
            return
        if not np.array_equal(np.delete(before, 0, axis), np.delete(after, -1, axis)):
            raise Misfit("has channels that are neither RGB nor a stack of frames with the newest last")


def is_stack_of_three(pictures: Iterable[Any]) -> bool:
    """From one episode's first pictures. Three channels are colours, unless they move up with each step."""
    moves = 0
    for pair in pairwise(map(np.asarray, pictures)):
        shape = pair[0].shape
        if len(shape) != 3 or not _is_picture(shape) or 3 not in (shape[0], shape[2]):
            return False
        before, after = (each if len(each) == 3 else np.moveaxis(each, 2, 0) for each in pair)
        if not np.array_equal(before[1:], after[:-1]):
            return False
        moves += not np.array_equal(before, after)
        if moves == STACK_SIZE:
            break
    return moves > 0


class VectorReader:
    def __init__(self, space: gymnasium.Space) -> None:
        self._space = space
        try:
            size = gym_spaces.flatdim(space)
        except NotImplementedError, ValueError:
            raise InputError(
                f"The observations {space} cannot be made into numbers. Keep the parts that can, with "
                "gymnasium.wrappers.FilterObservation or the environment's own wrapper, such as MiniGrid's "
                "ImgObsWrapper, or convert them with gymnasium.wrappers.TransformObservation."
            ) from None
        if size > MAX_FEATURES:
            raise _unsupported(space)
        self.shape: tuple[int, ...] = (size,)
        grid = isinstance(space, gym_spaces.Box | gym_spaces.MultiBinary) and len(space.shape) in (2, 3)
        self.board: tuple[int, ...] = (space.shape or ()) if grid else ()
        self.description = f"a vector of {size:,} numbers"
        if pictures := [leaf.shape for leaf in _leaves(space) if _is_picture(leaf.shape or ())]:
            remedy = "--observe gray" if self.board else "a wrapper that returns the picture alone"
            self.description += (
                f", into which a picture of shape {pictures[0]} is flattened ({remedy} avoids that)"
            )
        elif self.board:
            self.description += f", flattened from the shape {self.board} (--architecture board keeps that)"

    def __call__(self, observation: Any) -> np.ndarray:
        _check(self._space, observation)
        return np.array(gym_spaces.flatten(self._space, observation), np.float32)

    def check_sequence(self, before: Any, after: Any) -> None:
        """Any vector may follow any other."""


def reader_for(space: gymnasium.Space, observe: str = "auto") -> ImageReader | VectorReader:
    shape = space.shape or ()
    table = len(shape) == 2 and space.dtype != np.uint8 and observe == "auto"  # it need not be a picture
    if isinstance(space, gym_spaces.Box) and _is_picture(shape) and not table and observe != "ram":
        return ImageReader(space, observe)
    if observe != "auto":
        raise InputError(f"--observe {observe} does not fit the observations {space}. Leave it out.")
    return VectorReader(space)


def _is_picture(shape: tuple[int, ...]) -> bool:
    return 2 <= len(shape) <= 4 and sorted(shape)[-2] >= SMALLEST_IMAGE


def _unsupported(space: gymnasium.Space) -> InputError:
    return InputError(
        f"The observations {space} are not supported. With gymnasium.wrappers.TransformObservation, make "
        f"them at most {MAX_FEATURES:,} numbers, or a grey or RGB image whose space runs from 0 to 1 or 255."
    )


def _leaves(space: gymnasium.Space) -> Iterator[gymnasium.Space]:
    if isinstance(space, gym_spaces.Dict | gym_spaces.Tuple):
        for inner in space.values() if isinstance(space, gym_spaces.Dict) else space:
            yield from _leaves(inner)
    else:
        yield space


def _check(space: Any, observation: Any) -> None:
    """Flattening would hide these: a number below its range lights the wrong input, for example."""
    if isinstance(space, gym_spaces.Dict | gym_spaces.Tuple):
        for key in space.keys() if isinstance(space, gym_spaces.Dict) else range(len(space)):
            try:
                part = observation[key]
            except LookupError, TypeError:
                raise Misfit(f"lacks its part {key!r}") from None
            _check(space[key], part)  # type: ignore[index]
    elif space.shape is not None and np.size(observation) != np.prod(space.shape):
        raise Misfit(f"has the shape {np.shape(observation)}, not {space.shape}")
    elif isinstance(space, gym_spaces.Discrete | gym_spaces.MultiDiscrete):
        counts = space.n if isinstance(space, gym_spaces.Discrete) else space.nvec
        if np.any((observation < space.start) | (observation >= space.start + counts)):
            raise Misfit(f"is {observation}, which is outside {space}")
