"""A window that shows a game."""

import subprocess
import sys
import time

import numpy as np

from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.opencv import cv2
from atari_dqn.plumbing.stderr import silenced

HEIGHT = 420  # pixels at least
ESCAPE = 27


def enlarge(screen: np.ndarray) -> np.ndarray:
    factor = max(1, round(HEIGHT / len(screen)))
    return cv2.resize(screen, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)


def require_display() -> None:
    """Tried in another process, because without a display OpenCV aborts the one that asks."""
    trial = [sys.executable, "-I", "-c", "import cv2; cv2.namedWindow('trial')"]
    if subprocess.run(trial, capture_output=True).returncode:
        raise InputError(
            "Cannot open a window: there is no display, or OpenCV is the headless build. "
            "Leave out --window; `evaluate --video FILE.mp4` needs neither."
        )


class Window:
    """Q, Escape or the close button closes it."""

    TITLE = "atari-dqn"

    def __init__(self) -> None:
        with silenced():  # Qt looks for fonts that the wheel does not ship
            cv2.namedWindow(self.TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        self.open = True
        self._shown_at = 0.0

    def show(self, screen: np.ndarray, per_second: float | None = None) -> None:
        """With `per_second`, waits so that the pictures come at that pace."""
        wait = self._shown_at + 1 / per_second - time.monotonic() if per_second else 0
        key = cv2.waitKey(max(1, round(1000 * wait)))
        if key in (ord("q"), ESCAPE) or (self._shown_at and not self._visible()):
            self.close()
            return
        self._shown_at = time.monotonic()
        cv2.imshow(self.TITLE, cv2.cvtColor(enlarge(screen), cv2.COLOR_RGB2BGR))

    def _visible(self) -> bool:
        return cv2.getWindowProperty(self.TITLE, cv2.WND_PROP_VISIBLE) != 0

    def close(self) -> None:
        if self.open:
            cv2.destroyAllWindows()
            cv2.waitKey(1)
        self.open = False
