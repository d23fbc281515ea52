"""Runs the updates of any agent: compiles them, follows the schedules, syncs targets and saves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from atari_dqn.agents.compiled import Compiled
from atari_dqn.agents.normalizer import calibrate, normalizers
from atari_dqn.agents.objective import Objective
from atari_dqn.config.groups import LearningSettings
from atari_dqn.config.values import value_at
from atari_dqn.errors import InputError, RunError
from atari_dqn.seeds import Stream, generator
from atari_dqn.state import State

DIVERGED = "The last checkpoint is intact. Try a lower --learning-rate, --max-grad-norm, or smaller rewards."

Transform = Callable[[Any, np.random.Generator], Any]
"""Changes a batch of arrays before it is learned from. It keeps no state, and draws from that generator."""


class Update(NamedTuple):
    loss: float
    td_errors: np.ndarray
    mean_q: float


class Learner:
    """An update descends each objective in turn. The first one's figures are the ones reported."""

    def __init__(
        self,
        settings: LearningSettings,
        objectives: dict[str, Objective],
        pack: Callable[[np.ndarray], np.ndarray] = np.asarray,
        transform: Transform | None = None,
    ) -> None:
        self._settings, self.objectives, self._pack, self._transform = settings, objectives, pack, transform
        self._first, *_ = objectives.values()
        # The learner's thread has no device scope of its own, so the weights say where to compute.
        self.device = self._first.network.weights[0].value.device
        self.updates, self._staged_updates, self._calibrated = 0, 0, False
        self.logged: dict[str, float] = {}  # the further values of the last update
        self._loss_seed = int(generator(settings.seed, Stream.LOSS).integers(2**63))
        self._compiled_updates: dict[tuple[int, int], Compiled] = {}  # by the batch's size and the updates
        self._compiled_sync = Compiled(self._sync, self.device, settings.xla)
        self._chores = [
            (chore.due, Compiled(chore.work, self.device, False))
            for objective in objectives.values()
            for chore in objective.optimizer.chores
        ]

    def stage(self, batch: Any, step: int, updates: int) -> Callable[[], Update]:
        """Does the part of learning that needs Python's lock. Calling the result does the rest."""
        with tf.device(self.device):
            if not self._calibrated:
                self._calibrate(batch.observations)
            if self._transform:
                # Keyed, not running, because a restored loop stages its batch a second time.
                rng = generator(self._settings.seed, Stream.TRANSFORM, self._staged_updates)
                batch = self._transform(batch, rng)
            self._staged_updates += updates
            packed = {
                name: self._pack(getattr(batch, name)) for name in ("observations", "next_observations")
            }
            tensors = type(batch)(*map(tf.constant, batch._replace(**packed)))
            rate = value_at(self._settings.learning_rate, step - self._settings.warmup_steps)
            arguments = tensors, tf.constant(rate, tf.float32)
        if (key := (len(batch.weights), updates)) not in self._compiled_updates:
            self._compiled_updates[key] = Compiled(
                lambda batch, rate: self._updates(batch, rate, updates),
                self.device,
                self._settings.xla,
                *arguments,
            )

        def learn() -> Update:
            loss, td_errors, mean_q, logged = self._compiled_updates[key](*arguments)
            update = Update(float(loss), td_errors.numpy(), float(mean_q))
            require_finite(np.array([update.loss, update.mean_q]), "loss", step)
            self.updates += updates
            for due, work in self._chores:
                if due(self.updates - updates, self.updates):
                    work()
            self.logged = {name: float(value) for name, value in logged.items()}
            return update

        return learn

    def _calibrate(self, observations: np.ndarray) -> None:
        networks = [objective.network for objective in self.objectives.values()]
        calibrate(networks[-1], observations, others=networks)
        for objective in self.objectives.values():
            if normalizers(objective.network):
                objective.target.follow()
        self._calibrated = True

    def _update(self, batch: Any, learning_rate: tf.Tensor) -> tuple[Any, ...]:
        key = tf.stack([tf.constant(self._loss_seed, tf.int64), self._first.optimizer.iterations])
        (loss, losses), *_ = [each.descend(batch, key, learning_rate) for each in self.objectives.values()]
        logged = {name: tf.reduce_mean(tf.cast(each, tf.float32)) for name, each in losses.logged.items()}
        return loss, losses.td_errors, tf.reduce_mean(losses.q), logged

    def _updates(self, batch: Any, learning_rate: tf.Tensor, count: int) -> tuple[Any, ...]:
        if count == 1:
            return self._update(batch, learning_rate)
        # One call for them all: on a small network the call costs more than the step.
        parts = type(batch)(*(tf.reshape(column, (count, -1, *column.shape[1:])) for column in batch))
        names: list[str] = []  # known only once the loss has been traced

        def update(part: Any) -> tuple[tf.Tensor, tf.Tensor]:
            loss, td_errors, mean_q, logged = self._update(part, learning_rate)
            names[:] = logged
            return td_errors, tf.stack([loss, mean_q, *logged.values()])

        signature = (tf.float32, tf.float32)
        td_errors, figures = tf.map_fn(update, parts, fn_output_signature=signature, parallel_iterations=1)
        loss, mean_q, *logged = tf.unstack(tf.reduce_mean(figures, axis=0), 2 + len(names))
        return loss, tf.reshape(td_errors, [-1]), mean_q, dict(zip(names, logged, strict=True))

    def sync_target(self) -> None:
        self._compiled_sync()

    def _sync(self) -> None:
        for objective in self.objectives.values():
            objective.target.follow(self._settings.tau)

    def _variables(self) -> dict[str, dict[str, tf.Variable]]:
        return {
            f"{name} {role}": variables
            for name, objective in self.objectives.items()
            for role, variables in objective.variables().items()
        }

    def save(self) -> State:
        arrays = {
            group: {name: np.array(variable.numpy()) for name, variable in variables.items()}
            for group, variables in self._variables().items()
        }
        for group, named in arrays.items():
            if not all(np.isfinite(array).all() for array in named.values()):
                raise RunError(f"Training diverged: the {group} variables are not finite. {DIVERGED}")
        return {"updates": self.updates, "calibrated": self._calibrated, "variables": arrays}

    def restore(self, state: State) -> None:
        pairs = []
        for group, variables in self._variables().items():
            saved = state["variables"].get(group, {})
            if isinstance(saved, list) and len(saved) == len(variables):  # format 1 kept them in order
                saved = dict(zip(variables, saved, strict=True))
            shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
            if isinstance(saved, list) or {name: array.shape for name, array in saved.items()} != shapes:
                raise InputError(f"The saved {group} variables do not fit. Use the network that was saved.")
            pairs += [(variable, saved[name]) for name, variable in variables.items()]
        for variable, array in pairs:
            variable.assign(array)
        self.updates = self._staged_updates = state["updates"]
        self._calibrated = state["calibrated"]


def require_finite(values: np.ndarray, what: str, step: int) -> None:
    if not np.isfinite(values).all():
        raise RunError(f"Training diverged at step {step:,}: the {what} is not finite. {DIVERGED}")
