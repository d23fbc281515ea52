"""Video files: H.264 in .mp4, VP8 in .webm, both with any sound, or a GIF."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from atari_dqn.envs.game import Shot
from atari_dqn.evaluation.film import Film
from atari_dqn.plumbing.errors import InputError, RunError
from atari_dqn.plumbing.state import PARTIAL

DEFAULT_SECONDS = {".mp4": 180, ".webm": 180, ".gif": 15}
LONGEST_SECONDS = {".mp4": 1800, ".webm": 1800, ".gif": 60}  # a GIF is built in memory
CODECS = {
    ".mp4": ("libx264", {"crf": "18", "preset": "veryfast"}, "aac"),
    ".webm": ("libvpx", {"crf": "8", "b": "4M", "deadline": "realtime"}, "libopus"),
}
SOUND_RATE = 48_000  # samples a second
HIGH_PASS = [1, -1], [1, -0.995]  # the console's silence is not zero, which would click


class Video:
    """Refuses a bad path when it is made, before any time is spent on playing."""

    def __init__(self, path: str | Path, seconds: float | None = None) -> None:
        self._path = Path(path).expanduser()
        self._kind = self._path.suffix.lower()
        if self._kind not in DEFAULT_SECONDS:
            raise InputError(f"A video must end in .mp4, .webm or .gif, unlike {path}.")
        if not self._path.parent.is_dir() or self._path.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        self._seconds = DEFAULT_SECONDS[self._kind] if seconds is None else seconds
        if not 1 <= self._seconds <= LONGEST_SECONDS[self._kind]:
            raise InputError(f"--video-seconds must be from 1 to {LONGEST_SECONDS[self._kind]} for {path}.")

    def write(self, shots: Iterable[Shot], per_second: float) -> Film:
        """Takes no more of them than the video's length needs."""
        shots = islice(shots, max(1, round(self._seconds * per_second)))
        first = next(shots)
        partial = self._path.absolute().with_suffix(PARTIAL + self._kind)
        try:
            partial.touch()
            (_write_gif if self._kind == ".gif" else _encode)(partial, first, shots, per_second)
            partial.replace(self._path)
        except OSError as error:
            raise RunError(
                f"Cannot write {self._path}: {error.strerror}. Make room, or choose another place."
            ) from error
        finally:
            partial.unlink(missing_ok=True)
        return Film(self._path.absolute())


def _encode(path: Path, first: Shot, rest: Iterator[Shot], per_second: float) -> None:
    import av
    from scipy.signal import lfilter

    video_codec, options, audio_codec = CODECS[path.suffix]
    height, width = (size + size % 2 for size in first.picture.shape[:2])  # players need even sizes
    # With its index in front, an .mp4 plays while it loads.
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as file:
        video: Any = file.add_stream(video_codec, Fraction(per_second).limit_denominator(1001), options)
        video.width, video.height, video.pix_fmt = width, height, "yuv420p"
        audio: Any = first.sound is not None and file.add_stream(audio_codec, SOUND_RATE, layout="mono")
        memory = np.zeros(1)
        for shot in chain([first], rest):
            file.mux(video.encode(av.VideoFrame.from_ndarray(shot.picture, format="rgb24")))
            if shot.sound is not None:
                wave, memory = lfilter(*HIGH_PASS, shot.sound / 256, zi=memory)
                frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
                frame.sample_rate = round(len(wave) * per_second)
                file.mux(audio.encode(frame))
        for stream in file.streams:
            file.mux(stream.encode(None))  # type: ignore[attr-defined]


def _write_gif(path: Path, first: Shot, rest: Iterator[Shot], per_second: float) -> None:
    from PIL import Image

    # Browsers show at most 50 a second. An odd stride keeps the sprites that are drawn on every other frame.
    stride = 1 if per_second <= 50 else 3
    images = (Image.fromarray(shot.picture) for shot in islice(rest, stride - 1, None, stride))
    milliseconds = round(1000 * stride / per_second, -1)
    Image.fromarray(first.picture).save(
        path, save_all=True, append_images=images, duration=milliseconds, loop=0
    )
