"""Target rules: pure functions that say, from Q-values alone, what a transition is worth."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf


class Backup(NamedTuple):
    """The target is `returns + discounts * (the target network's value under next_policy)`."""

    returns: tf.Tensor  # (B,)
    next_policy: tf.Tensor  # (B, A): the probability of each action in the next state


TargetRule = Callable[[Any, tf.Tensor, tf.Tensor], Backup]
"""Takes the batch, Q(s, .) and the Q(s', .) that choose the next action, both of shape (B, A)."""
