"""Q-learning (Watkins, 1989): after this transition, the best action is taken."""

import tensorflow as tf

from atari_dqn.agents.targets import Backup
from atari_dqn.transitions import Batch


def greedy(batch: Batch, q_values: tf.Tensor, next_q_values: tf.Tensor) -> Backup:
    next_q_values.shape.assert_has_rank(2)
    return Backup(batch.returns, tf.one_hot(tf.argmax(next_q_values, axis=1), next_q_values.shape[1]))
