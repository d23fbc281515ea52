"""Makes networks: a torso, dense layers and a head, or a Keras model of the user's own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from atari_dqn.agents.builder import Builder, keras_defaults, require_stock_keras
from atari_dqn.agents.heads import Head, Outputs
from atari_dqn.agents.heads.actor import Actor, rescaled
from atari_dqn.agents.heads.scalar import Scalar
from atari_dqn.agents.network import Network
from atari_dqn.agents.runtime import bfloat16_is_fast
from atari_dqn.agents.variables import variable_names
from atari_dqn.config.groups import NetworkSettings
from atari_dqn.config.parts import TORSOS
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.hyperparameters import signature
from atari_dqn.spaces import FRAME_SIZE, STACK_SIZE, Spaces

NetworkFactory = Callable[..., keras.Model]
STOCK = "policy"  # the name of every model that is built here


def build_network(config: NetworkSettings, spaces: Spaces) -> keras.Model:
    """The policy's Keras model: observations in; Q-values out, or for continuous actions the action."""
    return stock_network(config, spaces).model


@keras_defaults()
def stock_network(settings: NetworkSettings, spaces: Spaces, model: keras.Model | None = None) -> Network:
    """Given a `model` with the layers that these settings build, it takes that one and its weights."""
    builder, head = Builder(settings, spaces), choose_head(settings, spaces)
    torso, start, feature_map = _torso(builder)
    built = keras.Model(start, _top(head, feature_map, builder).q, name=STOCK)
    if model and _layout(model) == _layout(built):
        builder.layers |= {name: model.get_layer(name) for name in builder.layers}
    else:
        model = built
    shortcuts = getattr(torso, "SHORTCUTS", {})
    rounds = settings.bfloat16 and spaces.frames and bfloat16_is_fast()
    # Only updates are rounded, so that a policy plays alike on every machine.
    in_training = builder.for_pass(precision=tf.bfloat16 if rounds else tf.float32)
    return _network(
        model,
        spaces,
        head,
        partial(_keyed_top, head, builder),
        builder,
        torso=lambda x, training: torso.build(x, in_training if training else builder),
        calibrate=partial(builder.calibrate, model.inputs[0]),
        channels=feature_map.shape[-1] if len(feature_map.shape) > 2 else 0,
        **shortcuts | ({"arithmetic": "bfloat16"} if rounds else {}),
    )


def _layout(model: keras.Model) -> list[Any]:
    return sorted(
        (layer.name, [each.shape for each in layer.weights])
        for layer in model.layers
        if not isinstance(layer, layers.InputLayer)
    )


@keras_defaults()
def build_critic(settings: NetworkSettings, spaces: Spaces) -> Network:
    """Observations and continuous actions in, one Q-value out."""
    builder = Builder(settings, spaces, number=1)
    _, start, feature_map = _torso(builder)
    actions = keras.Input(spaces.action_shape, name="actions")
    low, high = np.array(spaces.action_low), np.array(spaces.action_high)
    unit = rescaled(actions, 2 / (high - low), -(high + low) / (high - low), "unit_action", builder)
    joined = layers.Concatenate(name="joined")([layers.Flatten(name="flatten")(feature_map), unit])
    q = builder.output("q_value", 1, builder.dense_layers(joined))
    model = keras.Model([start, actions], q, name="critic")
    return replace(plain_network(model, spaces), calibrate=partial(builder.calibrate, start))


def build_custom(factory: NetworkFactory, settings: NetworkSettings, spaces: Spaces) -> Network:
    """A factory that takes `head` hands it its features, and so gets the run's dense layers and head."""
    require_stock_keras()
    keras.utils.set_random_seed(settings.seed)
    builder, head, given = Builder(settings, spaces), choose_head(settings, spaces), []

    @keras_defaults()
    def add_head(features: keras.KerasTensor) -> keras.KerasTensor:
        given.append(features)
        return _top(head, features, builder).q

    options = {"head": add_head} if "head" in signature(factory).parameters else {}
    model = factory(replace(spaces, observation_shape=spaces.input_shape), **options)
    outputs = model(as_taken(model, np.zeros((1, *spaces.input_shape), spaces.observation_dtype)))
    if getattr(outputs, "shape", None) != (1, spaces.outputs):
        raise InputError(f"The network must give one output of shape (N, {spaces.outputs}).")
    if not given:
        return plain_network(model, spaces)
    torso = keras.Model(model.inputs[0], given[0])
    forward = partial(_keyed_top, head, builder)
    return _network(
        model, spaces, head, forward, builder, torso=lambda x, training: torso(x, training=training)
    )


