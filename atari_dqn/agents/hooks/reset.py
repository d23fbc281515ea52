"""Resets (Nikishin et al., 2022; D'Oro et al., 2023): a network that has trained for long learns new things
badly. So the dense layers start again, the convolutions go half of the way, and the replay teaches the rest.
"""

import tensorflow as tf

from atari_dqn.agents.hooks import Hook
from atari_dqn.agents.losses import subkey
from atari_dqn.agents.objective import Objective
from atari_dqn.config.values import crossings

KEPT_OF_CONVOLUTIONS = 0.5


def reset(objective: Objective, every: int) -> Hook:
    """`every` is in updates."""
    weights, (online, target, _) = objective.weights, objective.networks
    first = {name: tf.Variable(weight, trainable=False) for name, weight in weights.items()}
    convolutions = {name.rpartition("/")[0] for name, weight in weights.items() if weight.shape.rank == 4}
    new_optimizer = [(variable, variable.numpy()) for variable in objective.optimizer.variables.values()]

    def work(key: tf.Tensor) -> None:
        for name, weight in weights.items():
            # The first weights in a new order are a new draw from their distribution, whatever that was.
            order = tf.argsort(tf.random.stateless_uniform([weight.shape.num_elements()], subkey(key, name)))
            fresh = tf.reshape(tf.gather(tf.reshape(first[name], [-1]), order), weight.shape)
            kept = KEPT_OF_CONVOLUTIONS if name.rpartition("/")[0] in convolutions else 0
            weight.assign(kept * weight + (1 - kept) * fresh)
        target.follow(online)
        for variable, value in new_optimizer:
            variable.assign(value)

    return Hook(lambda before, after: crossings(before, after, every) > 0, work, first)
