"""The temporal-difference (TD) loss of Q-learning, for any head and any target rule."""

from functools import partial
from typing import Any

import tensorflow as tf

from atari_dqn.agents.heads import Outputs
from atari_dqn.agents.lambda_returns import lambda_returns
from atari_dqn.agents.losses import conservative_penalty, expectation, of_actions, subkey, successors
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
    passes = shared_passes if config.shared_torso else separate_passes
    outputs, next_q_values, following = passes(networks, batch, key)
    # Double Q-learning (van Hasselt et al., 2016): one network chooses and the other values the choice.
    chooser = next_q_values if config.double else following.q
    q_values = tf.stop_gradient(outputs.q)

    backup = choose_target_rule(config)(batch, q_values, tf.stop_gradient(chooser))
    next_values = expectation(following.head, backup.next_policy)
    predictions = of_actions(outputs.head, batch.actions)
    losses, td_errors = online.head.loss(predictions, backup.returns, batch.discounts, next_values, key)
    if config.conservative:
        losses += config.conservative * conservative_penalty(outputs.q, batch.actions)
    return Losses(losses, td_errors, of_actions(q_values, batch.actions))


def separate_passes(networks: Networks, batch: Any, key: tf.Tensor) -> tuple[Outputs, tf.Tensor, Outputs]:
    """The online network's outputs for s and its Q-values for s', and the target network's outputs for s'."""
    online, target, _ = networks
    following = target.outputs(batch.next_observations, subkey(key, "target"))
    next_q_values = online(batch.next_observations, key=subkey(key, "chooser"))
    return online.outputs(batch.observations, key, training=True), next_q_values, following


def shared_passes(networks: Networks, batch: Any, key: tf.Tensor) -> tuple[Outputs, tf.Tensor, Outputs]:
    """The same, but each observation passes once through the online torso, and never through the target's."""
    online, target, _ = networks
    ends = batch.next_observations if batch.chain_ends is None else batch.chain_ends
    feature_map, ends_map = (online.feature_map(each, training=True) for each in (batch.observations, ends))
    outputs = online.outputs(batch.observations, key, training=True, feature_map=feature_map)
    ends_q_values = online.outputs(ends, subkey(key, "chooser"), feature_map=ends_map).q
    next_map = successors(feature_map, ends_map)
    following = target.outputs(batch.next_observations, subkey(key, "target"), feature_map=next_map)
    return outputs, successors(outputs.q, ends_q_values), following


def choose_target_rule(settings: LearningSettings) -> TargetRule:
    if settings.munchausen:
        return partial(munchausen, scale=settings.munchausen, temperature=settings.munchausen_temperature)
    return greedy
