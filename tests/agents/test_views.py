"""The fast forms of a network against its saved Keras layers."""

import numpy as np
import pytest

from atari_dqn import DQN, Config, build_network
from atari_dqn.agents.compiled import Compiled
from atari_dqn.agents.networks import learning_view, playing_view
from atari_dqn.agents.normalizer import calibrate
from atari_dqn.spaces import STACK_SHAPE, Spaces
from atari_dqn.transitions import Batch

import tensorflow as tf  # isort: skip

SPACES = Spaces(STACK_SHAPE, ("a", "b", "c"))
FRAMES = np.random.default_rng(0).integers(256, size=(5, *STACK_SHAPE), dtype=np.uint8)


def random_network(config):
    network, rng = build_network(config, SPACES), np.random.default_rng(1)
    calibrate(network, FRAMES)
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
        {"preset": "fast"},
        {"architecture": "light"},
        {"preset": "fast", "architecture": "pooled", "quantiles": 4},
    ],
)
def test_the_fast_form_gives_the_same_values_and_gradients(settings):
    config = Config(hidden=8, **settings)
    network = random_network(config)
    view = playing_view(learning_view(network, config, SPACES), config)
    assert view.arithmetic != "layers" and network.input.shape[1:] == STACK_SHAPE
    fast = values_and_gradients(network, lambda: view.forward(view.pack(FRAMES), training=True))
    for ours, saved in zip(
        fast, values_and_gradients(network, lambda: tf.function(network)(FRAMES)), strict=True
    ):
        np.testing.assert_allclose(ours, saved, atol=2e-4 * np.abs(saved).max())
        assert np.abs(saved).max() > 0


def test_the_pooled_network_gives_the_same_values_when_it_is_called_directly():
    network = random_network(Config(architecture="pooled", normalize=True, hidden=8))
    np.testing.assert_allclose(network(FRAMES), tf.function(network)(FRAMES), atol=1e-5)


def test_a_scale_that_differs_between_pixels_is_not_folded():
    config = Config(preset="fast", hidden=8)
    network = random_network(config)
    network.get_layer("normalize").moving_variance.assign(np.linspace(1, 2, 42 * 42 * 4))
    np.testing.assert_allclose(
        DQN(config, SPACES, network).policy.q_values(FRAMES), tf.function(network)(FRAMES), atol=1e-5
    )


def test_colour_frames_are_halved_as_the_layers_do():
    config, spaces = Config(architecture="light", normalize=True), Spaces((84, 84, 12), ("a", "b"))
    frames, network = np.tile(FRAMES, 3) + np.arange(12, dtype=np.uint8), build_network(config, spaces)
    calibrate(network, frames)
    network.get_layer("q_values").kernel.assign(np.eye(256, 2))
    expected = tf.function(network)(frames)
    np.testing.assert_allclose(DQN(config, spaces, network).policy.q_values(frames), expected, atol=1e-5)


def test_an_update_beside_acting_does_not_change_the_actions():
    config = Config(preset="fast", hidden=8, learning_rate=1, epsilon=0)
    agent, ones = DQN(config, SPACES, build_network(config, SPACES)), np.ones(5, np.float32)
    act = agent.begin_acting(FRAMES, 0)
    agent.learn(Batch(FRAMES, np.full(5, 2, np.int32), ones, 0 * ones, FRAMES, ones, np.arange(5)))
    assert act().tolist() == [0] * 5 and agent.begin_acting(FRAMES, 0)().tolist() == [2] * 5


def test_a_function_with_a_branch_gets_the_executor_that_cannot_deadlock():
    assert Compiled(lambda x: x + 1, "CPU:0", False, tf.constant(1))._executor
    assert not Compiled(
        lambda x: tf.cond(x > 0, lambda: x, lambda: -x), "CPU:0", False, tf.constant(1)
    )._executor
