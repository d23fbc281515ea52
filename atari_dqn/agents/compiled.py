"""Compiles a function for a device, so that any thread can call it."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


class Compiled:
    """Traces `function` once for these arguments, which may be `tf.TensorSpec`s."""

    def __init__(self, function: Callable[..., Any], device: str, xla: bool, *arguments: Any) -> None:
        self._function = function  # which keeps its variables alive
        self._device = device  # another thread does not inherit the caller's device scope
        with tf.device(device):
            traced = tf.function(function, jit_compile=xla, autograph=False).get_concrete_function(*arguments)
        self._traced, self._variables = traced, traced.captured_inputs
        # Given one thread, it should take one core, and not get in the way of the emulator and of acting.
        one_thread = "CPU" in device and tf.config.threading.get_intra_op_parallelism_threads() == 1
        in_a_row = one_thread and not xla and not _calls_functions(traced.graph)
        self._executor = "SINGLE_THREADED_EXECUTOR" if in_a_row else None

    def __call__(self, *tensors: Any) -> Any:
        with tf.device(self._device), tf.experimental.function_executor_type(self._executor):
            # Calling `_traced` itself would check every variable again, while it holds Python's lock.
            flat = [each for each in tf.nest.flatten(tensors) if each is not None]
            return self._traced.inference_fn.call_preflattened(flat + self._variables)


def _calls_functions(graph: tf.Graph) -> bool:
    """A loop or a branch waits for a further thread, which that executor may never get."""
    return bool(graph.as_graph_def().library.function)
