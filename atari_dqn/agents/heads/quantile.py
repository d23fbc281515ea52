"""The head of QR-DQN (Dabney et al., 2018): for each action, evenly spaced quantiles of the return."""

from typing import Any

import tensorflow as tf

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.heads import Head, Outputs, mean_of_each_action, table
from atari_dqn.agents.losses import huber, td_targets


class Quantile(Head):
    def outputs(self, x: Any, builder: Builder) -> Outputs:
        features = builder.dense_layers(x)
        quantiles = table(features, self.settings.quantiles, "quantiles", builder)
        return Outputs(features, quantiles, mean_of_each_action(quantiles, builder))

    def levels(self, rows: Any, count: int, key: Any) -> tf.Tensor:
        """The share of returns that lies below each quantile."""
        return (tf.range(count, dtype=tf.float32) + 0.5) / count

    def loss(self, predicted: Any, returns: Any, discounts: Any, following: Any, key: Any) -> tuple[Any, Any]:
        """The quantile Huber loss: each predicted quantile against each quantile of the target."""
        targets = td_targets(returns[:, None], discounts[:, None], following)
        targets.shape.assert_is_compatible_with(predicted.shape)
        errors = targets[:, None, :] - predicted[:, :, None]
        levels = self.levels(predicted.shape[0], predicted.shape[1], key)[..., None]
        # A high quantile minds targets above it more than targets below it, and so settles high.
        slants = tf.where(errors < 0, 1 - levels, levels)
        # The paper sums over the predictions. Twice their mean keeps the size of the plain Huber loss.
        losses = 2 * tf.reduce_mean(slants * huber(errors), axis=(1, 2))
        return losses, tf.reduce_mean(targets - predicted, axis=1)
