"""A network that plays."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.compiled import Compiled
from atari_dqn.agents.network import Network
from atari_dqn.agents.networks import as_taken, never_alone
from atari_dqn.agents.saliency import GradCam
from atari_dqn.agents.variables import named_layers
from atari_dqn.plumbing.errors import InputError, suggest
from atari_dqn.plumbing.opencv import cv2
from atari_dqn.spaces import BATCH, FORBIDDEN, FRAME_SIZE, STACK_SIZE

NEAR_TIE = 1e-4  # of the largest Q-value, of which the size of a batch changes under a millionth


class Policy:
    """The greedy policy. Its methods take a batch of observations, or one, which gives no batch axis."""

    def __init__(self, source: Network, xla: bool = False, device: str = "") -> None:
        self.source, self.spaces, self.device, self._xla = source, source.spaces, device, xla
        self._probe = cache(self._build_probe)

    @property
    def network(self) -> keras.Model:
        """The Keras model or, for weights that are kept beside it, a copy that has them."""
        source = self.source
        if source.sources[0].value is next(iter(source.variables.values())):
            return source.model
        copy = keras.models.clone_model(source.model)
        copy.set_weights(source.weights())
        return copy

    def compile(self, function: Callable[..., Any], pack: Any, *more: tf.TensorSpec) -> Callable[..., Any]:
        """For batches of observations of any size. It gives arrays."""
        example = pack(np.zeros((1, *self.spaces.observation_shape), self.spaces.observation_dtype))
        signature = tf.nest.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype), example)
        compiled = Compiled(function, self.device, self._xla, signature, *more)

        def run(observations: np.ndarray, *rest: Any) -> Any:
            outputs = compiled(*map(tf.constant, tf.nest.flatten([pack(never_alone(observations)), *rest])))
            return tf.nest.map_structure(lambda output: output.numpy()[: len(observations)], outputs)

        return run

    @cached_property
    def _forward(self) -> Callable[..., Any]:
        return self.compile(lambda inputs: self.source(inputs), self.source.pack)

    def outputs(self, observations: Any) -> np.ndarray:
        """Q-values, or for continuous control the actions."""
        batch, pick = self.as_batch(observations)
        return self._forward(batch)[pick]

    def q_values(self, observations: Any) -> np.ndarray:
        if not self.spaces.discrete:
            raise InputError("This policy is an actor for continuous actions. It has no Q-values.")
        return self.outputs(observations)

    def probabilities(self, observations: Any) -> np.ndarray:
        """The softmax of the outputs: b(a|s), for a policy made by behaviour cloning."""
        return tf.nn.softmax(self.q_values(observations)).numpy()

    def act(self, observations: Any) -> np.ndarray:
        outputs = self.outputs(observations)
        return outputs.argmax(axis=-1) if self.spaces.discrete else outputs

    def play(self, observations: np.ndarray) -> np.ndarray:
        """`act` for up to ten episodes, with each action as a batch of ten gives it.

        Outputs differ in their last bits with the size of the batch, enough to flip a tie. So fewer
        episodes take the quicker, smaller batch only where no two actions are close.
        """
        if len(observations) < BATCH and self._rounds_finely:
            q_values = self.outputs(observations)
            second, best = np.sort(q_values, axis=1)[:, -2:].T
            if (best - second > NEAR_TIE * np.abs(q_values[q_values > FORBIDDEN / 2]).max()).all():
                return q_values.argmax(axis=1)
        return self.act(observations.take(range(BATCH), axis=0, mode="wrap"))[: len(observations)]

    @cached_property
    def _rounds_finely(self) -> bool:
        exact = all(layer.compute_dtype == "float32" for _, layer in named_layers(self.source.model))
        return exact and self.spaces.frames and len(self.spaces.action_names) > 1 and "GPU" not in self.device

    def grad_cam(self, observation: Any, action: int | None = None) -> np.ndarray:
        """An 84x84 map, from 0 to 1, of what raises the Q-value of this action, or else of the greedy one."""
        batch, _ = self.as_batch(observation)
        action = int(self.q_values(batch)[0].argmax()) if action is None else action
        if len(batch) > 1 or action not in range(self.spaces.outputs):
            raise InputError(f"Give one observation, and an action from 0 to {self.spaces.outputs - 1}.")
        return cv2.resize(self._grad_cam(self.spaces.inputs(batch[0]), action), (FRAME_SIZE, FRAME_SIZE))

    @cached_property
    def _grad_cam(self) -> GradCam:
        return GradCam(self.source)

    def activations(self, observations: Any, layers: str | Sequence[str]) -> Any:
        """The output of a named layer, or a dict of several. One frame counts as a still stack."""
        names = (layers,) if isinstance(layers, str) else tuple(layers)
        if self._is_one_frame(array := np.asarray(observations)):
            observations = np.tile(np.atleast_3d(array), STACK_SIZE)
        batch, pick = self.as_batch(observations)
        found = {name: output[pick] for name, output in self._probe(names)(batch).items()}
        return found[layers] if isinstance(layers, str) else found

    def layer(self, name: str) -> keras.Layer:
        known = [layer.name for layer in self.source.model.layers]
        if name not in known:
            raise InputError(f"No layer is named '{name}'.{suggest(name, known)} Layers: {', '.join(known)}.")
        return self.source.model.get_layer(name)

    def _build_probe(self, names: tuple[str, ...]) -> Any:
        model = keras.Model(self.source.model.inputs[0], {name: self.layer(name).output for name in names})

        def probe(inputs: tf.Tensor) -> Any:
            with self.source.in_use():
                return model(as_taken(model, inputs))

        return self.compile(probe, self.spaces.inputs)

    def _is_one_frame(self, array: np.ndarray) -> bool:
        spaces = self.spaces
        return spaces.frames and np.atleast_3d(array).shape == (
            *spaces.observation_shape[:2],
            spaces.channels,
        )

    def as_batch(self, observations: Any) -> tuple[np.ndarray, int | slice]:
        array, shape = np.asarray(observations), self.spaces.observation_shape
        if self._is_one_frame(array):
            raise InputError(
                "One frame shows no movement, so a policy needs a stack of the last four. To play from an "
                "environment's own observations, use `load_player`."
            )
        if shape not in (array.shape, array.shape[1:]):
            raise InputError(f"Expected observations of shape {shape} or a batch of them, not {array.shape}.")
        if self.spaces.frames and not np.issubdtype(array.dtype, np.integer):
            raise InputError(f"Frames must be uint8, from 0 to 255, not {array.dtype}.")
        batch = array.astype(self.spaces.observation_dtype, copy=False).reshape(-1, *shape)
        return batch, 0 if array.shape == shape else slice(None)
