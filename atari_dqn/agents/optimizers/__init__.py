"""Optimisers: from the gradients of named weights to a change of those weights."""

from typing import Protocol

import tensorflow as tf


class Optimizer(Protocol):
    iterations: tf.Variable
    variables: dict[str, tf.Variable]
    """All that it remembers, by name."""

    def apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None: ...
