"""What every loss is made of. B is the batch size and A the number of actions."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import tensorflow as tf

if TYPE_CHECKING:
    from atari_dqn.agents.network import Network


class Networks(NamedTuple):
    """A network in training, its lagging copy, and the run's settings."""

    online: Network
    target: Network
    config: Any


@dataclass(frozen=True)
class Losses:
    """What a term of a loss returns. Each tensor has one number per transition, so its shape is (B,)."""

    losses: tf.Tensor  # minimised, after weighting by importance
    td_errors: tf.Tensor | None = None  # their sizes become the priorities; one term must give them
    q: tf.Tensor | None = None  # Q(s, a), whose mean is logged; from the same term
    logged: Mapping[str, tf.Tensor] = field(default_factory=dict)  # further values, of any shape


Term = Callable[[Networks, Any, tf.Tensor], Losses]
"""From the networks, a batch of tensors and a key for `tf.random.stateless_*` to the losses."""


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
