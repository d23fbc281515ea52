"""What every loss is made of. B is the batch size and A the number of actions."""

import zlib

import tensorflow as tf


def subkey(key: tf.Tensor, purpose: str) -> tf.Tensor:
    """A key that gives other random numbers for each purpose."""
    return key + tf.constant([zlib.crc32(purpose.encode()), 0], tf.int64)


def td_targets(returns: tf.Tensor, discounts: tf.Tensor, next_values: tf.Tensor) -> tf.Tensor:
    """The Bellman equation. The prediction moves to this target, and never the target to it."""
    return tf.stop_gradient(returns + discounts * next_values)


def of_actions(outputs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """The outputs (B, A, ...) for one action (B,) of each transition, of shape (B, ...)."""
    return expectation(outputs, tf.one_hot(actions, outputs.shape[1]))


def expectation(outputs: tf.Tensor, policy: tf.Tensor) -> tf.Tensor:
    """The mean (B, ...) of outputs (B, A, ...) over actions that have the probabilities (B, A)."""
    policy.shape.assert_is_compatible_with(outputs.shape[:2])
    trailing = (None,) * (outputs.shape.rank - 2)
    return tf.reduce_sum(outputs * policy[(..., *trailing)], axis=1)


def huber(errors: tf.Tensor) -> tf.Tensor:
    """Quadratic within 1 and linear beyond, so no error pulls harder than 1 (Mnih et al., 2015)."""
    sizes = tf.abs(errors)
    return tf.where(sizes <= 1, 0.5 * tf.square(errors), sizes - 0.5)


def conservative_penalty(q_values: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Pushes all Q-values down and the logged action's up (Kumar et al., 2020), for logged data."""
    return tf.reduce_logsumexp(q_values, axis=1) - of_actions(q_values, actions)


def successors(of_transitions: tf.Tensor, of_ends: tf.Tensor) -> tf.Tensor:
    """Each transition's next state, from the states (B, ...) in C chains and those at their ends (C, ...)."""
    by_chain = tf.reshape(of_transitions, (of_ends.shape[0], -1, *of_ends.shape[1:]))
    return tf.reshape(tf.concat([by_chain[:, 1:], of_ends[:, None]], axis=1), of_transitions.shape)
