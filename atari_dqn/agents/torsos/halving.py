"""The first step of the small torsos: halve the frames, and dim what stands still.

The Keras model does it with layers, so that it takes whole 84x84 frames. For learning, OpenCV halves the
bytes, ten times faster, and the rest is folded into the first kernel.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from atari_dqn.agents.builder import EPSILON, Builder
from atari_dqn.plumbing.opencv import cv2
from atari_dqn.spaces import FRAME_SIZE, STACK_SIZE

HALF = FRAME_SIZE // 2


def motion(x: Any, builder: Builder, still_gain: float) -> Any:
    """Leaves this much of what stands still, or missing bricks would drown a small ball."""
    x = keras.ops.cast(x, "float32")  # outside a compiled function, Keras would round the means of bytes
    means = builder.layer("mean_of_four", layers.Resizing, HALF, HALF)(x)
    halved = builder.layer("halved", layers.Identity)(keras.ops.floor(means + 0.5))
    mixed = builder.layer("motion", layers.Conv2D, x.shape[-1], 1, use_bias=False, trainable=False)(halved)
    builder.layers["motion"].set_weights([_motion_filter(still_gain, x.shape[-1])[None, None]])
    return mixed


def _motion_filter(still_gain: float, channels: int) -> np.ndarray:
    """Takes a share of each pixel's mean over the stack away."""
    mix = (np.eye(STACK_SIZE) - (1 - still_gain) / STACK_SIZE) / 255
    return np.kron(mix, np.eye(channels // STACK_SIZE)).astype(np.float32)


def halve(frames: np.ndarray) -> np.ndarray:
    if frames.shape[-1] > STACK_SIZE:  # with more channels, OpenCV rounds a half to the even neighbour
        sums = frames[:, ::2].astype(np.uint16) + frames[:, 1::2]
        return ((sums[:, :, ::2] + sums[:, :, 1::2] + 2) >> 2).astype(np.uint8)
    one_tall_image = frames.reshape(-1, FRAME_SIZE, frames.shape[-1])
    halved = cv2.resize(one_tall_image, (HALF, HALF * len(frames)), interpolation=cv2.INTER_AREA)
    return halved.reshape(len(frames), HALF, HALF, -1)


def folded_input(builder: Builder, still_gain: float) -> tuple[tf.Tensor, tf.Tensor]:
    """The motion filter and the normaliser are linear, so the first kernel can do their work.

    Returns that kernel, and the means to take from the halved frames before it is applied. They have a row
    for each pixel, or one row for all. Calibration gives all pixels one scale.
    """
    mix = builder.layers["motion"].kernel[0, 0]
    mean = tf.zeros((HALF**2, mix.shape[0]))
    if normalize := builder.layers.get("normalize"):
        with tf.init_scope():  # once, and not at every pass
            unmix = tf.linalg.inv(_motion_filter(still_gain, mix.shape[0])).numpy()
        mean = tf.matmul(tf.reshape(normalize.moving_mean, (-1, mix.shape[0])), unmix)
        mix *= tf.math.rsqrt(normalize.moving_variance[0] + EPSILON)
    return tf.matmul(mix, builder.layers["conv1"].kernel), mean
