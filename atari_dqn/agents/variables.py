"""Names for variables that are the same in every process."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from atari_dqn.agents.terms import Networks, Term
from atari_dqn.plumbing.errors import InputError

OF_A_TERM = "terms/"  # starts the name of a variable that a term of the loss brought


def variable_names(model: keras.Model) -> list[str]:
    """One for each of `model.variables`, such as "conv1/kernel"."""
    owners = {id(each): name for name, layer in named_layers(model) for each in layer.variables}
    names = (f"{owners.get(id(each), 'model')}/{_without_number(each.name)}" for each in model.variables)
    return list(_numbered(names))


def term_variables(terms: dict[str, Term], networks: Networks, batch: Any) -> dict[str, tf.Variable]:
    """Those that the terms use besides the two networks. Tracing finds them wherever they are kept."""
    known = {id(each) for network in networks[:2] for each in network.variables.values()}
    found: dict[str, tf.Variable] = {}
    for name, term in terms.items():
        call = tf.function(partial(_trace, term, networks), autograph=False)
        try:
            traced = call.get_concrete_function(batch, tf.zeros(2, tf.int64))
        except ValueError as error:
            if "singleton tf.Variable" not in str(error):
                raise
            raise InputError("Your loss makes a layer at each call. Make it once, in a class.") from error
        used = {id(each.handle): each for each in traced.variables if id(each) not in known}
        new = [used[id(each)] for each in traced.captured_inputs if id(each) in used]  # in the order of use
        names = _numbered(re.sub(r".*/|(_\d+)?:\d+$", "", each.name) for each in new)
        found |= {f"{OF_A_TERM}{name}/{short}": each for short, each in zip(names, new, strict=True)}
        known.update(map(id, new))
    return found


def _trace(term: Term, *arguments: Any) -> None:
    term(*arguments)


def named_layers(network: keras.Model) -> Iterator[tuple[str, keras.Layer]]:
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
