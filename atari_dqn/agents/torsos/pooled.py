"""Three overlapping convolutions on frames of half the size, pooled over rows, columns and the whole screen.

A flattened feature map must learn each situation again in every place. Pooling lets one lesson count
everywhere, while the sums over rows and columns still tell where things are.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.torsos.halving import folded_input, folds, halve, motion
from atari_dqn.config.groups import NetworkSettings

STILL_GAIN = 0.25  # how much is left of what stands still


def build(frames: Any, builder: Builder) -> Any:
    return pool(shrink(frames, builder), builder)


def shrink(frames: Any, builder: Builder) -> Any:
    """From the frames to a map of 9x9 places."""
    x = _first_layer(frames, builder.convolution("conv1", filters=16, size=4, stride=2), builder)
    return builder.convolution("conv2", filters=32, size=4, stride=2)(x)


def pool(x: Any, builder: Builder) -> Any:
    x = builder.convolution("conv3", filters=32, size=3, stride=1, padding="same")(x)
    highest = builder.layer("max_pool", layers.MaxPooling2D, tuple(x.shape[1:3]))(x)
    highest = builder.layer("highest", layers.Reshape, (1, -1))(highest)
    columns, rows = keras.ops.sum(x, axis=1), keras.ops.sum(x, axis=2)
    return builder.layer("pooled", layers.Concatenate, axis=1)([columns, rows, highest])


def _first_layer(frames: Any, conv1: keras.Layer, builder: Builder) -> Any:
    if not folds(frames, builder):
        return conv1(builder.normalized(motion(frames, builder, STILL_GAIN), alike=True))
    kernel, mean = folded_input(builder)
    bias = conv1.bias - tf.reduce_sum(mean[0, :, None] * kernel, axis=(0, 1, 2))
    return tf.nn.relu(
        tf.nn.bias_add(tf.nn.conv2d(tf.cast(frames, tf.float32), kernel, conv1.strides, "VALID"), bias)
    )


def shortcuts(settings: NetworkSettings) -> dict[str, Any]:
    return {"prepare": halve, "arithmetic": "layers" if settings.bfloat16 else "folded"}
