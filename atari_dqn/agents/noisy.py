"""Noisy layers (Fortunato et al., 2018): exploring by learned noise on the weights, instead of by epsilon."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.losses import subkey

FIRST_DEVIATION = 0.5  # over the square root of the number of inputs


def with_noise(dense: keras.Layer, x: Any, variables: dict[str, keras.Variable], key: Any) -> Any:
    """The layer holds the mean weights, which play alone without a key. `variables` gets the deviations."""
    y, names = dense(x), (f"{dense.name}/kernel_noise", f"{dense.name}/bias_noise")
    for name, weight in zip(names, (dense.kernel, dense.bias), strict=True):
        if name not in variables:
            first = np.full(weight.shape, FIRST_DEVIATION / x.shape[-1] ** 0.5, np.float32)
            variables[name] = keras.Variable(first)
    if key is None:
        return y
    # Factorised: the noise of a weight is that of its input times that of its output. Each row has its own.
    kernel, bias = (variables[name] for name in names)
    inputs, outputs = _noise(x, subkey(key, names[0])), _noise(y, subkey(key, names[1]))
    return y + tf.cast((tf.matmul(tf.cast(x, tf.float32) * inputs, kernel) + bias) * outputs, y.dtype)


def _noise(like: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
    normal = tf.random.stateless_normal(tf.shape(like), key)
    return tf.sign(normal) * tf.sqrt(tf.abs(normal))
