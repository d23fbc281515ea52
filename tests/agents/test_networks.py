"""A network as it learns, against the Keras model that is exported from it."""

from functools import partial

import numpy as np
import pytest
from helpers import LIGHT, plain

from atari_dqn import DQN, InputError, build_network
from atari_dqn.agents.compiled import Compiled
from atari_dqn.agents.networks import as_network, build_custom, plain_network, stock_network
from atari_dqn.agents.policy import Policy
from atari_dqn.agents.torsos.halving import halve
from atari_dqn.spaces import STACK_SHAPE, Spaces
from atari_dqn.transitions import Batch

import keras  # isort: skip
import tensorflow as tf  # isort: skip

SPACES = Spaces(STACK_SHAPE, ("a", "b", "c"))
FRAMES = np.random.default_rng(0).integers(256, size=(5, *STACK_SHAPE), dtype=np.uint8)


def random_network(config):
    network, rng = build_network(config, SPACES), np.random.default_rng(1)
    as_network(network, config, SPACES).calibrate(FRAMES)
    for weight in network.trainable_variables:
        weight.assign_add(rng.normal(0, 0.05, weight.shape).astype(np.float32))
    return network


def values_and_gradients(network, forward):
    with tf.GradientTape() as tape:
        q_values = forward()
        loss = tf.reduce_sum(tf.square(q_values - [1, 2, 3]))
    return [q_values, *tape.gradient(loss, network.trainable_variables)]


@pytest.mark.parametrize(
    "settings",
    [
        LIGHT,
        {"architecture": "light"},
        {"architecture": "pooled", "quantiles": 4},
    ],
)
def test_the_fast_form_gives_the_same_values_and_gradients(settings):
    config = plain(hidden=8, **settings)
    network = random_network(config)
    view = as_network(network, config, SPACES)
    assert view.arithmetic != "layers" and network.input.shape[1:] == STACK_SHAPE
    fast = values_and_gradients(network, lambda: view(view.pack(FRAMES), training=True))
    for ours, saved in zip(
        fast, values_and_gradients(network, lambda: tf.function(network)(FRAMES)), strict=True
    ):
        np.testing.assert_allclose(ours, saved, atol=2e-4 * np.abs(saved).max())
        assert np.abs(saved).max() > 0


@pytest.mark.parametrize("architecture", ["deep", "nature"])
def test_bfloat16_rounds_updates_alone_and_only_where_the_processor_has_it(architecture, monkeypatch):
    config = plain(hidden=8, architecture=architecture, normalize=True, bfloat16=True)
    model, results = random_network(config), {}
    for flags in "avx2", "avx512_bf16":
        monkeypatch.setattr("atari_dqn.agents.runtime.cpu_flags", {flags}.copy)
        view = as_network(model, config, SPACES)
        inputs = view.pack(FRAMES)
        results[flags] = view(inputs), *values_and_gradients(model, partial(view, inputs, training=True))
        assert (view.arithmetic == "bfloat16") == ("bf16" in flags)
    (played, *exact), (played_alike, *rounded) = results.values()
    assert (played.numpy() == played_alike).numpy().all() and (played.numpy() == exact[0]).numpy().all()
    for ours, theirs in zip(rounded, exact, strict=True):
        assert ours.dtype == tf.float32 and 0 < np.linalg.norm(ours - theirs) < 0.2 * np.linalg.norm(theirs)
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}


def test_the_pooled_network_gives_the_same_values_when_it_is_called_directly():
    network = random_network(plain(architecture="pooled", normalize=True, hidden=8))
    np.testing.assert_allclose(network(FRAMES), tf.function(network)(FRAMES), atol=1e-5)


@pytest.mark.parametrize("dueling", [False, True])
@pytest.mark.parametrize("head", ["categorical", "implicit"])
def test_the_file_of_a_head_gives_the_networks_q_values_without_noise(head, dueling):
    config = plain(
        architecture="light", hidden=4, head=head, quantiles=3, atoms=5, dueling=dueling, noisy=True
    )
    model = random_network(config)
    model.save("model.keras")
    network = as_network(keras.saving.load_model("model.keras"), config, SPACES)  # it gets its head back
    q_values = network(network.pack(FRAMES))
    np.testing.assert_allclose(keras.saving.load_model("model.keras")(FRAMES), q_values, atol=1e-4)
    assert np.abs(network(network.pack(FRAMES), key=tf.constant([1, 2], tf.int64)) - q_values).min() > 0


