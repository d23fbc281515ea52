"""Where pictures go: a video file, or a window."""

import subprocess
import sys
import time
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np

from atari_dqn.errors import InputError, RunError
from atari_dqn.opencv import cv2
from atari_dqn.state import PARTIAL
from atari_dqn.stderr import silenced

HEIGHT = 420  # pixels at least
DEFAULT_SECONDS = {".webm": 180, ".gif": 15}
LONGEST_SECONDS = {".webm": 1800, ".gif": 60}  # a GIF is built in memory
ESCAPE = 27


def enlarge(screen: np.ndarray) -> np.ndarray:
    factor = max(1, round(HEIGHT / len(screen)))
    return cv2.resize(screen, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)


class Video:
    """Refuses a bad path when it is made, before any time is spent on playing."""

    def __init__(self, path: str | Path, seconds: float | None = None) -> None:
        self._path = Path(path).expanduser()
        self._kind = self._path.suffix.lower()
        if self._kind not in DEFAULT_SECONDS:
            raise InputError(f"A video must end in .webm or .gif, unlike {path}.")
        if not self._path.parent.is_dir() or self._path.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        self._seconds = DEFAULT_SECONDS[self._kind] if seconds is None else seconds
        if not 1 <= self._seconds <= LONGEST_SECONDS[self._kind]:
            raise InputError(f"--video-seconds must be from 1 to {LONGEST_SECONDS[self._kind]} for {path}.")

    def write(self, pictures: Iterable[np.ndarray], per_second: float) -> None:
        """Takes RGB pictures, and no more of them than the video's length needs."""
        pictures = islice(pictures, max(1, round(self._seconds * per_second)))
        first = next(pictures)
        partial = self._path.absolute().with_suffix(PARTIAL + self._kind)
        try:
            partial.touch()
            (_write_gif if self._kind == ".gif" else _write_webm)(partial, first, pictures, per_second)
            partial.replace(self._path)
        except OSError as error:
            raise RunError(
                f"Cannot write {self._path}: {error.strerror}. Make room, or choose another place."
            ) from error
        finally:
            partial.unlink(missing_ok=True)


def _write_webm(path: Path, first: np.ndarray, rest: Iterable[np.ndarray], per_second: float) -> None:
    with silenced():  # FFmpeg complains about the tag, and then writes the right one
        size, codec = (first.shape[1], first.shape[0]), cv2.VideoWriter.fourcc(*"VP80")
        writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, per_second, size)
    written = 0
    try:
        for picture in chain([first], rest):
            writer.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
            written += 1
    finally:
        writer.release()
    with silenced():  # OpenCV reports no failure to write, so the file is read again
        reader = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
        readable = sum(1 for _ in iter(reader.grab, False))
    if readable < written:
        raise OSError(0, f"only {readable} of its {written} pictures reached the disk")


def _write_gif(path: Path, first: np.ndarray, rest: Iterable[np.ndarray], per_second: float) -> None:
    from PIL import Image

    # Browsers show at most 50 a second. An odd stride keeps the sprites that are drawn on every other frame.
    stride = 1 if per_second <= 50 else 3
    images = map(Image.fromarray, islice(rest, stride - 1, None, stride))
    milliseconds = round(1000 * stride / per_second, -1)
    Image.fromarray(first).save(path, save_all=True, append_images=images, duration=milliseconds, loop=0)


def require_display() -> None:
    """Tried in another process, because without a display OpenCV aborts the one that asks."""
    trial = [sys.executable, "-I", "-c", "import cv2; cv2.namedWindow('trial')"]
    if subprocess.run(trial, capture_output=True).returncode:
        raise InputError(
            "Cannot open a window: there is no display, or OpenCV is the headless build. "
            "Leave out --window; `evaluate --video FILE.webm` needs neither."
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
