"""From a screen of any size to an 84x84 frame."""

import numpy as np

from atari_dqn.plumbing.opencv import cv2
from atari_dqn.spaces import FRAME_SIZE

HEIGHT, WIDTH = 210, 160  # of most Atari games
BANDS = 42  # five rows of such a screen make two rows of its frame, whatever the other rows hold


def shrink(screen: np.ndarray, rows: int = FRAME_SIZE) -> np.ndarray:
    return cv2.resize(screen, (FRAME_SIZE, rows), interpolation=cv2.INTER_AREA)


class Shrinker:
    """Gives what `shrink` gives, but works only on the bands that differ from the last screen's."""

    def __init__(self) -> None:
        self._bands = np.zeros((BANDS, HEIGHT * WIDTH // BANDS // 8), np.uint64)  # compared eight at a time
        self._frame = np.zeros((BANDS, FRAME_SIZE**2 // BANDS), np.uint8)

    def __call__(self, screen: np.ndarray) -> np.ndarray:
        """The screen must not be changed afterwards."""
        if screen.shape != (HEIGHT, WIDTH):
            return shrink(screen)
        bands = screen.reshape(BANDS, -1).view(np.uint64)
        (changed,) = (bands != self._bands).any(axis=1).nonzero()
        self._bands, self._frame = bands, self._frame.copy()
        if len(changed):
            strip = bands.take(changed, axis=0).view(np.uint8).reshape(-1, WIDTH)
            self._frame[changed] = shrink(strip, len(changed) * FRAME_SIZE // BANDS).reshape(len(changed), -1)
        return self._frame.reshape(FRAME_SIZE, FRAME_SIZE)
