"""Heads: a network's outputs, the Q-values that follow from them, and their loss.

`config/parts.py` lists them. B is the batch size and A the number of actions.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf
from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.config.groups import NetworkSettings


class Outputs(NamedTuple):
    features: Any  # (B, width): what the head read; None in a user's model that gives only Q-values
    head: Any  # (B, A, ...): what its loss is about, such as quantiles
    q: Any  # (B, A)


@dataclass(frozen=True)
class Head:
    settings: NetworkSettings

    def outputs(self, x: Any, builder: Builder) -> Outputs:
        """From the torso's flat output, through the dense layers."""
        raise NotImplementedError

    def loss(self, predicted: Any, returns: Any, discounts: Any, following: Any, key: Any) -> tuple[Any, Any]:
        """Losses and TD errors (B,), from one action's outputs and the next state's, both (B, ...).

        `key` is the one that the prediction was made with.
        """
        raise NotImplementedError


def table(features: Any, count: int, name: str, builder: Builder) -> tf.Tensor:
    """So many outputs for each action, of shape (B, A, count)."""
    shape = builder.spaces.outputs, count
    if not builder.settings.dueling:
        return builder.layer(name, layers.Reshape, shape)(
            builder.output(f"flat_{name}", shape[0] * count, features)
        )
    advantages = builder.output("advantages", shape[0] * count, features)
    advantages = builder.layer("advantage_table", layers.Reshape, shape)(advantages)
    return dueling(advantages, builder.output("value", count, features), name, builder)


def dueling(advantages: Any, value: Any, name: str, builder: Builder) -> tf.Tensor:
    """Q = V + A - mean(A) (Wang et al., 2016), from advantages (B, A, count) and a value (B, count)."""
    mean = builder.layer("mean_advantage", layers.GlobalAveragePooling1D)(advantages)
    baseline = builder.layer("baseline", layers.Subtract)([value, mean])
    row = builder.layer("baseline_row", layers.Reshape, (1, value.shape[1]))(baseline)
    return builder.layer(name, layers.Add)([advantages, row])


def mean_of_each_action(outputs: Any, builder: Builder) -> tf.Tensor:
    return builder.layer("q_values", layers.GlobalAveragePooling1D, "channels_first")(outputs)
