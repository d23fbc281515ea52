"""Two small convolutions on frames of half the size. On a CPU, moving pixels costs more than arithmetic."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.torsos.halving import HALF, folded_input, halve, motion

STILL_GAIN = 0.2  # how much is left of what stands still
FIRST, SECOND = 2, 3  # the size of each convolution, which is also its stride
CELLS = HALF // FIRST // SECOND
# The pixels of a halved frame in the order of their patches: by cell of conv2, then by cell of conv1.
BY_PATCH = np.arange(HALF**2).reshape((CELLS, SECOND, FIRST) * 2).transpose(0, 3, 1, 4, 2, 5).ravel()


def build(x: Any, builder: Builder) -> Any:
    if isinstance(x, keras.KerasTensor):
        conv1 = builder.convolution("conv1", filters=16, size=FIRST, stride=FIRST)
        conv2 = builder.convolution("conv2", filters=32, size=SECOND, stride=SECOND)
        return conv2(conv1(builder.normalized(motion(x, builder, STILL_GAIN))))
    # Patches that do not overlap make a convolution a matrix product, if they lie one after another.
    conv1, conv2 = builder.layers["conv1"], builder.layers["conv2"]
    kernel, mean = folded_input(builder, STILL_GAIN)
    biases = tf.reshape(conv1.bias - _convolve(tf.gather(mean, BY_PATCH), kernel), [-1])  # one for each place
    x = tf.reshape(_convolve(tf.cast(x, tf.float32), kernel), (-1, biases.shape[0]))
    x = tf.nn.relu(tf.nn.bias_add(_convolve(tf.nn.relu(tf.nn.bias_add(x, biases)), conv2.kernel), conv2.bias))
    return tf.reshape(x, (-1, CELLS**2 * conv2.filters))


def _convolve(patches: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    matrix = tf.reshape(kernel, (-1, kernel.shape[-1]))
    return tf.matmul(tf.reshape(patches, (-1, matrix.shape[0])), matrix)


def _lay_out_by_patch(frames: np.ndarray) -> np.ndarray:
    pairs = halve(frames).reshape(len(frames), HALF**2 // 2, -1).view(np.uint64)  # two pixels move as one
    return pairs.take(BY_PATCH[::2] // 2, axis=1).view(np.uint8).reshape(len(frames), -1)


SHORTCUTS = {"prepare": _lay_out_by_patch, "arithmetic": "patches"}
