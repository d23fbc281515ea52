"""Observations from single frames, which are a quarter as much to hand from one process to another."""

from collections.abc import Sequence

import numpy as np

from atari_dqn.plumbing.opencv import cv2
from atari_dqn.spaces import FRAME_SIZE, Spaces


class Stacks:
    """The newest frames of each of several episodes. A vector counts as a stack of one."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        self._spaces, self.blank = spaces, np.zeros(spaces.frame_shape, spaces.observation_dtype)
        self._planes = [np.array([self.blank] * count) for _ in range(spaces.history)]

    def push(self, frames: np.ndarray) -> None:
        """One for each episode. The array must not be used again."""
        self._planes = [*self._planes[1:], frames]

    def set(self, row: int, recent: Sequence[np.ndarray]) -> None:
        """One episode's frames, oldest first. Its first frame alone fills the whole stack."""
        for age, plane in enumerate(self._planes):
            plane[row] = recent[age % len(recent)]

    def observations(self, rows: list[int] | slice = slice(None)) -> np.ndarray:
        spaces, planes = self._spaces, [plane[rows] for plane in self._planes]
        if not spaces.frames:
            return planes[0].copy()
        # As one tall image, which OpenCV interleaves many times faster than NumPy.
        tall = cv2.merge([plane.reshape(-1, FRAME_SIZE, spaces.channels) for plane in planes])
        return tall.reshape(-1, *spaces.observation_shape)
