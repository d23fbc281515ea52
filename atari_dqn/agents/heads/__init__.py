"""Heads: a network's outputs, the Q-values that follow from them, and their loss."""

from typing import Any, Protocol

import keras
import tensorflow as tf


class Head(Protocol):
    def build(self, features: Any, actions: int, dueling: bool) -> tuple[Any, Any]:
        """Adds its Keras layers. Returns the outputs that learn, and the Q-values."""

    def q_values(self, outputs: tf.Tensor) -> tf.Tensor:
        """(B, A) from the outputs, which have the shape (B, A, ...)."""

    def loss(
        self, predictions: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, next_values: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The losses and TD errors (B,). The predictions and next values have the shape (B, ...)."""


def output_layer(width: int, name: str, activation: str | None = None) -> keras.Layer:
    # From zero, early targets are rewards and not the noise of a random network.
    return keras.layers.Dense(width, activation, kernel_initializer="zeros", name=name)
