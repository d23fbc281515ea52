"""Ideas that are not parts of the package. `ceiling.toml` has them as variants."""

from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from atari_dqn import Losses, td_loss
from atari_dqn.agents.heads.quantile import Quantile


class MeanKeeping(Quantile):
    """The quantile loss sets only the spread. The squared error sets the mean, so that it has no bias."""

    def loss(self, predicted: Any, *rest: Any) -> tuple[Any, Any]:
        mean = tf.reduce_mean(predicted, axis=1, keepdims=True)
        losses, td_errors = super().loss(predicted - mean + tf.stop_gradient(mean), *rest)
        errors = tf.stop_gradient(td_errors + mean[:, 0]) - mean[:, 0]
        return losses + 0.5 * tf.square(errors), td_errors


def mean_keeping_loss(networks: Any, batch: Any, key: tf.Tensor) -> Losses:
    online = replace(networks.online, head=MeanKeeping(networks.config))
    return td_loss(networks._replace(online=online), batch, key)


class MotionConvolution(layers.Conv2D):
    """Dims what stands still, and centres and scales the rest about as the stock network does."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        kernel = tf.matmul(tf.eye(4) - 0.75 / 4, kernel) / 9
        return super().convolution_op(inputs - 64, kernel)


def all_pixels(spaces: Any, head: Any) -> keras.Model:
    """The pooled network on 84x84 pixels. Its first layer covers the same patches of the screen."""
    frames = keras.Input(spaces.observation_shape, dtype="uint8")
    x = MotionConvolution(16, 8, 4, activation="relu")(keras.ops.cast(frames, "float32"))
    x = layers.Conv2D(32, 4, 2, activation="relu")(x)
    x = layers.Conv2D(32, 3, 1, "same", activation="relu")(x)
    highest = layers.Reshape((1, -1))(layers.MaxPooling2D(9)(x))
    pooled = layers.Concatenate(axis=1)([keras.ops.sum(x, axis=1), keras.ops.sum(x, axis=2), highest])
    return keras.Model(frames, head(pooled))
