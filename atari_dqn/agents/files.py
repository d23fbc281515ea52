"""A network's .keras file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np

from atari_dqn.agents.builder import keras_defaults, require_stock_keras
from atari_dqn.agents.network import Network
from atari_dqn.plumbing.errors import REBUILD, InputError


@contextmanager
def _borrowed(model: keras.Model) -> Iterator[None]:
    weights = model.get_weights()
    try:
        yield
    finally:
        model.set_weights(weights)


def keras_file(model: keras.Model, weights: list[np.ndarray] | None = None) -> bytes:
    """The model as it is, or with other `weights`."""
    with tempfile.TemporaryDirectory() as folder, _borrowed(model):
        model.set_weights(weights or model.get_weights())
        model.save(path := Path(folder, "model.keras"))
        return path.read_bytes()


def with_weights_of(path: Path, network: Network) -> Network:
    with _borrowed(network.model):
        load_network(path, into=network.model)
        return network.copy()


def load_network(path: Path, into: keras.Model | None = None) -> keras.Model:
    """Opens a .keras file without running code from it, or reads its weights `into` a network."""
    require_stock_keras()
    try:
        if into is None:
            with keras_defaults():
                return keras.saving.load_model(path, compile=False, safe_mode=True)
        into.load_weights(path)
        return into
    except Exception as error:  # Keras raises many kinds, depending on where the file is broken
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"Cannot load {path}: {cause}\n{REBUILD} If it has layers of your own, "
            "pass the function that builds it as `network` to `evaluate` or `load_agent`."
        ) from error