def test_a_mask_touches_the_q_values_alone():
    spaces = Spaces((2,), ("a", "b"), masked=True)
    network = stock_network(plain(architecture="mlp", head="categorical", atoms=4), spaces)
    outputs = network.outputs(tf.constant([[0.0, 1.0]]))
    assert (outputs.head.numpy() == 0.25).all() and outputs.q[0, 0] < -1e6 < outputs.q[0, 1]


def test_a_users_torso_gets_the_runs_head():
    def factory(spaces, head):
        seen = keras.Input(spaces.observation_shape)
        return keras.Model(seen, head(keras.layers.Dense(5)(seen)))

    spaces = Spaces((2,), ("a", "b"))
    network = build_custom(factory, plain(quantiles=3, hidden=7), spaces)
    assert [each.shape for each in network.outputs(tf.ones((1, 2)))] == [(1, 7), (1, 2, 3), (1, 2)]


def test_colour_frames_are_halved_as_the_layers_do():
    config, spaces = plain(architecture="light", normalize=True), Spaces((84, 84, 12), ("a", "b"))
    frames, network = np.tile(FRAMES, 3) + np.arange(12, dtype=np.uint8), build_network(config, spaces)
    as_network(network, config, spaces).calibrate(frames)
    network.get_layer("q_values").kernel.assign(np.eye(256, 2))
    expected = tf.function(network)(frames)
    np.testing.assert_allclose(DQN(config, spaces, network).policy.q_values(frames), expected, atol=1e-5)


@pytest.mark.parametrize("architecture", ["light", "pooled"])
def test_the_input_is_calibrated_on_the_halved_frames_that_are_learned_from(architecture):
    stock = stock_network(plain(architecture=architecture, normalize=True), SPACES)
    network, _ = stock.model, stock.calibrate(FRAMES)
    seen = halve(FRAMES) @ network.get_layer("motion").kernel.numpy()[0, 0]
    expected = seen.mean(axis=0).ravel() if architecture == "light" else seen.mean()
    np.testing.assert_allclose(network.get_layer("normalize").moving_mean.numpy(), expected, atol=1e-6)


def test_an_update_beside_acting_does_not_change_the_actions():
    config = plain(**LIGHT | {"hidden": 8, "learning_rate": 1, "epsilon": 0})
    agent, ones = DQN(config, SPACES, build_network(config, SPACES)), np.ones(5, np.float32)
    act = agent.begin_acting(FRAMES, 0)
    agent.learn(Batch(FRAMES, np.full(5, 2, np.int32), ones, 0 * ones, FRAMES, ones, np.arange(5)))
    assert act().tolist() == [0] * 5 and agent.begin_acting(FRAMES, 0)().tolist() == [2] * 5


def test_a_function_with_a_branch_gets_the_executor_that_cannot_deadlock():
    assert Compiled(lambda x: x + 1, "CPU:0", False, tf.constant(1))._executor
    assert not Compiled(
        lambda x: tf.cond(x > 0, lambda: x, lambda: -x), "CPU:0", False, tf.constant(1)
    )._executor


def test_a_lone_picture_never_reaches_the_slow_convolution_for_batches_of_one():
    frames = keras.Input(STACK_SHAPE)
    batch_size = keras.layers.Lambda(
        lambda x: tf.ones(3) * tf.cast(tf.shape(x)[0], tf.float32) + x[:, 0, 0, :3]
    )
    policy = Policy(plain_network(keras.Model(frames, batch_size(frames)), SPACES))
    black = np.zeros((3, *STACK_SHAPE), np.uint8)
    assert policy.q_values(black[0]).tolist() == [2, 2, 2]
    assert policy.q_values(black[:1]).tolist() == [[2, 2, 2]]
    assert policy.q_values(black).tolist() == [[3, 3, 3]] * 3


def test_a_loaded_model_learns_with_its_head_or_is_refused():
    config, spaces = plain(architecture="mlp", hidden=4, quantiles=3), Spaces((2,), ("a", "b"))
    build_network(config, spaces).save("model.keras")
    model = keras.saving.load_model("model.keras")
    agent = DQN(config, spaces, model)
    assert agent.policy.network is model and agent.policy.source.outputs(tf.ones((1, 2))).head.shape == (
        1,
        2,
        3,
    )
    with pytest.raises(InputError, match="other settings"):
        DQN(config.replace(quantiles=0), spaces, model)
