"""Notices when a user's own network has other layers than those that its run was saved with."""

import hashlib

import keras

from atari_dqn.agents.variables import named_layers

# What a layer computes, as far as stock layers say it. Keras adds other keys from version to version.
TELLING = (
    *("activation", "units", "filters", "kernel_size", "strides", "padding", "pool_size", "rate"),
    *("use_bias", "trainable", "epsilon", "axis", "target_shape", "scale", "offset"),
)


def structure_mark(model: keras.Model) -> str:
    """Differs between networks that compute differently, whatever their weights."""
    layers = [
        [name, type(each).__name__, each.compute_dtype, _telling_options(each)]
        for name, each in named_layers(model)
    ]
    return hashlib.sha256(repr(layers).encode()).hexdigest()


def _telling_options(layer: keras.Layer) -> dict[str, str]:
    if not type(layer).__module__.startswith("keras.") or isinstance(layer, keras.layers.Lambda):
        return {}  # its code says what it does, and its `get_config` may not work
    options = layer.get_config()
    return {key: str(options[key]).replace("[", "(").replace("]", ")") for key in TELLING if key in options}
