"""OpenCV, with a remedy for servers on which it cannot load."""

from atari_dqn.plumbing.errors import RunError

try:
    import cv2
except ImportError as error:
    raise RunError(
        f"OpenCV cannot load ({error}). Install libGL (Debian: apt install libgl1 libglib2.0-0), or run: "
        "pip uninstall -y opencv-python && pip install --force-reinstall opencv-python-headless"
    ) from error

# On frames this small its thread pool only takes cores from the learner.
cv2.setNumThreads(1)

__all__ = ["cv2"]
