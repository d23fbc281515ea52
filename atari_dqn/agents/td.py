"""The temporal-difference (TD) loss of Q-learning, for any head and any target rule."""

from functools import partial
from typing import Any

import tensorflow as tf

from atari_dqn.agents.lambda_returns import lambda_returns
from atari_dqn.agents.losses import conservative_penalty, expectation, of_actions, subkey
from atari_dqn.agents.targets import TargetRule
from atari_dqn.agents.targets.greedy import greedy
from atari_dqn.agents.targets.munchausen import munchausen
from atari_dqn.agents.terms import Losses, Networks
from atari_dqn.config.groups import LearningSettings


def td_loss(networks: Networks, batch: Any, key: tf.Tensor) -> Losses:
    """The stock term. It follows the run's settings, such as `double` and `munchausen`."""
    online, target, config = networks
    if config.td_lambda < 1:
        batch = lambda_returns(batch, partial(target, key=subkey(key, "trace")), config.td_lambda)
    following = target.outputs(batch.next_observations, subkey(key, "target"))
    # Double Q-learning (van Hasselt et al., 2016): one network chooses and the other values the choice.
    chooser = online(batch.next_observations, key=subkey(key, "chooser")) if config.double else following.q
    outputs = online.outputs(batch.observations, key, training=True)
    q_values = tf.stop_gradient(outputs.q)

    backup = choose_target_rule(config)(batch, q_values, tf.stop_gradient(chooser))
    next_values = expectation(following.head, backup.next_policy)
    predictions = of_actions(outputs.head, batch.actions)
    losses, td_errors = online.head.loss(predictions, backup.returns, batch.discounts, next_values, key)
    if config.conservative:
        losses += config.conservative * conservative_penalty(outputs.q, batch.actions)
    return Losses(losses, td_errors, of_actions(q_values, batch.actions))


def choose_target_rule(settings: LearningSettings) -> TargetRule:
    if settings.munchausen:
        return partial(munchausen, scale=settings.munchausen, temperature=settings.munchausen_temperature)
    return greedy
