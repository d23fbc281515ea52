"""A torso, dense layers and a head. All are stock Keras layers, so a saved network opens anywhere."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import keras
import numpy as np
from keras import layers

from atari_dqn.agents.builder import Builder, keras_defaults, require_stock_keras
from atari_dqn.agents.heads import Head, output_layer
from atari_dqn.agents.heads.quantile import QuantileHead
from atari_dqn.agents.heads.scalar import ScalarHead
from atari_dqn.agents.variables import structure
from atari_dqn.agents.views import View, masked
from atari_dqn.config.groups import NetworkSettings
from atari_dqn.config.parts import TORSOS
from atari_dqn.errors import InputError
from atari_dqn.spaces import Spaces

NetworkFactory = Callable[[Spaces], keras.Model]


def choose_head(settings: NetworkSettings) -> Head:
    return QuantileHead(settings.quantiles) if settings.quantiles else ScalarHead()


def build_network(config: NetworkSettings, spaces: Spaces) -> keras.Model:
    """The policy network: observations in; Q-values out, or for continuous actions the action."""
    return _build(config, spaces)[0]


@keras_defaults()
def _build(settings: NetworkSettings, spaces: Spaces) -> tuple[keras.Model, Any]:
    """The network, and the outputs inside it that learn."""
    builder = Builder(settings, spaces, number=0)
    observations, features = _torso_layers(settings, spaces, builder)
    features = builder.dense_layers(features)
    if spaces.discrete:
        learning, playing = choose_head(settings).build(features, spaces.outputs, settings.dueling)
    else:
        low, high = np.array(spaces.action_low), np.array(spaces.action_high)
        unit = output_layer(spaces.outputs, "unit_action", activation="tanh")(features)
        learning = playing = _rescale(unit, (high - low) / 2, (high + low) / 2, "action")
    return keras.Model(observations, playing, name="policy"), learning


@keras_defaults()
def build_critic(settings: NetworkSettings, spaces: Spaces) -> keras.Model:
    """Observations and continuous actions in, one Q-value out."""
    builder = Builder(settings, spaces, number=1)
    observations, features = _torso_layers(settings, spaces, builder)
    actions = keras.Input(spaces.action_shape, name="actions")
    low, high = np.array(spaces.action_low), np.array(spaces.action_high)
    unit = _rescale(actions, 2 / (high - low), -(high + low) / (high - low), "unit_action")
    features = builder.dense_layers(layers.Concatenate(name="joined")([features, unit]))
    return keras.Model([observations, actions], output_layer(1, "q_value")(features), name="critic")


def build_custom(factory: NetworkFactory, config: NetworkSettings, spaces: Spaces) -> keras.Model:
    require_stock_keras()
    keras.utils.set_random_seed(config.seed)
    network = factory(spaces)
    outputs = network(np.zeros((1, *spaces.observation_shape), spaces.observation_dtype))
    if getattr(outputs, "shape", None) != (1, spaces.outputs):
        raise InputError(f"The network must give one output of shape (N, {spaces.outputs}).")
    return network


def learning_view(network: keras.Model, settings: NetworkSettings, spaces: Spaces) -> View:
    """The fastest way to the head's outputs."""
    view = stock_view(network, settings, spaces)
    if not view and settings.quantiles:
        raise InputError("--quantiles needs the network that the settings describe, not one of your own.")
    return masked(view or View(network), spaces)


@keras_defaults()
def stock_view(network: keras.Model, settings: NetworkSettings, spaces: Spaces) -> View | None:
    """Only the network that the settings describe is looked into, so a layer's name alone decides nothing."""
    if TORSOS[settings.architecture].fits(spaces):
        described, outputs = _build(settings, spaces)
        if structure(described) == structure(network):
            head = next(layer.name for layer in described.layers if layer.output is outputs)
            up_to_head = keras.Model(network.inputs[0], network.get_layer(head).output)
            return getattr(_torso(settings), "fast_view", View)(up_to_head)
    return None


def playing_view(view: View, settings: NetworkSettings) -> View:
    """From a view of the head's outputs to one of the Q-values."""
    head = choose_head(settings)
    return view._replace(
        forward=lambda inputs, training: head.q_values(view.forward(inputs, training=training))
    )


def _torso(settings: NetworkSettings) -> ModuleType:
    return import_module(f"atari_dqn.agents.torsos.{settings.architecture}")


def _torso_layers(settings: NetworkSettings, spaces: Spaces, builder: Builder) -> tuple[Any, Any]:
    if not TORSOS[settings.architecture].fits(spaces):
        raise InputError(f"architecture='{settings.architecture}' does not fit {spaces.describe()}.")
    observations = keras.Input(spaces.observation_shape, dtype=spaces.observation_dtype, name="observations")
    return observations, layers.Flatten(name="flatten")(_torso(settings).build(observations, builder))


def _rescale(tensor: Any, scale: np.ndarray, offset: np.ndarray, name: str) -> Any:
    return layers.Rescaling(scale.tolist(), offset.tolist(), name=name)(tensor)
