"""Heads, target rules and the learner's hooks, on numbers worked by hand."""

import itertools
import math

import numpy as np
import pytest

from atari_dqn import DDPG, DQN, Config, InputError, Losses, build_network
from atari_dqn.agents.conservative import conservative_penalty
from atari_dqn.agents.heads.quantile import QuantileHead
from atari_dqn.agents.held_actions import HeldEpsilonGreedy
from atari_dqn.agents.losses import Networks
from atari_dqn.agents.optimizers.soap import Soap
from atari_dqn.agents.targets.greedy import greedy
from atari_dqn.agents.targets.munchausen import munchausen
from atari_dqn.agents.td import TDLoss
from atari_dqn.agents.transforms.shift import shift
from atari_dqn.agents.variables import variable_names
from atari_dqn.replay.returns import horizon_at
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch

import keras  # isort: skip
import tensorflow as tf  # isort: skip

SPACES = Spaces((2,), ("a", "b"))
SEEN = np.float32([[1, 0]])
BATCH = Batch(
    SEEN, np.int32([1]), np.float32([1]), np.float32([0.5]), SEEN + 1, np.float32([1]), np.arange(1)
)


def tensor(*values):
    return tf.constant([values], tf.float32)


def test_the_quantile_huber_loss():
    # Targets 1 + 0.5 * (-1, 6) = (0.5, 4). The predictions 0 and 1 stand for the levels 1/4 and 3/4.
    losses, td_errors = QuantileHead(2).loss(tensor(0, 1), BATCH.returns, BATCH.discounts, tensor(-1, 6))
    low, high = 0.25 * 0.125 + 0.25 * 3.5, 0.25 * 0.125 + 0.75 * 2.5
    assert (float(losses[0]), float(td_errors[0])) == ((low + high) / 2, 2.25 - 0.5)


def test_double_q_chooses_by_the_online_mean_and_takes_the_targets_quantiles():
    def online(observations, training=False):
        return tensor([9, 9], [0, 1]) if training else tensor([0, 3], [2, 2])

    networks = Networks(online, lambda _: tensor([50, 50], [-1, 6]))
    double, plain = (TDLoss(QuantileHead(2), greedy, each)(networks, BATCH, None) for each in (True, False))
    assert (float(double.td_errors[0]), float(double.q[0]), float(plain.td_errors[0])) == (1.75, 0.5, 25.5)


@pytest.mark.parametrize("dueling", [False, True])
def test_a_quantile_network_gives_the_mean_as_its_q_value(dueling):
    network = build_network(Config(architecture="mlp", quantiles=3, dueling=dueling), SPACES)
    network.get_layer("advantages" if dueling else "flat_quantiles").bias.assign([1, 2, 6, 3, 4, 8])
    if dueling:
        network.get_layer("value").bias.assign([10, 20, 30])
    network.save("model.keras")
    assert keras.saving.load_model("model.keras")(SEEN).numpy().tolist() == [[19, 21] if dueling else [3, 5]]


def test_munchausen_targets():
    # At a temperature of 1/2, Q-values of (ln 3 / 2, 0) make the policy (3/4, 1/4).
    gap = math.log(3) / 2
    backup = munchausen(BATCH, tensor(gap, 0), tensor(7, 7 + gap), scale=0.9, temperature=0.5)
    entropy = -(0.25 * math.log(0.25) + 0.75 * math.log(0.75))
    np.testing.assert_allclose(backup.returns, 1 + 0.9 * 0.5 * math.log(0.25) + 0.5 * 0.5 * entropy, 1e-5)
    np.testing.assert_allclose(backup.next_policy, [[0.25, 0.75]], 1e-5)


@pytest.mark.parametrize("temperature", [0, 1e-4])
@pytest.mark.parametrize("q_values, returns", [((2, 1.5), 0.75), ((9, 1), 0.5), ((1, 2), 1)])
def test_advantage_learning_is_their_limit_and_clips_before_it_scales(temperature, q_values, returns):
    backup = munchausen(BATCH, tensor(*q_values), tensor(3, 2), scale=0.5, temperature=temperature)
    assert float(backup.returns[0]) == pytest.approx(returns) and backup.next_policy.numpy().tolist() == [
        [1, 0]
    ]


def test_ddpg_bootstraps_from_the_target_critic_at_the_target_actors_action():
    spaces, config = (
        Spaces((2,), action_low=(-1.0,), action_high=(1.0,)),
        Config(architecture="mlp", hidden=1),
    )
    agent = DDPG(config, spaces, build_network(config, spaces))
    state = agent.save()
    variables = state["variables"]
    variables["actor target"]["unit_action/bias"][:] = math.atanh(0.5)
    variables["critic target"]["dense1/kernel"][:, 0] = 0, 1, 4  # the second feature + 4 * the action
    variables["critic target"]["q_value/kernel"][:] = 2
    variables["critic online"]["q_value/bias"][:] = 0.25
    agent.restore(state)
    update = agent.learn(BATCH._replace(actions=np.float32([[-1]])))
    assert update.td_errors[0] == pytest.approx(1 + 0.5 * 2 * (1 + 4 * 0.5) - 0.25)


def own_agent(**parts):
    config = Config(architecture="mlp", hidden=4)
    return DQN(config, SPACES, build_network(config, SPACES), **parts)


