"""Optimisers: from the gradients of named weights to a change of those weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import tensorflow as tf


class Chore(NamedTuple):
    """Work between updates. `due` gets the number of updates before and after the last batch."""

    due: Callable[[int, int], bool]
    work: Callable[[], None]


class Optimizer(Protocol):
    chores: Sequence[Chore]
    iterations: tf.Variable
    variables: dict[str, tf.Variable]
    """All that it remembers, by name."""

    def apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None: ...
