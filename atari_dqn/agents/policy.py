"""A network that plays, and its .keras file."""

import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.builder import keras_defaults, require_stock_keras
from atari_dqn.agents.compiled import Compiled
from atari_dqn.agents.views import Copy, View, masked
from atari_dqn.errors import REBUILD, InputError, suggest
from atari_dqn.spaces import STACK_SIZE, Spaces


class Policy:
    """The greedy policy of a Keras `network`.

    Its methods take a batch of observations, one observation, or one 84x84 frame, which is repeated
    into a stack. For the last two, the result has no batch axis.
    """

    def __init__(
        self,
        network: keras.Model,
        spaces: Spaces,
        xla: bool = False,
        device: str = "",
        view: View | None = None,
    ) -> None:
        """`view` gives the same outputs as the network, faster."""
        self.network, self.spaces = network, spaces
        self.device = device
        self._forward = self._compile(view or masked(View(network), spaces), xla)
        self._probe = cache(self._build_probe)

    def _compile(self, view: View, xla: bool = False) -> Callable[[np.ndarray], Any]:
        example = view.pack(np.zeros((1, *self.spaces.observation_shape), self.spaces.observation_dtype))
        signature = tf.TensorSpec((None, *example.shape[1:]), example.dtype)
        compiled = Compiled(lambda inputs: view.forward(inputs, training=False), self.device, xla, signature)
        return lambda observations: compiled(tf.constant(view.pack(observations)))

    def outputs(self, observations: Any) -> np.ndarray:
        """Q-values, or for continuous control the actions."""
        batch, pick = self._as_batch(observations)
        return self._forward(batch).numpy()[pick]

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

    def activations(self, observations: Any, layers: str | Sequence[str]) -> Any:
        """The output of one named layer, or a dict of the outputs of several."""
        names = (layers,) if isinstance(layers, str) else tuple(layers)
        batch, pick = self._as_batch(observations)
        found = {name: output.numpy()[pick] for name, output in self._probe(names)(batch).items()}
        return found[layers] if isinstance(layers, str) else found

    def layer(self, name: str) -> keras.Layer:
        known = [layer.name for layer in self.network.layers]
        if name not in known:
            raise InputError(f"No layer is named '{name}'.{suggest(name, known)} Layers: {', '.join(known)}.")
        return self.network.get_layer(name)

    def _build_probe(self, names: tuple[str, ...]) -> Any:
        outputs = {name: self.layer(name).output for name in names}
        return self._compile(View(keras.Model(self.network.inputs[0], outputs)))

    def _as_batch(self, observations: Any) -> tuple[np.ndarray, int | slice]:
        array, shape = np.asarray(observations), self.spaces.observation_shape
        if (
            self.spaces.frames
            and array.ndim < 4
            and np.atleast_3d(array).shape == (*shape[:2], self.spaces.channels)
        ):
            array = np.tile(np.atleast_3d(array), STACK_SIZE)
        if shape not in (array.shape, array.shape[1:]):
            raise InputError(f"Expected observations of shape {shape} or a batch of them, not {array.shape}.")
        if self.spaces.frames and not np.issubdtype(array.dtype, np.integer):
            raise InputError(f"Frames must be uint8, from 0 to 255, not {array.dtype}.")
        batch = array.astype(self.spaces.observation_dtype, copy=False).reshape(-1, *shape)
        return batch, 0 if array.shape == shape else slice(None)


class FrozenPolicy(Policy):
    """Plays with the weights that the network had at the last `refresh`, while the network learns on."""

    def __init__(self, network: keras.Model, spaces: Spaces, xla: bool, device: str, view: View) -> None:
        copy = Copy(network, view.forward)
        super().__init__(network, spaces, xla, device, view._replace(forward=copy))
        self.refresh = Compiled(copy.follow, device, False)


def keras_file(network: keras.Model, weights: list[np.ndarray] | None = None) -> bytes:
    """The network as it is or, given `weights`, as it was when it had them."""
    current = network.get_weights()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        try:
            network.set_weights(weights or current)
            network.save(path)
        finally:
            network.set_weights(current)
        return path.read_bytes()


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
