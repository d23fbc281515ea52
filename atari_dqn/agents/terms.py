"""A term is one named part of a loss. B is the batch size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tensorflow as tf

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
