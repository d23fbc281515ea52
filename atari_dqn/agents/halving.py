"""The light network's first step, halving each frame, in two forms that give the same numbers.

As Keras layers it lets a saved model take whole 84x84 frames. For learning, OpenCV does it on bytes
instead, ten times faster, and TensorFlow then moves a quarter of the data.
"""

from typing import Any

import keras
import numpy as np

from atari_dqn.opencv import cv2
from atari_dqn.spaces import FRAME_SIZE, STACK_SIZE

HALF = FRAME_SIZE // 2
HALVED = "halved"


def halving_layers(frames: Any) -> Any:
    means = keras.layers.Resizing(HALF, HALF, name="mean_of_four")(frames)
    return keras.layers.Identity(name=HALVED)(keras.ops.floor(means + 0.5))


def halve(frames: np.ndarray) -> np.ndarray:
    one_tall_image = frames.reshape(-1, FRAME_SIZE, STACK_SIZE)
    halved = cv2.resize(one_tall_image, (HALF, HALF * len(frames)), interpolation=cv2.INTER_AREA)
    return halved.reshape(-1, HALF, HALF, STACK_SIZE)


def after_halving(network: keras.Model) -> keras.Model | None:
    """The rest of a network that halves its input. The two share their weights."""
    if HALVED not in [layer.name for layer in network.layers]:
        return None
    return keras.Model(network.get_layer(HALVED).output, network.output)