def test_keys_differ_between_updates_and_come_back_after_a_restore():
    draws = []

    def transform(batch, rng):
        draws.append(rng.random())
        return batch._replace(returns=batch.returns * 3)

    def loss(networks, batch, key):
        q = networks.online(batch.observations)[:, 0]
        return Losses(q, batch.returns, q, {"noise": tf.random.stateless_uniform([], key)})

    agent, restored = own_agent(loss=loss, transform=transform), own_agent(loss=loss, transform=transform)
    assert agent.learn(BATCH).td_errors == [3]
    first = agent.logged()
    restored.restore(agent.save())
    agent.learn(BATCH), restored.learn(BATCH)
    assert first != agent.logged() == restored.logged() and draws[0] != draws[1] == draws[2]


@pytest.mark.parametrize(
    "result, cause",
    [
        (lambda q: q, "must return atari_dqn.Losses"),
        (lambda q: Losses(tf.reduce_mean(q), q, q), "one number per transition"),
        (lambda q: Losses(tf.stop_gradient(q), q, q), "nothing to learn"),
    ],
)
def test_a_wrong_loss_is_explained(result, cause):
    with pytest.raises(InputError, match=cause):
        own_agent(loss=lambda networks, batch, key: result(networks.online(batch.observations)[:, 0])).learn(
            BATCH
        )


def test_variables_are_restored_by_name_and_names_do_not_depend_on_the_process():
    def unnamed():
        return keras.Sequential(
            [keras.Input((2,)), keras.layers.Dense(2), keras.layers.Dense(2, use_bias=False)]
        )

    assert (
        variable_names(unnamed())
        == variable_names(unnamed())
        == ["dense/kernel", "dense/bias", "dense_1/kernel"]
    )
    agent, other = DQN(Config(), SPACES, unnamed()), DQN(Config(), SPACES, unnamed())
    state = agent.save()
    state["variables"] = {group: dict(reversed(named.items())) for group, named in state["variables"].items()}
    other.restore(state)
    assert other.weights_sha256() == agent.weights_sha256()


def test_soap_steps_along_the_eigenvectors_of_its_gradients():
    """For gradients along (3, 4), Adam steps along (1, 1). SOAP keeps their direction."""
    weight = keras.Variable(np.zeros((2, 1), np.float32))
    soap, gradient = Soap({"w": weight}, epsilon=1e-3), tf.constant([[3.0], [4.0]])
    soap.apply([gradient], tf.constant(0.1))
    np.testing.assert_allclose(weight.numpy().ravel(), [-0.1, -0.1], rtol=1e-4)
    for chore in soap.chores:
        chore.work()
    for _ in range(150):  # until the moments from before the turn have faded
        before = weight.numpy()
        soap.apply([gradient], tf.constant(0.1))
    np.testing.assert_allclose((weight.numpy() - before).ravel(), [-0.06, -0.08], atol=1e-3)
    renewals = [count for count in range(1, 400) if soap.chores[1].due(count - 1, count)]
    assert renewals == [4, 8, 16, 32, 64, 128, 256, 384]


def test_both_ends_of_a_transition_are_shifted_alike():
    frames = np.zeros((300, 84, 84, 4), np.uint8)
    frames[:, 40, 50] = 1, 2, 3, 4
    batch = shift(
        BATCH._replace(observations=frames, next_observations=2 * frames), np.random.default_rng(0), 2
    )
    _, rows, columns = np.nonzero(batch.observations[..., 0])
    assert set(zip(rows - 40, columns - 50, strict=True)) == set(itertools.product(range(-2, 3), repeat=2))
    assert (batch.observations[np.arange(300), rows, columns] == [1, 2, 3, 4]).all()
    np.testing.assert_array_equal(batch.next_observations, 2 * batch.observations)


def test_held_actions_last_and_then_give_way_to_the_greedy_one():
    explore, rng = HeldEpsilonGreedy(SPACES, ((0, 1.0), (1, 0.0)), 0, False), np.random.default_rng(0)
    q_values = np.tile([1.0, 0.0], (20_000, 1))
    shares = [explore(q_values, step, rng).mean() for step in range(101)]
    lasts_beyond = 1 - np.cumsum([0, 1, 1 / 4]) / (math.pi**2 / 6)
    assert shares[:3] == pytest.approx(lasts_beyond / 2, abs=0.01) and shares[99] > 0 == shares[100]


def test_n_and_gamma_move_geometrically_and_then_stay():
    config = Config(anneal_steps=100, first_n_step=8, n_step=2, first_gamma=0.96, gamma=0.99)
    horizons = [horizon_at(config, step) for step in (-5, 50, 100, 10**9)]
    assert [each.n_step for each in horizons] == [8, 4, 2, 2]
    assert [each.gamma for each in horizons] == pytest.approx([0.96, 0.98, 0.99, 0.99])


def test_the_conservative_penalty():
    penalty = conservative_penalty(tensor(math.log(3), 0), BATCH.actions, weight=0.5)
    assert float(penalty[0]) == pytest.approx(0.5 * math.log(4))


@pytest.mark.parametrize("settings", [{}, {"quantiles": 2, "munchausen": 0.5}, {"double": False}])
def test_a_mask_binds_the_greedy_choice_and_the_target(settings):
    spaces, config = Spaces((2,), ("a", "b"), masked=True), Config(architecture="mlp", hidden=2, **settings)
    network = build_network(config, spaces)
    bias = network.trainable_variables[-1]
    bias.assign(np.repeat([100, 4], bias.shape[0] // 2))
    agent, only_b = DQN(config, spaces, network), np.float32([[0, 1]])
    assert agent.policy.act([[0, 1], [1, 1]]).tolist() == [1, 0] and agent.act(only_b.repeat(50, 0), 0).all()
    update = agent.learn(BATCH._replace(observations=only_b, next_observations=only_b))
    assert update.td_errors[0] == 1 + 0.5 * 4 - 4
