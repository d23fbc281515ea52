import subprocess
import sys

import numpy as np
import pytest
from helpers import LIGHT, plain

from atari_dqn import DDPG, DQN, Config, InputError, RunError, build_network, load_agent
from atari_dqn.agents.networks import plain_network, stock_network
from atari_dqn.agents.policy import Policy
from atari_dqn.agents.saliency import GradCam
from atari_dqn.agents.torsos.halving import halve
from atari_dqn.evaluation.dashboard import overlay
from atari_dqn.spaces import STACK_SHAPE, Spaces
from atari_dqn.transitions import Batch

import keras  # isort: skip

ONE_HOT, FRAMES = Spaces((2,), ("a", "b")), Spaces(STACK_SHAPE, ("a", "b", "c"))
# From state 0 to state 1: the first step goes on, and the second is terminal.
BATCH = Batch(
    observations=np.float32([[1, 0], [1, 0]]),
    actions=np.int32([0, 1]),
    returns=np.float32([1, 5]),
    discounts=np.float32([0.5, 0]),
    next_observations=np.float32([[0, 1], [0, 1]]),
    weights=np.float32([1, 1]),
    rows=np.arange(2),
)


def target_weights(agent):
    return list(agent._learner.objectives["q"].networks.target.variables.values())


def table_agent(**settings):
    """Its Q-values are a table: one row per state."""
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2, use_bias=False)])
    agent = DQN(plain(**settings), ONE_HOT, network)
    network.set_weights([np.float32([[1.5, 2], [3, 1]])])
    target_weights(agent)[0].assign(np.float32([[0, 0], [2, 10]]))
    return agent


def test_the_update_matches_a_hand_worked_double_q_example():
    # The online network picks action 0, which the target values at 2. Plain DQN would take its 10.
    agent = table_agent(learning_rate=0.1)
    update = agent.learn(BATCH)
    assert update.td_errors.tolist() == [1 + 0.5 * 2 - 1.5, 5 - 2]
    assert update.loss == (0.5 * 0.5**2 + (3 - 0.5)) / 2
    # Adam's first step is the learning rate, and no gradient flows into the next state.
    np.testing.assert_allclose(agent.policy.network.get_weights()[0], [[1.6, 2.1], [3, 1]], atol=1e-5)
    assert table_agent(double=False).learn(BATCH).td_errors[0] == 1 + 0.5 * 10 - 1.5


def test_importance_weights_multiply_each_loss_before_the_mean():
    assert (
        table_agent().learn(BATCH._replace(weights=np.float32([2, 0.5]))).loss == (2 * 0.125 + 0.5 * 2.5) / 2
    )


def test_gradient_clipping_and_the_learning_rate_schedule():
    agent = table_agent(max_grad_norm=0.1, learning_rate="0:0.1,100:0", warmup_steps=10)
    agent.learn(BATCH, step=60)
    assert np.linalg.norm(agent.save()["variables"]["q optimizer"]["mean/dense/kernel"]) == pytest.approx(
        0.1 * 0.1, rel=1e-4
    )
    assert agent.policy.network.get_weights()[0][0, 0] == pytest.approx(1.55, abs=1e-4)


def test_weight_decay_shrinks_kernels_after_the_step_and_spares_biases():
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
    network.set_weights([np.float32([[1.5, 2], [3, 1]]), np.float32([-9, -9])])
    DQN(plain(learning_rate=0.1, weight_decay=0.5), ONE_HOT, network).learn(BATCH)
    kernel, bias = network.get_weights()
    np.testing.assert_allclose(kernel, 0.95 * np.array([[1.6, 2.1], [3, 1]]), atol=1e-5)
    np.testing.assert_allclose(bias, [-8.9, -8.9], atol=1e-5)


def test_several_updates_in_one_call_equal_single_ones():
    together, apart = table_agent(learning_rate=0.1), table_agent(learning_rate=0.1)
    errors = together.learn(
        Batch(*(np.concatenate([column] * 3) for column in BATCH[:7])), updates=3
    ).td_errors
    np.testing.assert_allclose(
        errors, np.concatenate([apart.learn(BATCH).td_errors for _ in range(3)]), atol=1e-6
    )
    assert together.updates == apart.updates == 3


