"""Two 3x3 convolutions on a small grid at its own size, for board games and grid worlds."""

import math
from typing import Any

from keras import layers

from atari_dqn.agents.builder import Builder


def build(observations: Any, builder: Builder) -> Any:
    board = builder.spaces.board
    x = builder.normalized(observations)[:, : math.prod(board)]  # an action mask may follow it
    x = builder.layer("board", layers.Reshape, (*board, 1)[:3])(x)
    if len(board) == 3 and board[0] < min(board[1:]):  # the channels come first
        x = builder.layer("channels_last", layers.Permute, (2, 3, 1))(x)
    x = builder.convolution("conv1", filters=16, size=3, stride=1, padding="same")(x)
    return builder.convolution("conv2", filters=16, size=3, stride=1, padding="same")(x)
