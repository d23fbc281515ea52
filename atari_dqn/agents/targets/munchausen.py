"""Munchausen targets (Vieillard et al., 2020): an action is paid less the worse it already looks.

That widens the gap between the best action and the others, so that noise swaps them less often.
"""

import tensorflow as tf

from atari_dqn.agents.losses import expectation, of_actions
from atari_dqn.agents.targets import Backup
from atari_dqn.agents.targets.greedy import greedy
from atari_dqn.transitions import Batch

LOWEST_LOG_POLICY = -1.0  # the paper's clip


def munchausen(
    batch: Batch, q_values: tf.Tensor, next_q_values: tf.Tensor, scale: float, temperature: float
) -> Backup:
    """At a temperature of 0 this is advantage learning (Baird, 1999; Bellemare et al., 2016)."""
    q_values.shape.assert_is_compatible_with(next_q_values.shape)
    log_policy = of_actions(_scaled_log_policy(q_values, temperature), batch.actions)
    returns = batch.returns + scale * tf.maximum(log_policy, LOWEST_LOG_POLICY)
    if not temperature:
        return Backup(returns, greedy(batch, q_values, next_q_values).next_policy)
    next_policy = tf.nn.softmax(next_q_values / temperature)
    entropy = -expectation(_scaled_log_policy(next_q_values, temperature), next_policy)
    return Backup(returns + batch.discounts * entropy, next_policy)


def _scaled_log_policy(q_values: tf.Tensor, temperature: float) -> tf.Tensor:
    """temperature * log softmax(Q / temperature), which tends to Q - max Q as the temperature falls."""
    if not temperature:
        return q_values - tf.reduce_max(q_values, axis=1, keepdims=True)
    return temperature * tf.nn.log_softmax(q_values / temperature)