def as_network(network: Network | keras.Model, settings: NetworkSettings, spaces: Spaces) -> Network:
    """A model of `build_network`, also a loaded one, gets its head back. Any other gives Q-values alone."""
    if isinstance(network, Network):
        return network
    if not _is_stock(network):
        return plain_network(network, spaces)
    blocks = sum(isinstance(layer, layers.Subtract) and "block" in layer.name for layer in network.layers)
    settings = settings.model_copy(update={"grow_at": (0,) * blocks})  # as far as it had grown
    if (stock := stock_network(settings, spaces, network)).model is not network:
        raise InputError(
            "This model was built with other settings for its network. Give the agent the same ones."
        )
    return stock


def for_playing(model: keras.Model, settings: NetworkSettings, spaces: Spaces) -> Network:
    """In the quicker form in which it learned, if it is the network that its settings describe."""
    fits = (
        _is_stock(model) and spaces.frames and spaces.discrete and TORSOS[settings.architecture].fits(spaces)
    )
    if fits and (stock := stock_network(settings, spaces, model)).model is model:
        return stock
    return plain_network(model, spaces)


def _is_stock(model: keras.Model) -> bool:
    return model.name == STOCK and model.layers[0].name == "observations"


def plain_network(model: keras.Model, spaces: Spaces) -> Network:
    return _network(model, spaces, Scalar(NetworkSettings()), _through_model(model))


def as_layers(network: Network, model: keras.Model) -> Network:
    """The network as its Keras model computes it, with no shortcut."""
    plain: dict[str, Any] = {"torso": Network.torso, "prepare": lambda inputs: inputs, "arithmetic": "layers"}
    return replace(network, forward=_through_model(model), **plain)


def _through_model(model: keras.Model) -> Callable[..., Outputs]:
    return lambda x, key, training: Outputs(None, q := model(as_taken(model, x), training=training), q)


def as_taken(model: keras.Model, observations: Any) -> Any:
    """A model from elsewhere may take its stack of frames first, as Gymnasium's wrappers give it."""
    shapes = [tuple(each.shape[1:]) for each in getattr(model, "inputs", None) or ()]
    first = shapes == [(STACK_SIZE, FRAME_SIZE, FRAME_SIZE)]
    return keras.ops.transpose(observations, (0, 3, 1, 2)) if first else observations


def never_alone(batch: np.ndarray) -> np.ndarray:
    """Doubles a lone picture. With AVX2, oneDNN convolves a batch of one 80 times slower than one of two."""
    return np.repeat(batch, 2, axis=0) if len(batch) == 1 and batch.ndim > 2 else batch


def choose_head(settings: NetworkSettings, spaces: Spaces) -> Head:
    if not spaces.discrete:
        return Actor(settings)
    module = import_module(f"atari_dqn.agents.heads.{settings.head_name}")
    return getattr(module, settings.head_name.title().replace("_", ""))(settings)


def _torso(builder: Builder) -> tuple[Any, Any, Any]:
    """Its module, and the two ends of its Keras layers."""
    name, spaces = builder.settings.architecture, builder.spaces
    if not TORSOS[name].fits(spaces):
        raise InputError(f"architecture='{name}' does not fit {spaces.describe()}.")
    torso = import_module(f"atari_dqn.agents.torsos.{name}")
    start = keras.Input(spaces.input_shape, dtype=spaces.observation_dtype, name="observations")
    return torso, start, torso.build(start, builder)


def _top(head: Head, feature_map: Any, builder: Builder) -> Outputs:
    return head.outputs(builder.layer("flatten", layers.Flatten)(feature_map), builder)


def _keyed_top(head: Head, builder: Builder, feature_map: Any, key: Any, training: bool) -> Outputs:
    return _top(head, feature_map, builder.for_pass(key))


def _network(
    model: keras.Model, spaces: Spaces, head: Head, forward: Any, builder: Builder | None = None, **rest: Any
) -> Network:
    sources = dict(zip(variable_names(model), model.variables, strict=True))
    if builder:
        sources, rest = sources | builder.unexported, rest | {"layers": builder.layers}
    variables = {name: source.value for name, source in sources.items()}
    return Network(model, spaces, head, forward, variables, list(sources.values()), **rest)
