"""Hooks: work between updates, such as moving the target network, with variables that are saved."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf


class Hook(NamedTuple):
    due: Callable[[int, int], bool]  # from the number of updates before and after the last batch
    work: Callable[[tf.Tensor], None]  # compiled once; it gets a key whose second number counts the updates
    variables: Mapping[str, tf.Variable] = {}
    xla: bool = False  # whether the run's `xla` may compile it
