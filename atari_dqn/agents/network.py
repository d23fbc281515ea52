"""A network as it learns and plays. Its Keras `model` has the same weights, and is what gets saved."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.heads import Head, Outputs
from atari_dqn.spaces import FORBIDDEN, FRAME_SIZE, Spaces


@dataclass(frozen=True, eq=False)
class Network:
    model: keras.Model
    spaces: Spaces
    head: Head
    forward: Callable[[Any, tf.Tensor | None, bool], Outputs]  # from the torso's output, a key and `training`
    variables: dict[str, tf.Variable]  # those of the model in its order, and then any that it leaves out
    sources: list[keras.Variable]  # the same, as the layers know them
    torso: Callable[[Any, bool], Any] = lambda inputs, training: inputs  # a plain model is all `forward`
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray  # work that is cheaper outside TensorFlow
    arithmetic: str = "layers"  # another name may give other last bits
    calibrate: Callable[[np.ndarray], bool] = lambda inputs: False  # says whether it changed a variable
    layers: dict[str, keras.Layer] = field(default_factory=dict)  # the stock ones
    channels: int = 0  # of the feature map that the dense layers read
    in_use: Callable[[], AbstractContextManager[Any]] = nullcontext  # makes the layers use `variables`

    def pack(self, observations: np.ndarray) -> Any:
        """The inputs for a batch of observations."""
        inputs = self.prepare(self.spaces.inputs(observations))
        masked_frames = self.spaces.frames and self.spaces.masked
        return (inputs, observations[:, FRAME_SIZE:, :, -1]) if masked_frames else inputs

    def feature_map(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """What the torso makes of the inputs."""
        with self.in_use():
            return self.torso(inputs[0] if self.spaces.frames and self.spaces.masked else inputs, training)

    def outputs(
        self, inputs: Any, key: tf.Tensor | None = None, training: bool = False, feature_map: Any = None
    ) -> Outputs:
        """Without a `key`, nothing in a stock network is random. A `feature_map` stands in for the torso."""
        spaces = self.spaces
        feature_map = self.feature_map(inputs, training) if feature_map is None else feature_map
        allowed: Any = ~np.isin(range(spaces.outputs), spaces.unseen)
        if spaces.masked:
            flags = inputs[1] if spaces.frames else inputs[:, -spaces.outputs :]
            flags = keras.ops.reshape(flags, (-1, np.prod(flags.shape[1:])))[:, : spaces.outputs] > 0
            allowed = flags & (allowed | ~tf.reduce_any(flags & allowed, axis=1, keepdims=True))
        with self.in_use():
            outputs = self.forward(feature_map, key, training)
        # With the worst value for forbidden actions, no policy, target rule or loss needs to know of masks.
        masks = spaces.masked or spaces.unseen
        return outputs._replace(q=tf.where(allowed, outputs.q, FORBIDDEN)) if masks else outputs

    def __call__(self, inputs: Any, training: bool = False, key: tf.Tensor | None = None) -> tf.Tensor:
        return self.outputs(inputs, key, training).q

    def copy(self) -> Network:
        """One with a second set of variables. It copies no layer, so this works for any Keras model."""
        variables = {name: tf.Variable(each, trainable=False) for name, each in self.variables.items()}
        pairs = list(zip(self.sources, variables.values(), strict=True))
        return replace(self, variables=variables, in_use=partial(keras.StatelessScope, pairs))

    def frozen(self) -> Network:
        """With its weights as constants, which a compiled function prepares only once."""
        pairs = [
            (source, tf.constant(each.numpy()))
            for source, each in zip(self.sources, self.variables.values(), strict=True)
        ]
        return replace(self, in_use=partial(keras.StatelessScope, pairs))

    def follow(self, leader: Network, share: Any = None) -> None:
        """Takes the leader's weights, or moves this share of the way to them."""
        for ours, theirs in zip(self.variables.values(), leader.variables.values(), strict=True):
            if ours.dtype.is_floating:  # and not the states of random layers
                ours.assign(theirs if share is None else ours + share * (theirs - ours))

    def weights(self) -> list[np.ndarray]:
        """As `model.set_weights` takes them."""
        ours = dict(zip(map(id, self.sources), self.variables.values(), strict=True))
        return [ours[id(weight)].numpy() for weight in self.model.weights]
