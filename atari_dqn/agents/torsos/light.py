"""Two small convolutions on frames of half the size. On a CPU, moving pixels costs more than arithmetic."""

from typing import Any

import keras
import numpy as np
from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.views import View
from atari_dqn.opencv import cv2
from atari_dqn.spaces import FRAME_SIZE, STACK_SIZE

HALF = FRAME_SIZE // 2
STILL_GAIN = 0.2  # how much is left of what stands still


def build(observations: Any, builder: Builder) -> Any:
    means = layers.Resizing(HALF, HALF, name="mean_of_four")(observations)
    halved = layers.Identity(name="halved")(keras.ops.floor(means + 0.5))
    x = builder.normalized(_favour_motion(halved))
    x = builder.convolution("conv1", filters=16, size=2, stride=2)(x)
    return builder.convolution("conv2", filters=32, size=3, stride=3)(x)


def _favour_motion(stacks: Any) -> Any:
    """Takes most of each pixel's mean over the stack away, or missing bricks would drown a small ball."""
    mix = (np.eye(STACK_SIZE) - (1 - STILL_GAIN) / STACK_SIZE) / 255
    layer = layers.Conv2D(STACK_SIZE, 1, use_bias=False, trainable=False, name="motion")
    mixed = layer(stacks)
    layer.set_weights([mix[None, None]])
    return mixed


def fast_view(network: keras.Model) -> View:
    return View(keras.Model(network.get_layer("halved").output, network.output), halve)


def halve(frames: np.ndarray) -> np.ndarray:
    """The same numbers as the first layers give, from bytes and ten times faster."""
    one_tall_image = frames.reshape(-1, FRAME_SIZE, STACK_SIZE)
    halved = cv2.resize(one_tall_image, (HALF, HALF * len(frames)), interpolation=cv2.INTER_AREA)
    return halved.reshape(-1, HALF, HALF, STACK_SIZE)
