"""Runs the updates of any agent: compiles them, follows the schedule, runs the hooks and saves."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from atari_dqn.agents.compiled import Compiled
from atari_dqn.agents.hooks.average import average
from atari_dqn.agents.losses import successors
from atari_dqn.agents.objective import Objective
from atari_dqn.agents.variables import OF_A_TERM
from atari_dqn.config.groups import LearningSettings
from atari_dqn.config.values import value_at
from atari_dqn.plumbing.errors import InputError, RunError
from atari_dqn.plumbing.state import State
from atari_dqn.seeds import Stream, generator
from atari_dqn.transitions import map_observations

log = logging.getLogger("atari_dqn")

DIVERGED = "The last checkpoint is intact. Try a lower --learning-rate, --max-grad-norm, or smaller rewards."

Transform = Callable[[Any, np.random.Generator], Any]
"""Changes a batch of arrays before it is learned from. It keeps no state, and draws from that generator."""


class Update(NamedTuple):
    loss: float
    td_errors: np.ndarray
    mean_q: float


class Learner:
    """An update descends each objective in turn. The first one's figures are reported, and the last plays."""

    def __init__(
        self, settings: LearningSettings, objectives: dict[str, Objective], transform: Transform | None = None
    ) -> None:
        self._settings, self.objectives, self._transform = settings, objectives, transform
        *_, player = objectives.values()
        self.network = self.published = player.networks.online
        if settings.average:
            self.published = self.network.copy()
            player.hooks["average"] = average(self.published, self.network, settings.average)
        # The learner's thread has no device scope of its own, so the weights say where to compute.
        self.device = next(iter(self.network.variables.values())).device
        self.updates = self._staged_updates = 0
        self.easing = [0, 0]  # the steps between which the learning rate rises from nothing
        self.inheriting = False  # from a smaller network, whose state lacks some variables
        self.logged: dict[str, float] = {}  # the further values of the last update
        # The key counts for itself, so that an optimiser's reset repeats no random numbers.
        self._key = tf.Variable([generator(settings.seed, Stream.LOSS).integers(2**63), 0], dtype=tf.int64)
        self._compiled_updates: dict[tuple[int, int], Compiled] = {}  # by the batch's size and the updates
        self._hooks = {
            f"{name} {role}": (
                hook,
                Compiled(partial(self._run, hook.work), self.device, settings.xla and hook.xla),
            )
            for name, objective in objectives.items()
            for role, hook in objective.hooks.items()
        }

    def _run(self, work: Callable[[tf.Tensor], None]) -> None:
        work(self._key.value())

    def learning_rate(self, step: int) -> float:
        start, end = self.easing
        share = min(1, max(0, step - start) / (end - start)) if end else 1
        return share * value_at(self._settings.learning_rate, self._settings.steps_learned(step))

    def stage(self, batch: Any, step: int, updates: int) -> Callable[[], Update]:
        """Does the part of learning that needs Python's lock. Calling the result does the rest."""
        with tf.device(self.device):
            for online, target, _ in (each.networks for each in self.objectives.values()):
                if not self._staged_updates and online.calibrate(online.spaces.inputs(batch.observations)):
                    target.follow(online)
            if self._transform:
                # Keyed, not running, because a restored loop stages its batch a second time.
                rng = generator(self._settings.seed, Stream.TRANSFORM, self._staged_updates)
                batch = self._transform(batch, rng)
            self._staged_updates += updates
            tensors = each_array(tf.constant, map_observations(batch, self.network.pack))
            arguments = tensors, tf.constant(self.learning_rate(step), tf.float32)
        if (size := (len(batch.weights), updates)) not in self._compiled_updates:
            function = partial(self._updates, count=updates) if updates > 1 else self._update
            self._compiled_updates[size] = Compiled(function, self.device, self._settings.xla, *arguments)

        def learn() -> Update:
            loss, td_errors, mean_q, logged = self._compiled_updates[size](*arguments)
            update = Update(float(loss), td_errors.numpy(), float(mean_q))
            require_finite(np.array([update.loss, update.mean_q]), "loss", step)
            self.updates += updates
            for hook, work in self._hooks.values():
                if hook.due(self.updates - updates, self.updates):
                    work()
            self.logged = {name: float(value) for name, value in logged.items()}
            return update

        return learn

    def _update(self, batch: Any, learning_rate: tf.Tensor) -> tuple[Any, ...]:
        key = self._key.assign_add([0, 1]) - [0, 1]
        if (ends := getattr(batch, "chain_ends", None)) is not None:  # computed only if a term uses them
            batch = batch._replace(
                next_observations=tf.nest.map_structure(successors, batch.observations, ends)
            )
        (loss, losses), *_ = [each.descend(batch, key, learning_rate) for each in self.objectives.values()]
        logged = {name: tf.reduce_mean(tf.cast(each, tf.float32)) for name, each in losses.logged.items()}
        return loss, losses.td_errors, tf.reduce_mean(losses.q), logged

    def _updates(self, batch: Any, learning_rate: tf.Tensor, count: int) -> tuple[Any, ...]:
        """One call for them all: on a small network the call costs more than the step."""
        parts = each_array(lambda column: tf.reshape(column, (count, -1, *column.shape[1:])), batch)
        names: list[str] = []  # known only once the loss has been traced

        def update(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            part = each_array(lambda column: column[index], parts)
            loss, td_errors, mean_q, logged = self._update(part, learning_rate)
            names[:] = logged
            return td_errors, tf.stack([loss, mean_q, *logged.values()])

        options = {"fn_output_signature": (tf.float32, tf.float32), "parallel_iterations": 1}
        td_errors, figures = tf.map_fn(update, tf.range(count), **options)
        loss, mean_q, *logged = tf.unstack(tf.reduce_mean(figures, axis=0), 2 + len(names))
        return loss, tf.reshape(td_errors, [-1]), mean_q, dict(zip(names, logged, strict=True))

    def sync_target(self) -> None:
        for name in self.objectives:
            self._hooks[f"{name} target"][1]()

    def _variables(self) -> dict[str, Any]:
        groups = {name: hook.variables for name, (hook, _) in self._hooks.items() if hook.variables}
        for name, each in self.objectives.items():
            groups |= {f"{name} online": each.variables, f"{name} optimizer": each.optimizer.variables}
        return groups

    def save(self) -> State:
        arrays = {
            group: {name: np.array(variable.numpy()) for name, variable in variables.items()}
            for group, variables in self._variables().items()
        }
        for group, named in arrays.items():
            if not all(np.isfinite(array).all() for array in named.values()):
                raise RunError(f"Training diverged: the {group} variables are not finite. {DIVERGED}")
        return {"updates": self.updates, "easing": self.easing, "variables": arrays}

    def restore(self, state: State) -> None:
        pairs = []
        for group, variables in self._variables().items():
            saved = state["variables"].get(group, {})
            if isinstance(saved, list):  # format 1 kept them in order
                saved = dict(zip(variables, saved, strict=True)) if len(saved) == len(variables) else {}
            if self.inheriting:
                variables = {name: variables[name] for name in saved}
            shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
            misfits = {name for name, _ in shapes.items() ^ {(name, saved[name].shape) for name in saved}}
            if any(OF_A_TERM not in name for name in misfits):
                raise InputError(f"The saved {group} variables do not fit. Use the network that was saved.")
            if misfits and group.endswith("online"):
                log.warning("The loss has other layers than were saved, so they start afresh.")
            pairs += [(variable, saved[name]) for name, variable in variables.items() if name not in misfits]
        for variable, array in pairs:
            variable.assign(array)
        self.updates = self._staged_updates = state["updates"]
        self.easing = state.get("easing", [0, 0])
        self._key[1].assign(self.updates)


def each_array(function: Callable[[Any], Any], batch: Any) -> Any:
    return tf.nest.map_structure(lambda array: None if array is None else function(array), batch)


def require_finite(values: np.ndarray, what: str, step: int) -> None:
    if not np.isfinite(values).all():
        raise RunError(f"Training diverged at step {step:,}: the {what} is not finite. {DIVERGED}")
