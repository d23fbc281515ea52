"""The head of DQN: one Q-value for each action."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from keras import layers

from atari_dqn.agents.heads import output_layer
from atari_dqn.agents.losses import huber, td_targets


@dataclass(frozen=True)
class ScalarHead:
    penalty: Callable[[tf.Tensor], tf.Tensor] = huber

    def build(self, features: Any, actions: int, dueling: bool) -> tuple[Any, Any]:
        if not dueling:
            q_values = output_layer(actions, "q_values")(features)
            return q_values, q_values
        # Wang et al. (2016): Q = V + A - mean(A)
        advantages = output_layer(actions, "advantages")(features)
        column = layers.Reshape((actions, 1), name="advantage_column")(advantages)
        mean = layers.GlobalAveragePooling1D(name="mean_advantage")(column)
        baseline = layers.Subtract(name="baseline")([output_layer(1, "value")(features), mean])
        q_values = layers.Add(name="q_values")([advantages, baseline])
        return q_values, q_values

    def q_values(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs

    def loss(
        self, predictions: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, next_values: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        td_errors = td_targets(returns, discounts, next_values) - predictions
        td_errors.shape.assert_has_rank(1)
        return self.penalty(td_errors), td_errors
