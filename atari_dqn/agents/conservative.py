"""Conservative Q-learning (Kumar et al., 2020), for logged data.

Nothing corrects the Q-value of an action that the data never shows, so it can win by mistake. This penalty
pushes all Q-values down and the logged action's up.
"""

import tensorflow as tf

from atari_dqn.agents.losses import of_actions


def conservative_penalty(q_values: tf.Tensor, actions: tf.Tensor, weight: float) -> tf.Tensor:
    """(B,) from Q(s, .) of shape (B, A) and the logged actions."""
    return weight * (tf.reduce_logsumexp(q_values, axis=1) - of_actions(q_values, actions))
