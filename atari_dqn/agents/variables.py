"""Names for a network's variables and a description of its layers, the same in every process."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import keras

# What a layer computes, as far as stock layers say it. Keras adds other keys from version to version.
TELLING = (
    *("activation", "units", "filters", "kernel_size", "strides", "padding", "pool_size", "rate"),
    *("use_bias", "trainable", "epsilon", "axis", "target_shape", "scale", "offset"),
)


def variable_names(network: keras.Model) -> list[str]:
    """One for each of `network.variables`, such as "conv1/kernel"."""
    owners = {id(each): name for name, layer in _named_layers(network) for each in layer.variables}
    names = (f"{owners.get(id(each), 'model')}/{_without_number(each.name)}" for each in network.variables)
    return list(_numbered(names))


def structure(network: keras.Model) -> list[Any]:
    """Differs between networks that compute differently, whatever their weights."""
    return [
        [name, type(layer).__name__, layer.compute_dtype, _telling_options(layer)]
        for name, layer in _named_layers(network)
    ]


def _telling_options(layer: keras.Layer) -> dict[str, str]:
    if not type(layer).__module__.startswith("keras.") or isinstance(layer, keras.layers.Lambda):
        return {}  # its code says what it does, and its `get_config` may not work
    options = layer.get_config()
    return {key: str(options[key]).replace("[", "(").replace("]", ")") for key in TELLING if key in options}


def _named_layers(network: keras.Model) -> Iterator[tuple[str, keras.Layer]]:
    layers = [layer for layer in _leaves(network) if not isinstance(layer, keras.layers.InputLayer)]
    # Keras numbers unnamed layers across the whole process: dense_7 today may be dense_2 tomorrow.
    return zip(_numbered(_without_number(layer.name) for layer in layers), layers, strict=True)


def _leaves(network: keras.Model) -> Iterator[keras.Layer]:
    for layer in network.layers:
        yield from _leaves(layer) if isinstance(layer, keras.Model) and layer.layers else [layer]


def _without_number(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def _numbered(names: Iterator[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for name in names:
        yield f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
