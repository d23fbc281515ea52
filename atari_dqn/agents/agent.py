"""What every agent shares: acting, the compiled update, target networks, and saving."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.exploration import Exploration, Scheduled
from atari_dqn.agents.networks import calibrate
from atari_dqn.agents.optimizer import Adam
from atari_dqn.agents.policy import Policy, snapshot
from atari_dqn.config.groups import LearningSettings
from atari_dqn.config.values import value_at
from atari_dqn.errors import InputError, RunError
from atari_dqn.seeds import Stream, generator
from atari_dqn.spaces import Spaces
from atari_dqn.state import State
from atari_dqn.transitions import Batch


class Update(NamedTuple):
    loss: float
    td_errors: np.ndarray
    mean_q: float


class Trained:
    """A network in training, with its lagging copy and its optimiser."""

    def __init__(self, network: keras.Model, settings: LearningSettings) -> None:
        self.online = network
        self.target = snapshot(network)
        self.optimizer = Adam(network.trainable_variables, settings.adam_epsilon, settings.max_grad_norm)

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor, learning_rate: tf.Tensor) -> None:
        self.optimizer.apply(tape.gradient(loss, self.online.trainable_variables), learning_rate)

    def variables(self) -> dict[str, list[tf.Variable]]:
        return {
            "online": self.online.variables,
            "target": self.target.variables,
            "optimizer": self.optimizer.variables,
        }


class Agent(ABC):
    """A subclass names the network that plays and those that it trains, and writes one gradient step."""

    def __init__(
        self,
        settings: LearningSettings,
        spaces: Spaces,
        player: keras.Model,
        networks: dict[str, Trained],
        explore: Exploration,
    ) -> None:
        self._settings, self._networks, self._explore = settings, networks, explore
        self._rng = generator(settings.seed, Stream.EXPLORATION)
        # The learner's thread has no device scope of its own, so the weights say where to compute.
        self._device = player.weights[0].value.device
        self.policy = Policy(player, spaces, settings.xla, self._device)
        self.updates, self._calibrated = 0, False
        self._compiled_updates = tf.function(self._updates, jit_compile=settings.xla, autograph=False)
        self._compiled_sync = tf.function(self._sync, jit_compile=settings.xla, autograph=False)

    @abstractmethod
    def _gradient_step(
        self, batch: Batch, learning_rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Learns from one batch of tensors. Returns the loss, the TD errors and the mean Q-value."""

    def _prepare(self, batch: Batch) -> Batch:
        """Work on a batch that is cheaper outside TensorFlow."""
        return batch

    def act(self, observations: np.ndarray, step: int) -> np.ndarray:
        """An action for each observation, exploring as much as is due at the run's `step`."""
        outputs = self.policy.outputs(observations)
        _require_finite(outputs, "network's output", step)
        return self._explore(outputs, step, self._rng)

    def exploration_level(self, step: int) -> float | None:
        return self._explore.level(step) if isinstance(self._explore, Scheduled) else None

    def learn(self, batch: Batch, step: int = 0, updates: int = 1) -> Update:
        """Takes one gradient step, or several on equal parts of the batch. `step` sets the learning rate."""
        return self.stage(batch, step, updates)()

    def stage(self, batch: Batch, step: int, updates: int) -> Callable[[], Update]:
        """Does the part of `learn` that needs Python's lock. Calling the result does the rest."""
        if not self._calibrated:
            copies = [model for each in self._networks.values() for model in (each.online, each.target)]
            calibrate(self.policy.network, copies, batch.observations)
            self._calibrated = True
        tensors = Batch(*map(tf.constant, self._prepare(batch)))
        rate = tf.constant(
            value_at(self._settings.learning_rate, step - self._settings.warmup_steps), tf.float32
        )

        def learn() -> Update:
            loss, td_errors, mean_q = (out.numpy() for out in self._compiled_updates(tensors, rate, updates))
            _require_finite(np.array([loss, mean_q]), "loss", step)
            self.updates += updates
            return Update(float(loss), td_errors, float(mean_q))

        return learn

    def _updates(self, batch: Batch, learning_rate: tf.Tensor, count: int) -> tuple[tf.Tensor, ...]:
        with tf.device(self._device):
            if count == 1:
                return self._gradient_step(batch, learning_rate)
            # One call for them all: on a small network the call costs more than the step.
            losses, td_errors, mean_qs = tf.map_fn(
                lambda part: self._gradient_step(part, learning_rate),
                Batch(*(tf.reshape(column, (count, -1, *column.shape[1:])) for column in batch)),
                fn_output_signature=(tf.float32,) * 3,
                parallel_iterations=1,
            )
            return tf.reduce_mean(losses), tf.reshape(td_errors, [-1]), tf.reduce_mean(mean_qs)

    def sync_target(self) -> None:
        """Moves the target networks `tau` of the way to the online ones."""
        self._compiled_sync()

    def _sync(self) -> None:
        tau = self._settings.tau
        for network in self._networks.values():
            for target, online in zip(network.target.weights, network.online.weights, strict=True):
                target.assign(online if tau == 1 else target + tau * (online - target))

    def weights_sha256(self) -> str:
        """Of the playing network's arrays: two saves of one model differ in their bytes."""
        return hashlib.sha256(b"".join(w.tobytes() for w in self.policy.network.get_weights())).hexdigest()

    def _variables(self) -> dict[str, list[tf.Variable]]:
        return {
            f"{name} {role}": variables
            for name, network in self._networks.items()
            for role, variables in network.variables().items()
        }

    def save(self) -> State:
        arrays = {name: [np.array(v.numpy()) for v in group] for name, group in self._variables().items()}
        for name, group in arrays.items():
            if not all(np.isfinite(array).all() for array in group):
                raise RunError(f"Training diverged: the {name} variables are not finite. {DIVERGED}")
        rng = self._rng.bit_generator.state
        return {"updates": self.updates, "calibrated": self._calibrated, "rng": rng, "variables": arrays}

    def restore(self, state: State) -> None:
        saved, variables = state["variables"], self._variables()
        for name, group in variables.items():
            if [array.shape for array in saved.get(name, [])] != [tuple(v.shape) for v in group]:
                raise InputError(f"The saved {name} variables do not fit. Use the network that was saved.")
        for name, group in variables.items():
            for variable, array in zip(group, saved[name], strict=True):
                variable.assign(array)
        self.updates, self._calibrated = state["updates"], state["calibrated"]
        self._rng.bit_generator.state = state["rng"]


DIVERGED = "The last checkpoint is intact. Try a lower --learning-rate, --max-grad-norm, or smaller rewards."


def _require_finite(values: np.ndarray, what: str, step: int) -> None:
    if not np.isfinite(values).all():
        raise RunError(f"Training diverged at step {step:,}: the {what} is not finite. {DIVERGED}")
