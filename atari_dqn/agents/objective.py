"""One network in training: its loss, its target network and its optimiser."""

from collections.abc import Callable

import keras
import tensorflow as tf

from atari_dqn.agents.losses import Loss, Losses, Networks
from atari_dqn.agents.optimizers import Optimizer
from atari_dqn.agents.optimizers.adam import Adam
from atari_dqn.agents.optimizers.soap import Soap
from atari_dqn.agents.variables import variable_names
from atari_dqn.agents.views import Copy, View
from atari_dqn.config.groups import LearningSettings
from atari_dqn.errors import InputError
from atari_dqn.transitions import Batch

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {"adam": Adam, "soap": Soap}


class Objective:
    """With `weighted`, importance weights undo the bias of prioritised replay."""

    def __init__(
        self, settings: LearningSettings, network: keras.Model, view: View, loss: Loss, weighted: bool = True
    ) -> None:
        self.network, self._loss, self._weighted = network, loss, weighted
        self.target = Copy(network, view.forward)
        self.networks = Networks(view.forward, self.target)
        self._max_grad_norm, self._weight_decay = settings.max_grad_norm, settings.weight_decay
        self._names = variable_names(network)
        name_of = {id(variable): name for name, variable in zip(self._names, network.variables, strict=True)}
        weights = {name_of[id(weight)]: weight for weight in network.trainable_variables}
        self.optimizer: Optimizer = OPTIMIZERS[settings.optimizer](weights, settings.adam_epsilon)

    def descend(self, batch: Batch, key: tf.Tensor, learning_rate: tf.Tensor) -> tuple[tf.Tensor, Losses]:
        """One step of gradient descent. Returns the mean loss before it, and what that came from."""
        with tf.GradientTape() as tape:
            losses = self._loss(self.networks, batch, key)
            _require_one_per_transition(losses, batch)
            loss = tf.reduce_mean(batch.weights * losses.losses if self._weighted else losses.losses)
        gradients = tape.gradient(loss, self.network.trainable_variables)
        if all(gradient is None for gradient in gradients):
            raise InputError("The loss does not depend on the online network, so there is nothing to learn.")
        gradients = [
            tf.zeros(weight.shape) if gradient is None else tf.convert_to_tensor(gradient)
            for weight, gradient in zip(self.network.trainable_variables, gradients, strict=True)
        ]
        if self._max_grad_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_grad_norm)
        self.optimizer.apply(gradients, learning_rate)
        for weight in self.network.trainable_variables if self._weight_decay else ():
            if len(weight.shape) > 1:  # kernels, and not biases or scales (Loshchilov and Hutter, 2019)
                weight.value.assign(weight.value * (1 - learning_rate * self._weight_decay))
        return loss, losses

    def variables(self) -> dict[str, dict[str, tf.Variable]]:
        return {
            "online": dict(zip(self._names, self.network.variables, strict=True)),
            "target": dict(zip(self._names, self.target.variables, strict=True)),
            "optimizer": self.optimizer.variables,
        }


def _require_one_per_transition(losses: Losses, batch: Batch) -> None:
    """A mean or a column would broadcast against the importance weights without any error."""
    if not isinstance(losses, Losses):
        raise InputError(f"A loss must return atari_dqn.Losses, not {type(losses).__name__}.")
    for name in ("losses", "td_errors", "q"):
        if (shape := getattr(losses, name).shape) != batch.weights.shape:
            raise InputError(
                f"A loss must give `{name}` one number per transition, {batch.weights.shape}, not {shape}."
            )
