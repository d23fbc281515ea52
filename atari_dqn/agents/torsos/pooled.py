"""Three overlapping convolutions on frames of half the size, pooled over rows, columns and the whole screen.

A flattened feature map must learn each situation again in every place. Pooling lets one lesson count
everywhere, while the sums over rows and columns still tell where things are.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.torsos.halving import folded_input, halve, motion
from atari_dqn.agents.torsos.residual import residual_block

STILL_GAIN = 0.25  # how much is left of what stands still
SHORTCUTS = {"prepare": halve, "arithmetic": "folded"}


def build(frames: Any, builder: Builder) -> Any:
    return with_blocks(frames, builder, builder.settings.blocks, joins=True)


def with_blocks(frames: Any, builder: Builder, blocks: int, joins: bool) -> Any:
    x = _first_layer(frames, builder)
    x = builder.convolution("conv2", filters=32, size=4, stride=2)(x)  # a map of 9x9 places
    for number in range(blocks):  # each pair is twice as wide inside as the last
        x = residual_block(x, builder, f"block{number + 1}", 32, inner=32 << number // 2, joins=joins)
    return _pool(builder.layer("features", layers.ReLU)(x) if blocks else x, builder)


def _pool(x: Any, builder: Builder) -> Any:
    x = builder.convolution("conv3", filters=32, size=3, stride=1, padding="same")(x)
    x = x if isinstance(x, keras.KerasTensor) else tf.cast(x, tf.float32)  # sums of bfloat16 are too coarse
    highest = builder.layer("max_pool", layers.MaxPooling2D, tuple(x.shape[1:3]))(x)
    highest = builder.layer("highest", layers.Reshape, (1, -1))(highest)
    columns, rows = keras.ops.sum(x, axis=1), keras.ops.sum(x, axis=2)
    return builder.layer("pooled", layers.Concatenate, axis=1)([columns, rows, highest])


def _first_layer(frames: Any, builder: Builder) -> Any:
    if isinstance(frames, keras.KerasTensor):
        conv1 = builder.convolution("conv1", filters=16, size=4, stride=2)
        return conv1(builder.normalized(motion(frames, builder, STILL_GAIN), alike=True))
    conv1, (kernel, mean) = builder.layers["conv1"], folded_input(builder, STILL_GAIN)
    bias = conv1.bias - tf.reduce_sum(mean[0, :, None] * kernel, axis=(0, 1, 2))
    return builder.convolve(conv1, kernel, bias, frames)
