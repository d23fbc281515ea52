"""Other ways to compute a network than its saved Keras layers. None of them reaches model.keras."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.spaces import FORBIDDEN, Spaces


class View(NamedTuple):
    """`forward(pack(observations))` gives the head's outputs, from the weights of the saved network."""

    forward: Callable[..., Any]
    pack: Callable[[np.ndarray], np.ndarray] = np.asarray  # work that is cheaper outside TensorFlow
    arithmetic: str = "layers"  # views of another name may differ in the last bits


def masked(view: View, spaces: Spaces) -> View:
    """Gives forbidden actions the worst value, so no policy, target rule or loss needs to know of masks."""
    if not spaces.masked:
        return view

    def forward(observations: tf.Tensor, training: bool = False) -> tf.Tensor:
        outputs = view.forward(observations, training=training)
        allowed = observations[:, -spaces.outputs :] > 0
        return tf.where(allowed[(..., *(None,) * (outputs.shape.rank - 2))], outputs, FORBIDDEN)

    return view._replace(forward=forward)


class Copy:
    """A view with a second set of weights. It copies no layer, so it works for any Keras model."""

    def __init__(self, network: keras.Model, forward: Callable[..., Any]) -> None:
        self._network, self._forward = network, forward
        self.variables = [tf.Variable(variable.value, trainable=False) for variable in network.variables]

    def __call__(self, inputs: Any, training: bool = False) -> Any:
        with keras.StatelessScope(list(zip(self._network.variables, self.variables, strict=True))):
            return self._forward(inputs, training=training)

    def follow(self, share: float = 1.0) -> None:
        """Moves this share of the way to the network's weights."""
        weights = {id(weight) for weight in self._network.weights}  # and not the states of random layers
        for original, copy in zip(self._network.variables, self.variables, strict=True):
            if id(original) in weights:
                copy.assign(original.value if share == 1 else copy + share * (original.value - copy))
