"""Optimisers: from the gradients of named weights to a change of those weights."""

from typing import Protocol

import tensorflow as tf

from atari_dqn.agents.hooks import Hook


class Optimizer(Protocol):
    hooks: dict[str, Hook]
    variables: dict[str, tf.Variable]
    """All that it remembers, by name."""

    def apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None: ...