@pytest.mark.parametrize("tau, expected", [(1, [3, 1]), (0.25, [2.25, 7.75])])
def test_hard_and_soft_target_updates(tau, expected):
    agent = table_agent(tau=tau)
    agent.sync_target()
    assert target_weights(agent)[0].numpy()[1].tolist() == expected


def test_a_loss_that_is_not_finite_names_the_cause():
    with pytest.raises(RunError, match="loss is not finite"):
        table_agent().learn(BATCH._replace(returns=np.float32([np.inf, 0])))


def test_epsilon_holds_during_the_warm_up_and_at_its_floor():
    agent = table_agent(warmup_steps=100, epsilon="0:1,100:0.2")
    assert [agent.exploration_level(step) for step in (0, 100, 150, 10**9)] == pytest.approx([1, 1, 0.6, 0.2])
    assert agent.act(np.tile(np.float32([0, 1]), (4000, 1)), 10**9).mean() == pytest.approx(0.1, abs=0.02)


def test_new_and_restored_targets_and_an_optimiser_that_does_not_match():
    def make(seed):
        config = plain(architecture="mlp", hidden=8, seed=seed)
        return DQN(config, ONE_HOT, build_network(config, ONE_HOT))

    agent, other = make(0), make(1)
    np.testing.assert_equal([v.numpy() for v in target_weights(agent)], agent.policy.network.get_weights())
    assert other.weights_sha256() != agent.weights_sha256() == make(0).weights_sha256()
    agent.learn(BATCH)
    other.restore(agent.save())
    np.testing.assert_equal(other.save(), agent.save())
    state = agent.save()
    state["variables"]["q optimizer"].popitem()
    with pytest.raises(InputError, match="optimizer variables do not fit"):
        other.restore(state)


def test_fitting_one_step_lowers_its_error_without_retracing():
    config = plain(**LIGHT | {"hidden": 16, "learning_rate": 5e-4})
    agent = DQN(config, FRAMES, build_network(config, FRAMES))
    frames = np.random.default_rng(0).integers(256, size=(2, *STACK_SHAPE), dtype=np.uint8)
    batch = BATCH._replace(observations=frames, next_observations=frames, discounts=np.float32([0, 0]))
    errors = [abs(agent.learn(batch, step).td_errors[0]) for step in range(30)]
    assert errors[-1] < 0.8 * errors[0]
    assert len(agent._learner._compiled_updates) == 1
    # The learner halves frames with OpenCV and the saved model with Keras layers.
    np.testing.assert_array_equal(agent.policy.activations(frames, "halved"), halve(frames))


def test_the_nature_network_and_its_dueling_head():
    nature = build_network(Config(preset="classic"), FRAMES)
    assert nature.count_params() == 8224 + 32832 + 36928 + 1606144 + 513 * 3
    network = build_network(plain(architecture="mlp", hidden=4, dueling=True), ONE_HOT)
    network.get_layer("value").bias.assign([10])
    network.get_layer("advantages").bias.assign([1, 3])
    assert Policy(plain_network(network, ONE_HOT)).q_values([1, 0]).tolist() == [9, 11]


def test_ddpg_finds_the_best_action_within_lopsided_bounds():
    spaces, rng = Spaces((2,), action_low=(2.0,), action_high=(10.0,)), np.random.default_rng(0)
    config = plain(architecture="mlp", hidden=32, learning_rate=3e-3, layer_norm=True)
    agent = DDPG(config, spaces, build_network(config, spaces))
    size = 600 * 32
    actions, seen = rng.uniform(2, 10, (size, 1)).astype(np.float32), np.ones((size, 2), np.float32)
    rewards, zeros = -(((actions[:, 0] - 8) / 4) ** 2), np.zeros(size, np.float32)
    agent.learn(Batch(seen, actions, rewards, zeros, seen, zeros + 1, np.arange(size)), updates=600)
    assert agent.policy.act([1, 1])[0] == pytest.approx(8, abs=0.7)
    noisy = agent.act(seen, step=2_000)
    assert noisy.min() >= 2 and noisy.max() <= 10 and noisy.std() == pytest.approx(0.77, abs=0.1)


