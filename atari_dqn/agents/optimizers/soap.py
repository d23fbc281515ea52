"""SOAP (Vyas et al., 2024): Adam on each weight matrix, in axes in which its gradients are uncorrelated.

Adam gives every weight a step size of its own, but cannot see that weights move together. Turning the
gradient onto the eigenvectors of its own statistics takes that out, so each update achieves more.
"""

import math

import tensorflow as tf

from atari_dqn.agents.hooks import Hook
from atari_dqn.agents.optimizers import Optimizer
from atari_dqn.config.values import crossings

BETA_1, BETA_2 = 0.9, 0.99
STATISTICS_EVERY, STATISTICS_DECAY = 4, 0.96  # in updates
BASES_EVERY = 128  # and at each power of two before that, while the gradients change fast
LONGEST_AXIS = 320  # turning a longer one costs more than it gives
CHANNELS = 32  # assumed where the real number is not given


class Soap(Optimizer):
    def __init__(self, weights: dict[str, tf.Variable], epsilon: float, channels: int | None = None) -> None:
        """`channels` are those of the feature map that the dense layers read, or 0 if there is none."""
        self.iterations = tf.Variable(0, dtype=tf.int64)
        self._epsilon = epsilon
        self._states = [
            _State(weight, _as_matrix(tuple(weight.shape), channels)) for weight in weights.values()
        ]
        self.variables = {"iterations": self.iterations} | {
            f"{kind}/{name}": variable
            for name, state in zip(weights, self._states, strict=True)
            for kind, variable in state.variables().items()
        }
        self.hooks = {
            "statistics": Hook(_statistics_due, self._observe),
            "bases": Hook(_bases_due, self._renew_bases),
        }

    def apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None:
        t = tf.cast(self.iterations.assign_add(1), tf.float32)
        rate = learning_rate * tf.sqrt(1 - BETA_2**t) / (1 - BETA_1**t)
        for state, gradient in zip(self._states, gradients, strict=True):
            state.step(gradient, rate, self._epsilon)

    def _observe(self, key: tf.Tensor) -> None:
        for state in self._states:
            state.observe()

    def _renew_bases(self, key: tf.Tensor) -> None:
        for state in self._states:
            state.renew_bases()


def _statistics_due(before: int, after: int) -> bool:
    return crossings(before, after, STATISTICS_EVERY) > 0


def _bases_due(before: int, after: int) -> bool:
    early = before < BASES_EVERY and after.bit_length() > before.bit_length()
    return _statistics_due(before, after) and (early or crossings(before, after, BASES_EVERY) > 0)


class _State:
    """Of one weight array. Adam's two moments are kept in the turned axes."""

    def __init__(self, weight: tf.Variable, shape: tuple[int, ...]) -> None:
        self._weight, self._shape = weight, shape
        sizes = {axis: size for axis, size in enumerate(self._shape) if size <= LONGEST_AXIS}
        sizes = sizes if len(self._shape) > 1 else {}
        self._mean, self._square = tf.Variable(tf.zeros(self._shape)), tf.Variable(tf.zeros(self._shape))
        self._gradient = tf.Variable(tf.zeros(self._shape))  # not saved: `observe` follows its update at once
        self._statistics = {axis: tf.Variable(tf.zeros((size, size))) for axis, size in sizes.items()}
        self._bases = {axis: tf.Variable(tf.eye(size)) for axis, size in sizes.items()}

    def variables(self) -> dict[str, tf.Variable]:
        return (
            {"mean": self._mean, "square": self._square}
            | {f"statistics{axis}": variable for axis, variable in self._statistics.items()}
            | {f"basis{axis}": variable for axis, variable in self._bases.items()}
        )

    def step(self, gradient: tf.Tensor, rate: tf.Tensor, epsilon: float) -> None:
        gradient = tf.reshape(gradient, self._shape)
        self._gradient.assign(gradient)
        turned = _turn(gradient, self._bases)
        mean = self._mean.assign(BETA_1 * self._mean + (1 - BETA_1) * turned)
        square = self._square.assign(BETA_2 * self._square + (1 - BETA_2) * tf.square(turned))
        change = _turn(rate * mean * tf.math.rsqrt(square + epsilon**2), self._bases, back=True)
        self._weight.assign_sub(tf.reshape(change, self._weight.shape))

    def observe(self) -> None:
        gradient = self._gradient.value()
        for axis, statistics in self._statistics.items():
            others = [each for each in range(len(self._shape)) if each != axis]
            statistics.assign(
                STATISTICS_DECAY * statistics + tf.tensordot(gradient, gradient, [others, others])
            )

    def renew_bases(self) -> None:
        for axis, basis in self._bases.items():
            statistics = self._statistics[axis]
            # Scaled and padded, or the tiny numbers of units that never fire would slow the solver down.
            scaled = tf.math.divide_no_nan(statistics, tf.linalg.trace(statistics)) + 1e-9 * tf.eye(
                basis.shape[0]
            )
            _, new_basis = tf.linalg.eigh(scaled)
            old_to_new = tf.matmul(basis, new_basis, transpose_a=True)
            self._mean.assign(_turn(self._mean.value(), {axis: old_to_new}))
            self._square.assign(_turn(self._square.value(), {axis: tf.square(old_to_new)}))
            basis.assign(new_basis)


def _as_matrix(shape: tuple[int, ...], channels: int | None) -> tuple[int, ...]:
    """Inputs by outputs. A long row of inputs is a feature map, whose places and channels turn apart."""
    if len(shape) < 2:
        return shape
    inputs, outputs = math.prod(shape[:-1]), shape[-1]
    channels = (shape[-2] if len(shape) == 4 and channels is not None else channels) or CHANNELS
    if inputs > LONGEST_AXIS and inputs % channels == 0:
        return inputs // channels, channels, outputs
    return inputs, outputs


def _turn(array: tf.Tensor, bases: dict[int, tf.Tensor], back: bool = False) -> tf.Tensor:
    """The array's coordinates in the bases' columns, along each of their axes."""
    shape = array.shape
    for axis, basis in bases.items():
        if axis == len(shape) - 1:
            array = tf.matmul(tf.reshape(array, (-1, shape[axis])), basis, transpose_b=back)
        else:
            array = tf.matmul(basis, tf.reshape(array, (*shape[: axis + 1], -1)), transpose_a=not back)
    return tf.reshape(array, shape)
