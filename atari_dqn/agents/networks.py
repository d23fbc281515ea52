"""The networks. They use stock Keras layers only, so a saved one opens without this package."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers

from atari_dqn.agents.halving import halving_layers
from atari_dqn.config.groups import NetworkSettings
from atari_dqn.errors import InputError
from atari_dqn.seeds import Stream, generator
from atari_dqn.spaces import STACK_SIZE, Spaces

NetworkFactory = Callable[[Spaces], keras.Model]

CONVOLUTIONS = {  # filters, size, stride
    "nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),  # Mnih et al. (2015)
    "light": ((16, 2, 2), (32, 3, 3)),  # on frames of half the size
}
NORMALIZER = "normalize"
# What moves on a screen is a few pixels far from the mean frame, so one deviation would make them huge.
FRAME_DEVIATIONS = 4
STILL_GAIN = 0.2  # of what stands still, in the light network


def build_network(config: NetworkSettings, spaces: Spaces) -> keras.Model:
    """The policy network: observations in; Q-values out, or for continuous actions the action."""
    builder = _Builder(config, spaces, number=0)
    features = builder.dense_layers(builder.features())
    if not spaces.discrete:
        low, high = np.array(spaces.action_low), np.array(spaces.action_high)
        unit = builder.head(features, spaces.outputs, "unit_action", activation="tanh")
        outputs = _rescale(unit, (high - low) / 2, (high + low) / 2, "action")
    elif config.dueling:  # Wang et al. (2016): Q = V + A - mean(A)
        advantages = builder.head(features, spaces.outputs, "advantages")
        column = layers.Reshape((spaces.outputs, 1), name="advantage_column")(advantages)
        mean = layers.GlobalAveragePooling1D(name="mean_advantage")(column)
        baseline = layers.Subtract(name="baseline")([builder.head(features, 1, "value"), mean])
        outputs = layers.Add(name="q_values")([advantages, baseline])
    else:
        outputs = builder.head(features, spaces.outputs, "q_values")
    return keras.Model(builder.observations, outputs, name="policy")


def build_critic(config: NetworkSettings, spaces: Spaces) -> keras.Model:
    """Observations and continuous actions in, one Q-value out."""
    builder = _Builder(config, spaces, number=1)
    actions = keras.Input(spaces.action_shape, name="actions")
    low, high = np.array(spaces.action_low), np.array(spaces.action_high)
    unit = _rescale(actions, 2 / (high - low), -(high + low) / (high - low), "unit_action")
    features = builder.dense_layers(layers.Concatenate(name="joined")([builder.features(), unit]))
    return keras.Model([builder.observations, actions], builder.head(features, 1, "q_value"), name="critic")


def build_custom(factory: NetworkFactory, config: NetworkSettings, spaces: Spaces) -> keras.Model:
    keras.utils.set_random_seed(config.seed)
    network = factory(spaces)
    outputs = network(np.zeros((1, *spaces.observation_shape), spaces.observation_dtype))
    if getattr(outputs, "shape", None) != (1, spaces.outputs):
        raise InputError(f"The network must give one output of shape (N, {spaces.outputs}).")
    return network


def calibrate(player: keras.Model, others: list[keras.Model], observations: np.ndarray) -> None:
    """Fits a new network's input normalisation, if it has one, and gives it to the other networks too."""
    for normalizer in _normalizers([player]):
        if not normalizer.moving_mean.numpy().any():  # trained weights come with theirs
            inputs = keras.Model(player.inputs[0], normalizer.input)(observations).numpy().astype(np.float32)
            mean, variance = inputs.mean(axis=0), inputs.var(axis=0)
            if observations.ndim > 2:
                variance = np.full_like(variance, FRAME_DEVIATIONS**2 * variance.mean())
            normalizer.set_weights([mean, np.where(variance > 1e-8, variance, 1)])
        for other in _normalizers(others):
            other.set_weights(normalizer.get_weights())


def _normalizers(networks: list[keras.Model]) -> list[keras.Layer]:
    return [layer for network in networks for layer in network.layers if layer.name == NORMALIZER]


def _rescale(tensor: Any, scale: np.ndarray, offset: np.ndarray, name: str) -> Any:
    return layers.Rescaling(scale.tolist(), offset.tolist(), name=name)(tensor)


def _favour_motion(stacks: Any) -> Any:
    """Takes most of each pixel's mean over the stack away, or missing bricks would drown a small ball."""
    mix = (np.eye(STACK_SIZE) - (1 - STILL_GAIN) / STACK_SIZE) / 255
    layer = layers.Conv2D(STACK_SIZE, 1, use_bias=False, trainable=False, name="motion")
    mixed = layer(stacks)
    layer.set_weights([mix[None, None]])
    return mixed


class _Builder:
    """Makes layers whose first weights depend on the run's seed alone, not on Keras's global state."""

    def __init__(self, settings: NetworkSettings, spaces: Spaces, number: int) -> None:
        if spaces.frames == (settings.architecture == "mlp"):
            raise InputError(f"architecture='{settings.architecture}' does not fit {spaces.describe()}.")
        self._settings, self._frames = settings, spaces.frames
        self._precision = "mixed_bfloat16" if settings.bfloat16 else "float32"  # weights stay float32
        self._rng = generator(settings.seed, Stream.WEIGHTS).spawn(number + 1)[number]
        self.observations = keras.Input(
            spaces.observation_shape, dtype=spaces.observation_dtype, name="observations"
        )

    def _hidden_options(self) -> dict[str, Any]:
        initializer = keras.initializers.GlorotUniform(int(self._rng.integers(2**31)))
        return {"kernel_initializer": initializer, "dtype": self._precision}

    def features(self) -> Any:
        x = self.observations
        if self._settings.architecture == "light":
            # On a CPU, moving the input through memory costs more than the arithmetic does.
            x = _favour_motion(halving_layers(x))
        elif self._frames:
            x = layers.Rescaling(1 / 255, name="scale", dtype=self._precision)(x)
        if self._settings.normalize:
            # Frozen, this is a mean and a variance per input that are saved with the weights.
            normalizer = layers.BatchNormalization(
                center=False,
                scale=False,
                epsilon=1e-12,
                trainable=False,
                name=NORMALIZER,
                dtype=self._precision,
            )
            flat = layers.Flatten(name="flat_input", dtype=self._precision)(x)
            x = layers.Reshape(x.shape[1:], name="normalized", dtype=self._precision)(normalizer(flat))
        for number, convolution in enumerate(CONVOLUTIONS.get(self._settings.architecture, ()), 1):
            x = layers.Conv2D(
                *convolution, activation="relu", name=f"conv{number}", **self._hidden_options()
            )(x)
        return layers.Flatten(name="flatten")(x)

    def dense_layers(self, x: Any) -> Any:
        for number, width in enumerate(self._settings.hidden, 1):
            x = layers.Dense(width, name=f"dense{number}", **self._hidden_options())(x)
            if self._settings.layer_norm:
                x = layers.LayerNormalization(name=f"norm{number}")(x)
            x = layers.ReLU(name=f"relu{number}")(x)
        return x

    def head(self, x: Any, width: int, name: str, activation: str | None = None) -> Any:
        # From zero, early targets are rewards and not the noise of a random network.
        return layers.Dense(width, activation, kernel_initializer="zeros", name=name)(x)
