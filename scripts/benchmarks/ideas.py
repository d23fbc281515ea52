"""Ideas that are not parts of the package. `ceiling.toml` has them as factors."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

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