def test_model_keras_opens_without_this_package(pong_run):
    frames = np.random.default_rng(0).integers(256, size=(2, *STACK_SHAPE), dtype=np.uint8)
    np.save("frames.npy", frames)
    code = f"""
import sys, keras, numpy
model = keras.saving.load_model("{pong_run}/model.keras")
numpy.save("q.npy", model(numpy.load("frames.npy")))
assert "atari_dqn" not in sys.modules and model.inputs[0].dtype == "uint8"
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    np.testing.assert_allclose(np.load("q.npy"), load_agent(pong_run, "latest").q_values(frames), atol=1e-4)


def test_activations_of_a_frame_a_state_and_a_batch(pong_run):
    policy, frame = load_agent(pong_run), np.random.default_rng(0).integers(256, size=(84, 84))
    state = np.dstack([frame] * 4)
    both = policy.activations(state[None], ["conv1", "q_values"])
    np.testing.assert_array_equal(policy.activations(frame, "conv1"), both["conv1"][0])
    np.testing.assert_array_equal(policy.activations(state, "conv1"), both["conv1"][0])
    np.testing.assert_allclose(policy.q_values(state), both["q_values"][0], atol=1e-6)
    assert policy._probe.cache_info().misses == 2
    with pytest.raises(InputError, match="Did you mean 'conv2'"):
        policy.activations(state, "Conv_2")
    for method in policy.act, policy.q_values:
        with pytest.raises(InputError, match="load_player"):
            method(frame)
    with pytest.raises(InputError, match="uint8"):
        policy.q_values(state / 255)


def test_the_overlay_lights_the_corner_that_a_network_reads():
    frames = keras.Input(STACK_SHAPE, dtype="uint8")
    features = keras.layers.Conv2D(1, 12, 12, kernel_initializer="ones")(
        keras.layers.Rescaling(1 / 255)(frames)
    )
    network = keras.Model(frames, keras.layers.Dense(2, use_bias=False)(keras.layers.Flatten()(features)))
    reads = np.zeros((7, 7, 2))
    reads[0, 6, 0] = reads[6, 0, 1] = 1
    network.layers[-1].set_weights([reads.reshape(49, 2)])
    grad_cam, screen = GradCam(plain_network(network, FRAMES)), np.full(STACK_SHAPE, 100, np.uint8)
    lit = overlay(np.zeros((210, 160, 3), np.uint8), grad_cam(screen, 0)).max(axis=2)
    assert lit[0, -1] == 255 and not lit[50:].any() and not lit[:, :120].any()
    assert np.argwhere(grad_cam(screen, 1)).tolist() == [[6, 0]]


def test_the_light_network_weakens_what_stands_still():
    policy, stack = (
        Policy(stock_network(plain(), FRAMES)),
        np.zeros((84, 84, 4), np.uint8),
    )
    stack[:2, :2], stack[:2, 2:4, 3] = 255, 255
    still, new = policy.activations(stack, "motion")[0, :2]
    np.testing.assert_allclose([still, new], [[0.2] * 4, [-0.2, -0.2, -0.2, 0.8]], atol=1e-6)


@pytest.mark.parametrize("architecture", ["impala", "pooled", "deep", "nature"])
def test_a_compiled_network_equals_the_keras_one_and_prints_no_error(architecture, capfd):
    config = plain(**LIGHT | {"architecture": architecture, "hidden": 16})
    network = build_network(config, FRAMES)
    network.get_layer("advantages").kernel.assign(np.eye(16, 3) + np.eye(16, 3, -3))
    frames = np.random.default_rng(0).integers(256, size=(2, *STACK_SHAPE), dtype=np.uint8)
    q_values = DQN(config, FRAMES, network).policy.q_values(frames)
    np.testing.assert_allclose(q_values, network(frames), atol=1e-5)
    assert q_values.any() and "failed" not in capfd.readouterr().err
