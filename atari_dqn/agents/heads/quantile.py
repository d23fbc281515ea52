"""The head of QR-DQN (Dabney et al., 2018): for each action, evenly spaced quantiles of the return."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from keras import layers

from atari_dqn.agents.heads import output_layer
from atari_dqn.agents.losses import huber, td_targets


@dataclass(frozen=True)
class QuantileHead:
    count: int

    def build(self, features: Any, actions: int, dueling: bool) -> tuple[Any, Any]:
        flat = output_layer(actions * self.count, "advantages" if dueling else "flat_quantiles")(features)
        shape = (actions, self.count)
        quantiles = layers.Reshape(shape, name="advantage_table" if dueling else "quantiles")(flat)
        if dueling:
            mean = layers.GlobalAveragePooling1D(name="mean_advantage")(quantiles)
            baseline = layers.Subtract(name="baseline")([output_layer(self.count, "value")(features), mean])
            row = layers.Reshape((1, self.count), name="baseline_row")(baseline)
            quantiles = layers.Add(name="quantiles")([quantiles, row])
        return quantiles, layers.GlobalAveragePooling1D("channels_first", name="q_values")(quantiles)

    def q_values(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(outputs, axis=2)

    def loss(
        self, predictions: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, next_values: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The quantile Huber loss: each predicted quantile against each quantile of the target."""
        targets = td_targets(returns[:, None], discounts[:, None], next_values)
        targets.shape.assert_is_compatible_with(predictions.shape)
        errors = targets[:, None, :] - predictions[:, :, None]
        levels = ((tf.range(self.count, dtype=tf.float32) + 0.5) / self.count)[:, None]
        # A high quantile minds targets above it more than targets below it, and so settles high.
        slants = tf.where(errors < 0, 1 - levels, levels)
        # The paper sums over the predictions. Twice their mean keeps the size of the plain Huber loss.
        losses = 2 * tf.reduce_mean(slants * huber(errors), axis=(1, 2))
        return losses, tf.reduce_mean(targets - predictions, axis=1)
