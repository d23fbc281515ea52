"""Makes each layer at its first use, and finds it by its name from then on.

So one plain function is a network's forward pass and, run on `keras.Input`, the recipe of its Keras model.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from atari_dqn.agents.noisy import with_noise
from atari_dqn.config.groups import NetworkSettings
from atari_dqn.plumbing.errors import InputError
from atari_dqn.seeds import Stream, generator
from atari_dqn.spaces import Spaces

EPSILON = 1e-12
ROUNDING = 1e-6  # the share of a float32 that may be noise
# What moves on a screen is a few pixels far from the mean frame, so one deviation would make them huge.
FRAME_DEVIATIONS = 4


class Builder:
    """First weights depend on the run's seed alone, and on the `number` of the network in its agent."""

    key: Any = None  # of the pass under way
    precision = tf.float32  # of its convolutions; the weights stay float32

    def __init__(self, settings: NetworkSettings, spaces: Spaces, number: int = 0) -> None:
        self.settings, self.spaces = settings, spaces
        self.layers: dict[str, keras.Layer] = {}
        self.unexported: dict[str, keras.Variable] = {}  # what only learning needs
        self._rng = generator(settings.seed, Stream.WEIGHTS).spawn(number + 1)[number]

    def for_pass(self, key: Any = None, precision: tf.DType = tf.float32) -> Builder:
        same = copy.copy(self)
        same.key, same.precision = key, precision
        return same

    def layer(self, name: str, kind: Callable[..., keras.Layer], *arguments: Any, **options: Any) -> Any:
        if name not in self.layers:
            self.layers[name] = kind(*arguments, name=name, **options)
        return self.layers[name]

    def hidden(self, name: str, kind: Callable[..., keras.Layer], *arguments: Any, **options: Any) -> Any:
        if name not in self.layers and "kernel_initializer" not in options:
            options["kernel_initializer"] = keras.initializers.GlorotUniform(int(self._rng.integers(2**31)))
        return self.layer(name, kind, *arguments, **options)

    def convolution(
        self,
        name: str,
        filters: int,
        size: int,
        stride: int,
        padding: str = "valid",
        relu: bool = True,
        **options: Any,
    ) -> Any:
        shape = filters * self.settings.width, size, stride, padding
        layer = self.hidden(name, layers.Conv2D, *shape, activation="relu" if relu else None, **options)
        return (
            layer if self.precision == tf.float32 else partial(self.convolve, layer, layer.kernel, layer.bias)
        )

    def convolve(self, layer: layers.Conv2D, kernel: Any, bias: Any, x: Any) -> tf.Tensor:
        """What the layer would compute with these weights, in the precision of this pass."""
        x, kernel, bias = (tf.cast(each, self.precision) for each in (x, kernel, bias))
        return layer.activation(
            tf.nn.bias_add(tf.nn.conv2d(x, kernel, layer.strides, layer.padding.upper()), bias)
        )

    def dense_layers(self, x: Any) -> Any:
        for number, width in enumerate(self.settings.hidden, 1):
            x = self._dense(self.hidden(f"dense{number}", layers.Dense, width), x)
            if self.settings.layer_norm:
                x = self.layer(f"norm{number}", layers.LayerNormalization)(x)
            x = self.layer(f"relu{number}", layers.ReLU)(x)
        return x

    def output(self, name: str, width: int, x: Any, activation: str | None = None) -> Any:
        # From zero, early targets are rewards and not the noise of a random network.
        return self._dense(self.layer(name, layers.Dense, width, activation, kernel_initializer="zeros"), x)

    def _dense(self, layer: keras.Layer, x: Any) -> Any:
        return with_noise(layer, x, self.unexported, self.key) if self.settings.noisy else layer(x)

    def normalized(self, x: Any, alike: bool = False) -> Any:
        """`alike` treats all pixels the same, so the background stays and a shifted frame is only shifted."""
        if not self.settings.normalize:
            return x
        # Frozen, this layer is a mean and a variance per input that are saved with the weights.
        frozen = {"center": False, "scale": False, "trainable": False, "epsilon": EPSILON}
        normalize = self.layer("normalize", layers.BatchNormalization, **frozen)
        if alike:
            return normalize(x)
        flat = normalize(self.layer("flat_input", layers.Flatten)(x))
        return self.layer("normalized", layers.Reshape, tuple(x.shape[1:]))(flat)

    def calibrate(self, start: keras.KerasTensor, inputs: np.ndarray) -> bool:
        """Centres and scales the input by this batch, unless trained weights have brought their own."""
        normalize = self.layers.get("normalize")
        if not normalize or normalize.moving_mean.numpy().any():
            return False
        x = keras.Model(start, normalize.input)(inputs).numpy().astype(np.float32)
        if x.ndim > 2 or self.settings.architecture == "board":  # all places share them
            mean, variance = np.full(x.shape[-1], x.mean()), np.full(x.shape[-1], x.var())
        else:
            exact = np.float32 if self.spaces.frames else np.float64  # a vector may lie far from 0
            mean, variance = x.mean(axis=0, dtype=exact), x.var(axis=0, dtype=exact)
            if self.spaces.frames:
                variance = np.full_like(variance, FRAME_DEVIATIONS**2 * variance.mean())
        # An input that has not varied yet takes the widest scale, since 1 may be anything in its units.
        varies = variance > (ROUNDING * mean) ** 2
        normalize.set_weights([mean, np.where(varies, variance, variance[varies].max(initial=0) or 1)])
        return True


@contextmanager
def keras_defaults() -> Iterator[None]:
    """Layers take their data format and precision from Keras's global settings at the time they are made."""
    require_stock_keras()
    data_format, policy = keras.config.image_data_format(), keras.config.dtype_policy()
    keras.config.set_image_data_format("channels_last")
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_image_data_format(data_format)
        keras.config.set_dtype_policy(policy)


def require_stock_keras() -> None:
    """These two reach into every operation, so they cannot be set aside."""
    for name, needed in ("backend", "tensorflow"), ("floatx", "float32"):
        if (found := getattr(keras.config, name)()) != needed:
            raise InputError(
                f"Keras's {name} is {found}, and atari-dqn needs {needed}. Set it in ~/.keras/keras.json."
            )
