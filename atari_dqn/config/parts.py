"""The torsos that a setting can name, with what planning must know of them before TensorFlow loads."""

from typing import NamedTuple

MOST_THREADS = 8  # batches this small gain nothing from more


class Torso(NamedTuple):
    """Its layers are in `agents/torsos/<name>.py`."""

    frames: bool  # whether it reads stacks of frames or vectors
    spare_cores: int = 0  # left to the emulator, where learning is cheap enough for that to keep up
    most_threads: int = MOST_THREADS

    def threads(self, cores: int) -> int:
        return max(1, min(cores - self.spare_cores, self.most_threads))


TORSOS = {
    "light": Torso(frames=True, spare_cores=1),
    "pooled": Torso(frames=True, spare_cores=1),
    "nature": Torso(frames=True),
    "mlp": Torso(frames=False, most_threads=1),
}
