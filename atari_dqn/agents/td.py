"""The temporal-difference (TD) loss of Q-learning, for any head and any target rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from atari_dqn.agents.heads import Head
from atari_dqn.agents.losses import Losses, Networks, expectation, of_actions
from atari_dqn.agents.targets import TargetRule


@dataclass(frozen=True)
class TDLoss:
    head: Head
    target_rule: TargetRule
    double: bool
    penalty: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None  # from Q(s, .) and the actions

    def __call__(self, networks: Networks, batch: Any, key: tf.Tensor) -> Losses:
        head = self.head
        next_outputs = networks.target(batch.next_observations)
        # Double Q-learning (van Hasselt et al., 2016): one network chooses and the other values the choice.
        chooser = networks.online(batch.next_observations) if self.double else next_outputs
        outputs = networks.online(batch.observations, training=True)
        q_values = tf.stop_gradient(head.q_values(outputs))

        backup = self.target_rule(batch, q_values, tf.stop_gradient(head.q_values(chooser)))
        next_values = expectation(next_outputs, backup.next_policy)
        predictions = of_actions(outputs, batch.actions)
        losses, td_errors = head.loss(predictions, backup.returns, batch.discounts, next_values)
        if self.penalty:
            losses += self.penalty(head.q_values(outputs), batch.actions)
        return Losses(losses, td_errors, of_actions(q_values, batch.actions))
