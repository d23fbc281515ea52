"""Lambda-returns (Peng and Williams, 1996): a mix of the returns over 1, 2, ... steps of a window.

After each step, the share 1 - lambda of the return is the network's own estimate. So a random action further
on misleads less than it does in an n-step return.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def lambda_returns(batch: Any, q_values: Callable[[Any], tf.Tensor], share: float) -> Any:
    """The batch with `returns + discounts * value(next_observations)` as its window's lambda-return."""
    window = batch.window
    returns, discounts = window.rewards[:, -1], window.discounts[:, -1]
    for step in reversed(range(window.rewards.shape[1] - 1)):
        value = tf.reduce_max(q_values(window.observations[step + 1]), axis=1)
        goes_on, discount = window.valid[:, step + 1] > 0, window.discounts[:, step]
        returns = window.rewards[:, step] + discount * tf.where(
            goes_on, (1 - share) * value + share * returns, 0
        )
        discounts = discount * tf.where(goes_on, share * discounts, 1)
    return batch._replace(returns=returns, discounts=discounts, next_observations=window.observations[-1])
