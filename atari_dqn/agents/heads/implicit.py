"""The head of IQN (Dabney et al., 2018): any quantile of the return, from its level as a further input."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.heads import Outputs, dueling, mean_of_each_action
from atari_dqn.agents.heads.quantile import Quantile
from atari_dqn.agents.losses import subkey

FREQUENCIES = np.pi * np.arange(64, dtype=np.float32)


class Implicit(Quantile):
    def levels(self, rows: Any, count: int, key: Any) -> tf.Tensor:
        """Random in learning. Without a key they are evenly spaced, so the saved policy is not random."""
        if key is None:
            return super().levels(rows, count, key)
        return tf.random.stateless_uniform([rows, count], subkey(key, "levels"))

    def outputs(self, x: Any, builder: Builder) -> Outputs:
        count, actions = self.settings.quantiles, builder.spaces.outputs
        copies = builder.layer("copies", layers.RepeatVector, count)(x)  # (B, count, width)
        if builder.key is None:  # a constant, in a form that a Keras file can hold
            cosines = np.cos((np.arange(count)[:, None] + 0.5) / count * FREQUENCIES)
            shaped = keras.ops.repeat(copies[:, :, :1], len(FREQUENCIES), axis=2)
            cosines = builder.layer("cosines", layers.Rescaling, 0.0, cosines.tolist())(shaped)
        else:
            cosines = tf.cos(self.levels(tf.shape(x)[0], count, builder.key)[..., None] * FREQUENCIES)
        embedding = builder.hidden("embedding", layers.Dense, x.shape[-1], "relu")(cosines)
        features = builder.dense_layers(builder.layer("mixed", layers.Multiply)([copies, embedding]))
        quantiles = keras.ops.transpose(builder.output("advantages", actions, features), (0, 2, 1))
        if self.settings.dueling:
            quantiles = dueling(
                quantiles, builder.output("value", 1, features)[:, :, 0], "quantiles", builder
            )
        return Outputs(keras.ops.mean(features, axis=1), quantiles, mean_of_each_action(quantiles, builder))
