"""The maths of Q-learning. B is the batch size and A the number of actions."""

import tensorflow as tf


def of_actions(q_values: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Q(s, a) of shape (B,), from Q(s, .) of shape (B, A) and actions of shape (B,)."""
    return tf.reduce_sum(q_values * tf.one_hot(actions, q_values.shape[1]), axis=1)


def double_q_values(chooser_q: tf.Tensor, judge_q: tf.Tensor) -> tf.Tensor:
    """One network picks the action and the other values it (van Hasselt et al., 2016). (B, A) to (B,).

    With the same Q-values in both roles this is plain DQN's maximum.
    """
    return of_actions(judge_q, tf.argmax(chooser_q, axis=1))


def huber(errors: tf.Tensor) -> tf.Tensor:
    """Quadratic within 1 and linear beyond, so no error pulls harder than 1 (Mnih et al., 2015)."""
    sizes = tf.abs(errors)
    return tf.where(sizes <= 1, 0.5 * tf.square(errors), sizes - 0.5)
