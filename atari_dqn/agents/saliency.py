"""Which parts of the screen a decision rests on."""

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.network import Network
from atari_dqn.agents.networks import as_taken, never_alone
from atari_dqn.plumbing.errors import InputError


class GradCam:
    """Grad-CAM (Selvaraju et al., 2017) on the last convolution, with each gradient left in its place.

    The paper averages gradients over the picture, which suits networks that do the same. A dense layer
    reads each place with weights of its own, and averaging would light places that it ignores.
    """

    def __init__(self, source: Network) -> None:
        network, self._in_use = source.model, source.in_use
        self._variables = [each for each in source.variables.values() if each.dtype.is_floating]
        convolutions = [layer for layer in network.layers if isinstance(layer, keras.layers.Conv2D)]
        if not convolutions:
            raise InputError("This network has no Conv2D layer to lay over the screen.")
        self._model = keras.Model(network.inputs[0], [convolutions[-1].output, network.outputs[0]])
        self._compiled = tf.function(self._evidence, autograph=False)

    def _evidence(self, observations: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape, self._in_use():
            tape.watch(self._variables)  # a copy's are not trainable
            features, q_values = self._model(as_taken(self._model, observations))
            chosen = q_values[0, action]
        return tf.nn.relu(tf.reduce_sum(tape.gradient(chosen, features) * features, axis=-1))[0]

    def __call__(self, observation: np.ndarray, action: int) -> np.ndarray:
        """A coarse map of the screen, from 0 to 1, of what raises this action's Q-value."""
        evidence = self._compiled(never_alone(observation[None]), tf.constant(action)).numpy()
        return evidence.astype(np.float32) / (float(evidence.max()) or 1)
