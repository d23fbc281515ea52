"""Averaged weights (Polyak and Juditsky, 1992) as the policy that is scored and saved.

A high learning rate finds good weights quickly, and then jitters around them. Their mean lies in the middle.
"""

import tensorflow as tf

from atari_dqn.agents.hooks import Hook
from atari_dqn.agents.network import Network


def average(mean: Network, online: Network, share: float) -> Hook:
    """The mean looks back over about this share of all updates so far, so it suits a run of any length."""
    counted = tf.Variable(0, dtype=tf.int64)

    def work(key: tf.Tensor) -> None:
        new, updates = tf.cast(key[1] - counted, tf.float32), tf.cast(key[1], tf.float32)
        mean.follow(online, tf.minimum(1.0, new / (share * updates)))
        counted.assign(key[1])

    return Hook(lambda before, after: True, work, mean.variables | {"updates": counted})
