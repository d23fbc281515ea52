"""One network in training: the terms of its loss, its target network and its optimiser."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from atari_dqn.agents.hooks import Hook
from atari_dqn.agents.network import Network
from atari_dqn.agents.optimizers import Optimizer
from atari_dqn.agents.optimizers.adam import Adam
from atari_dqn.agents.optimizers.soap import Soap
from atari_dqn.agents.terms import Losses, Networks, Term
from atari_dqn.agents.variables import term_variables
from atari_dqn.config.groups import LearningSettings
from atari_dqn.plumbing.errors import InputError

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "adam": lambda weights, epsilon, channels: Adam(weights, epsilon),
    "soap": lambda weights, epsilon, channels: Soap(weights, epsilon),
    "soap-v2": Soap,
}


class Objective:
    """Given an `example` of a batch, it also trains and saves whatever layers its terms use on that."""

    def __init__(
        self,
        settings: LearningSettings,
        network: Network,
        terms: dict[str, Term],
        example: Any = None,
        weighted: bool = True,
    ) -> None:
        self._weighted = weighted  # importance weights undo the bias of prioritised replay
        self._settings, self._terms, target = settings, terms, network.copy()
        self.networks = Networks(network, target, settings)
        own = {} if example is None else term_variables(terms, self.networks, example)
        self.variables = network.variables | own
        trainable = [each.trainable for each in (*network.sources, *own.values())]
        self.weights = dict(
            pair for pair, trains in zip(self.variables.items(), trainable, strict=True) if trains
        )
        self.optimizer = OPTIMIZERS[settings.optimizer](self.weights, settings.adam_epsilon, network.channels)
        tau = settings.tau if settings.tau < 1 else None
        # Never due by itself: its period is in steps, so the loop asks for it.
        sync = Hook(
            lambda *updates: False, lambda key: target.follow(network, tau), target.variables, xla=True
        )
        self.hooks = {"target": sync} | self.optimizer.hooks

    def descend(self, batch: Any, key: tf.Tensor, learning_rate: tf.Tensor) -> tuple[tf.Tensor, Losses]:
        """One step of gradient descent. Returns the mean loss before it, and what that came from."""
        weights, settings = list(self.weights.values()), self._settings
        with tf.GradientTape() as tape:
            losses = _sum(
                {name: term(self.networks, batch, key) for name, term in self._terms.items()}, batch
            )
            loss = tf.reduce_mean(batch.weights * losses.losses if self._weighted else losses.losses)
        gradients = tape.gradient(loss, weights)
        if all(gradient is None for gradient in gradients):
            raise InputError("The loss does not depend on the online network, so there is nothing to learn.")
        gradients = [
            tf.zeros(weight.shape) if gradient is None else tf.convert_to_tensor(gradient)
            for weight, gradient in zip(weights, gradients, strict=True)
        ]
        if settings.max_grad_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, settings.max_grad_norm)
        self.optimizer.apply(gradients, learning_rate)
        for weight in weights if settings.weight_decay else ():
            if len(weight.shape) > 1:  # kernels, and not biases or scales (Loshchilov and Hutter, 2019)
                weight.assign(weight * (1 - learning_rate * settings.weight_decay))
        return loss, losses


def _sum(terms: dict[str, Losses], batch: Any) -> Losses:
    for losses in terms.values():
        if not isinstance(losses, Losses):
            raise InputError(f"A loss must return atari_dqn.Losses, not {type(losses).__name__}.")
        for name in ("losses", "td_errors", "q"):
            # A mean or a column would broadcast against the importance weights without any error.
            if (tensor := getattr(losses, name)) is not None and tensor.shape != batch.weights.shape:
                shapes = f"{batch.weights.shape}, not {tensor.shape}"
                raise InputError(f"A loss must give `{name}` one number per transition, {shapes}.")
    td = next((each for each in terms.values() if each.td_errors is not None and each.q is not None), None)
    if not td:
        raise InputError("One term of the loss must give `td_errors` and `q`, as atari_dqn.td_loss does.")
    first, *others = (each.losses for each in terms.values())
    logged = {f"{name}_loss": each.losses for name, each in terms.items() if others}
    logged |= {name: value for each in terms.values() for name, value in each.logged.items()}
    return Losses(sum(others, first), td.td_errors, td.q, logged)
