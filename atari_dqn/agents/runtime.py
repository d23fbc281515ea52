"""TensorFlow's threads and device. Neither can change once it has initialised, as in a notebook."""

import os
from contextlib import suppress

import keras
import tensorflow as tf

from atari_dqn.agents.variables import named_layers
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import cpu_flags, keep_freed_memory
from atari_dqn.plumbing.startup import ONEDNN
from atari_dqn.plumbing.stderr import silenced

on_device = tf.device


def start_tensorflow(threads: int, device: str, overlap: bool = False) -> tuple[int, str]:
    """Returns the threads really in use (0 for TensorFlow's default) and the name of the device.

    `overlap` runs two independent operations at once, such as acting and learning. It is exact for our
    networks, but where a user's skip connections share gradients, timing could reorder their sum.
    """
    gpus = tf.config.list_physical_devices("GPU")
    if device == "gpu" and not gpus:
        raise InputError("TensorFlow sees no GPU. Install the package's 'gpu' extra, or use --device cpu.")
    keep_freed_memory()
    on_gpu = bool(gpus) and device != "cpu"
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(2 if overlap else 1)
        if device == "cpu":
            tf.config.set_visible_devices([], "GPU")
        for gpu in gpus if on_gpu else ():
            tf.config.experimental.set_memory_growth(gpu, True)  # so that runs can share it
    with silenced():
        # The first operation initialises it, and the first in bfloat16 may complain of the processor.
        tf.matmul(*tf.ones((2, 1, 1), tf.bfloat16))
    if on_gpu:
        tf.config.experimental.enable_op_determinism()
    return tf.config.threading.get_intra_op_parallelism_threads(), "GPU:0" if on_gpu else "CPU:0"


def bfloat16_is_fast() -> bool:
    """It takes oneDNN and a processor with instructions for it. Elsewhere it is many times slower."""
    on_cpu = not tf.config.get_visible_devices("GPU")
    return on_cpu and os.environ.get(ONEDNN) != "0" and bool(cpu_flags() & {"avx512_bf16", "amx_bf16"})


def refuse_inexact_xla(model: keras.Model, device: str) -> None:
    if device.startswith("GPU") and any(
        "MaxPool" in type(layer).__name__ for _, layer in named_layers(model)
    ):
        raise InputError("On a GPU, XLA has no deterministic gradient for max pooling. Use --no-xla.")


def device_model(device: str) -> dict[str, str]:
    """Two models of GPU round differently."""
    if not device.startswith("GPU"):
        return {}
    details = tf.config.experimental.get_device_details(tf.config.list_physical_devices("GPU")[0])
    return {"gpu": details.get("device_name", "unknown")}
