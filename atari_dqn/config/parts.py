"""The torsos and heads that a setting can name, with what planning must know before TensorFlow loads."""

from typing import NamedTuple

from atari_dqn.spaces import Spaces

MOST_THREADS = 8  # batches this small gain nothing from more


class Torso(NamedTuple):
    """Its layers are in `agents/torsos/<name>.py`."""

    frames: bool  # whether it reads stacks of frames or vectors
    board: bool = False  # whether the vector must be a grid
    spare_cores: int = 0  # left to the emulator, where learning is cheap enough for that to keep up
    most_threads: int = MOST_THREADS
    features: int = 0  # that it gives at width 1, if that is a fixed number
    small: bool = False  # whether a second thread would only cost time when it plays

    def fits(self, spaces: Spaces) -> bool:
        return self.frames == spaces.frames and (bool(spaces.board) or not self.board)

    def threads(self, cores: int) -> int:
        return max(1, min(cores - self.spare_cores, self.most_threads))


TORSOS = {
    "light": Torso(frames=True, spare_cores=1, features=1568, small=True),
    "pooled": Torso(frames=True, spare_cores=1, features=608, small=True),
    "deep": Torso(frames=True, features=608, small=True),
    "nature": Torso(frames=True, features=3136),
    "impala": Torso(frames=True, features=3872),
    "mlp": Torso(frames=False, most_threads=1),
    "board": Torso(frames=False, board=True, spare_cores=1),
}

# Each is the class of that name in `agents/heads/<name>.py`, with the setting for its outputs per action.
HEADS = {
    "scalar": "",
    "quantile": "quantiles",
    "categorical": "atoms",
    "hl_gauss": "atoms",
    "implicit": "quantiles",
}
