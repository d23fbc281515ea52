"""Heads, target rules and the learner's hooks, on numbers worked by hand."""

import itertools
import math

import numpy as np
import pytest
from helpers import plain

from atari_dqn import DDPG, DQN, Config, Hook, InputError, Losses, build_network, td_loss
from atari_dqn.agents.heads.categorical import Categorical
from atari_dqn.agents.heads.hl_gauss import HlGauss
from atari_dqn.agents.heads.implicit import Implicit
from atari_dqn.agents.heads.quantile import Quantile
from atari_dqn.agents.held_actions import HeldEpsilonGreedy
from atari_dqn.agents.lambda_returns import lambda_returns
from atari_dqn.agents.losses import conservative_penalty, subkey
from atari_dqn.agents.networks import build_custom, stock_network
from atari_dqn.agents.noisy import with_noise
from atari_dqn.agents.optimizers.soap import Soap
from atari_dqn.agents.targets.munchausen import munchausen
from atari_dqn.agents.transforms.shift import shift
from atari_dqn.agents.variables import variable_names
from atari_dqn.replay.returns import horizon_at
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch, Window

import keras  # isort: skip
import tensorflow as tf  # isort: skip

SPACES = Spaces((2,), ("a", "b"))
SEEN = np.float32([[1, 0]])
BATCH = Batch(
    SEEN, np.int32([1]), np.float32([1]), np.float32([0.5]), SEEN + 1, np.float32([1]), np.arange(1)
)


KEY = tf.constant([1, 2], tf.int64)


def tensor(*values):
    return tf.constant([values], tf.float32)


def test_the_quantile_huber_loss():
    # Targets 1 + 0.5 * (-1, 6) = (0.5, 4). The predictions 0 and 1 stand for the levels 1/4 and 3/4.
    losses, td_errors = Quantile(plain()).loss(
        tensor(0, 1), BATCH.returns, BATCH.discounts, tensor(-1, 6), KEY
    )
    low, high = 0.25 * 0.125 + 0.25 * 3.5, 0.25 * 0.125 + 0.75 * 2.5
    assert (float(losses[0]), float(td_errors[0])) == ((low + high) / 2, 2.25 - 0.5)


@pytest.mark.parametrize("double, td_error", [(True, 1 + 0.5 * 2.5 - 2), (False, 1 + 0.5 * 50 - 2)])
def test_double_q_chooses_by_the_online_mean_and_takes_the_targets_quantiles(double, td_error):
    agent = own_agent({"quantiles": 2, "double": double})
    state = agent.save()
    state["variables"]["q online"]["flat_quantiles/bias"][:] = 0, 3, 2, 2
    state["variables"]["q target"]["flat_quantiles/bias"][:] = 50, 50, -1, 6
    agent.restore(state)
    assert agent.learn(BATCH).td_errors == [td_error]


@pytest.mark.parametrize("shared_torso, scale", [(True, 1), (False, 10)])
def test_a_shared_torso_serves_the_targets_dense_layers_and_a_chain_leads_on(shared_torso, scale):
    def factory(spaces, head):
        seen = keras.Input((2,))
        return keras.Model(seen, head(keras.layers.Dense(2, use_bias=False, name="torso")(seen)))

    config = plain(hidden=2, shared_torso=shared_torso)
    agent = DQN(config, SPACES, build_custom(factory, config, SPACES))
    state = agent.save()
    for network, factors in ("q online", (1, 1, 1)), ("q target", (10, 1, [2, 3])):
        for layer, factor in zip(("torso", "dense1", "q_values"), factors, strict=True):
            state["variables"][network][f"{layer}/kernel"][:] = np.eye(2) * factor
    agent.restore(state)
    # Two chains. The online Q-values are the observation, so the larger feature is chosen.
    seen, ends = np.float32([[1, 0], [4, 5], [2, 0], [7, 6]]), np.float32([[9, 8], [0, 1]])
    ones = np.ones(4, np.float32)
    batch = Batch(seen, np.zeros(4, np.int32), ones, ones / 2, None, ones, np.arange(4), chain_ends=ends)
    values = scale * np.array([3 * 5, 2 * 9, 2 * 7, 3 * 1])
    np.testing.assert_allclose(agent.learn(batch).td_errors, 1 + 0.5 * values - [1, 4, 2, 7])


THREE_ATOMS = plain(atoms=3, largest_return=2)  # -2, 0 and 2


def test_c51_shares_each_moved_atom_between_its_neighbours():
    # 1.5 + 0.5 * (-2, 0, 2) is (0.5, 1.5, 2.5), and the last is clipped to 2.
    arguments = np.float32([1.5]), BATCH.discounts, tensor(0.5, 0.25, 0.25)
    chances = [0, 0.5 * 0.75 + 0.25 * 0.25, 0.5 * 0.25 + 0.25 * 0.75 + 0.25]
    assert Categorical(THREE_ATOMS).target_chances(*arguments).numpy().tolist() == [chances]
    losses, _ = Categorical(THREE_ATOMS).loss(tensor(0.25, 0.5, 0.25), *arguments, KEY)
    assert float(losses[0]) == pytest.approx(chances[1] * math.log(2) + chances[2] * math.log(4))


def test_hl_gauss_spreads_the_mean_target_over_the_bins():
    # The target is 1 + 0.5 * 0, and its deviation 0.75 * 2. The bins' edges lie -4, -2, 0 and 2 from it.
    chances = HlGauss(THREE_ATOMS).target_chances(BATCH.returns, BATCH.discounts, tensor(0.5, 0, 0.5))
    masses = np.diff([0.003830, 0.091211, 0.5, 0.908789])
    np.testing.assert_allclose(chances[0], masses / masses.sum(), atol=1e-5)


def test_iqn_weighs_each_prediction_by_the_level_that_it_was_made_for():
    config = plain(architecture="mlp", hidden=1, head="implicit", quantiles=2)
    network = stock_network(config, SPACES)
    weights = {"embedding/kernel": np.eye(64, 2, -1), "embedding/bias": [1, 0], "dense1/kernel": [[1], [0]]}
    for name, value in (weights | {"advantages/kernel": [[0, 3]]}).items():
        network.variables[name].assign(value)
    levels = Implicit(config).levels(1, 2, KEY).numpy()[0]
    predicted = network.outputs(SEEN, KEY).head[:, 1]
    np.testing.assert_allclose(predicted[0], 3 * (1 + np.cos(np.pi * levels)), atol=1e-5)
    losses, _ = Implicit(config).loss(tensor(0, 5), BATCH.returns, BATCH.discounts, tensor(2, 2), KEY)
    assert float(losses[0]) == pytest.approx(levels[0] * 1.5 + (1 - levels[1]) * 2.5)


def test_a_noisy_layer_has_factorised_noise():
    dense, variables = keras.layers.Dense(1, kernel_initializer="ones", name="d"), {}
    x = tensor(1, 2, 3, 4)
    assert with_noise(dense, x, variables, None) == 10
    normal = [
        tf.random.stateless_normal((1, size), subkey(KEY, f"d/{name}_noise")).numpy()[0]
        for name, size in (("kernel", 4), ("bias", 1))
    ]
    inputs, (output,) = (np.sign(each) * np.abs(each) ** 0.5 for each in normal)
    expected = 10 + 0.25 * output * (inputs @ [1, 2, 3, 4] + 1)  # each deviation starts at 0.5 / 2
    assert float(with_noise(dense, x, variables, KEY)[0, 0]) == pytest.approx(expected)


def test_lambda_returns_mix_the_networks_values_in_and_stop_with_the_episode():
    # Rewards 1, 2 and 4. The rows go on, are cut off after two steps, and end after two.
    window = Window(
        observations=tuple(np.float32([[each]] * 3) for each in (0, 10, 20, 40)),  # each is its own value
        actions=None,
        rewards=np.float32([[1, 2, 4], [1, 2, 0], [1, 2, 0]]),
        discounts=np.float32([[0.5, 0.5, 0.5], [0.5, 0.5, 0.5], [0.5, 0, 0.5]]),
        valid=np.float32([[1, 1, 1], [1, 1, 0], [1, 1, 0]]),
    )
    batch = lambda_returns(BATCH._replace(window=window), lambda seen: seen, 0.75)
    after_one = np.array([2 + 0.5 * (0.25 * 20 + 0.75 * (4 + 0.5 * 40)), 2 + 0.5 * 40, 2])
    targets = batch.returns + batch.discounts * batch.next_observations[:, 0]
    np.testing.assert_allclose(targets, 1 + 0.5 * (0.25 * 10 + 0.75 * after_one))


def test_the_published_policy_is_an_average_and_the_last_weights_act():
    agent, means, biases = own_agent({"average": 0.5, "learning_rate": 0.1}), [], []
    for _ in range(4):
        agent.learn(BATCH)
        biases.append(agent.policy.network.get_weights()[-1][1])
        means.append(agent.published.network.get_weights()[-1][1])
    third = biases[1] / 3 + 2 * biases[2] / 3  # the newest has the share 1 / (0.5 * updates)
    np.testing.assert_allclose(means, [biases[0], biases[1], third, (third + biases[3]) / 2], 1e-6)
    assert agent.published.q_values(SEEN)[0, 1] < agent.policy.q_values(SEEN)[0, 1]


def test_a_reset_renews_dense_layers_halves_convolutions_and_clears_the_optimiser():
    config, spaces = (
        plain(architecture="board", hidden=3, reset_every=8, learning_rate=0),
        Spaces((2,), ("a", "b"), board=(1, 2)),
    )
    agent = DQN(config, spaces, build_network(config, spaces))
    state, first = agent.save(), agent.save()["variables"]["q online"]
    for array in state["variables"]["q online"].values():
        array[:] = 0.25
    agent.restore(state)
    agent.learn(BATCH)
    assert (agent.save()["variables"]["q online"]["dense1/kernel"] == 0.25).all()
    agent.learn(BATCH)
    now = agent.save()["variables"]
    for name, expected in (
        ("dense1/kernel", first["dense1/kernel"]),
        ("conv2/kernel", 0.125 + first["conv2/kernel"] / 2),
    ):
        np.testing.assert_allclose(np.sort(now["q online"][name], None), np.sort(expected, None), atol=1e-6)
        assert not np.allclose(now["q online"][name], expected)
    np.testing.assert_equal(now["q target"], now["q online"])
    assert not any(array.any() for array in now["q optimizer"].values())


def test_the_learning_rate_eases_in_and_that_is_saved():
    agent, restored = (own_agent({"learning_rate": 0.1}) for _ in range(2))
    agent.ease_in(100, 50)
    restored.restore(agent.save())
    rates = [restored._learner.learning_rate(step) for step in (90, 110, 999)]
    assert rates == pytest.approx([0, 0.02, 0.1])


def test_terms_add_up_and_their_layers_and_hooks_are_trained_and_saved():
    layer = keras.layers.Dense(1, kernel_initializer="zeros", bias_initializer="ones")

    def extra(networks, batch, key):
        return Losses(3 * layer(batch.observations)[:, 0])

    def counter(objective):
        count = tf.Variable(0)
        return Hook(lambda before, after: True, lambda key: count.assign_add(1), {"count": count})

    agent = own_agent({"learning_rate": 0.1}, loss={"td": td_loss, "extra": extra}, hooks={"mine": counter})
    assert agent.learn(BATCH).loss == 0.5 + 3 and agent.logged() == {"td_loss": 0.5, "extra_loss": 3}
    saved = agent.save()["variables"]
    assert saved["q online"]["terms/extra/bias"] == pytest.approx(0.9) and saved["q hook mine"]["count"] == 1


@pytest.mark.parametrize("dueling", [False, True])
def test_a_quantile_network_gives_the_mean_as_its_q_value(dueling):
    network = build_network(plain(architecture="mlp", quantiles=3, dueling=dueling), SPACES)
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
        plain(architecture="mlp", hidden=1),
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


def own_agent(settings=None, **parts):
    config = plain(architecture="mlp", hidden=4, **settings or {})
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
    agent, other = DQN(plain(), SPACES, unnamed()), DQN(plain(), SPACES, unnamed())
    state = agent.save()
    state["variables"] = {group: dict(reversed(named.items())) for group, named in state["variables"].items()}
    other.restore(state)
    assert other.weights_sha256() == agent.weights_sha256()


def test_soap_steps_along_the_eigenvectors_of_its_gradients():
    """For gradients along (3, 4), Adam steps along (1, 1). SOAP keeps their direction."""
    weight = tf.Variable(tf.zeros((2, 1)))
    soap, gradient = Soap({"w": weight}, epsilon=1e-3), tf.constant([[3.0], [4.0]])
    soap.apply([gradient], tf.constant(0.1))
    np.testing.assert_allclose(weight.numpy().ravel(), [-0.1, -0.1], rtol=1e-4)
    for hook in soap.hooks.values():
        hook.work(KEY)
    for _ in range(150):  # until the moments from before the turn have faded
        before = weight.numpy()
        soap.apply([gradient], tf.constant(0.1))
    np.testing.assert_allclose((weight.numpy() - before).ravel(), [-0.06, -0.08], atol=1e-3)
    renewals = [count for count in range(1, 400) if soap.hooks["bases"].due(count - 1, count)]
    assert renewals == [4, 8, 16, 32, 64, 128, 256, 384]


@pytest.mark.parametrize("channels, sizes", [(64, [6, 64, 2]), (None, [12, 32, 2])])
def test_soap_turns_the_places_channels_and_outputs_of_a_feature_map_apart(channels, sizes):
    """A gradient that is a product along those three axes has one direction, which SOAP then keeps."""
    places, features, outputs = (np.linspace(1, 2, size, dtype=np.float32) for size in sizes)
    gradient = np.einsum("p,c,o->pco", places, features, outputs).reshape(384, 2)
    weight = tf.Variable(tf.zeros((384, 2)))
    soap = Soap({"w": weight}, 0.1, channels)
    assert [soap.variables[f"basis{axis}/w"].shape[0] for axis in range(3)] == sizes
    soap.apply([gradient], tf.constant(0.0))
    for hook in soap.hooks.values():
        hook.work(KEY)
    for name in "iterations", "mean/w", "square/w":
        soap.variables[name].assign(tf.zeros_like(soap.variables[name]))
    soap.apply([gradient], tf.constant(0.1))
    np.testing.assert_allclose(weight, -0.1 * gradient / np.linalg.norm(gradient), atol=5e-5)


def test_new_recipes_give_soap_the_real_number_of_channels():
    config, spaces = Config(preset="long-v3", width=2, hidden=2), Spaces((84, 84, 4), ("a", "b"))
    assert stock_network(config, spaces).channels == 64 and config.optimizer == "soap-v2"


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


def test_a_whole_chain_is_shifted_alike():
    frames = np.zeros((60, 84, 84, 4), np.uint8)
    frames[:, 40, 50] = 1
    chains = BATCH._replace(observations=frames, next_observations=None, chain_ends=frames[:20])
    batch = shift(chains, np.random.default_rng(0), 2)
    np.testing.assert_array_equal(batch.observations, batch.chain_ends.repeat(3, axis=0))
    assert len(np.unique(batch.chain_ends, axis=0)) > 5


def test_held_actions_last_and_then_give_way_to_the_greedy_one():
    explore, rng = (
        HeldEpsilonGreedy(SPACES, plain(epsilon="0:1,1:0", warmup_steps=0)),
        np.random.default_rng(0),
    )
    q_values = np.tile([1.0, 0.0], (20_000, 1))
    shares = [explore(q_values, step, rng).mean() for step in range(101)]
    lasts_beyond = 1 - np.cumsum([0, 1, 1 / 4]) / (math.pi**2 / 6)
    assert shares[:3] == pytest.approx(lasts_beyond / 2, abs=0.01) and shares[99] > 0 == shares[100]


def test_n_and_gamma_move_geometrically_and_then_stay():
    config = plain(anneal_steps=100, first_n_step=8, n_step=2, first_gamma=0.96, gamma=0.99, warmup_steps=0)
    horizons = [horizon_at(config, step) for step in (-5, 50, 100, 10**9)]
    assert [each.n_step for each in horizons] == [8, 4, 2, 2]
    assert [each.gamma for each in horizons] == pytest.approx([0.96, 0.98, 0.99, 0.99])


def test_the_conservative_penalty():
    penalty = conservative_penalty(tensor(math.log(3), 0), BATCH.actions)
    assert float(penalty[0]) == pytest.approx(math.log(4))


@pytest.mark.parametrize("settings", [{}, {"quantiles": 2, "munchausen": 0.5}, {"double": False}])
def test_a_mask_binds_the_greedy_choice_and_the_target(settings):
    spaces, config = Spaces((2,), ("a", "b"), masked=True), plain(architecture="mlp", hidden=2, **settings)
    network = build_network(config, spaces)
    bias = network.trainable_variables[-1]
    bias.assign(np.repeat([100, 4], bias.shape[0] // 2))
    agent, only_b = DQN(config, spaces, network), np.float32([[0, 1]])
    assert agent.policy.act([[0, 1], [1, 1]]).tolist() == [1, 0] and agent.act(only_b.repeat(50, 0), 0).all()
    update = agent.learn(BATCH._replace(observations=only_b, next_observations=only_b))
    assert update.td_errors[0] == 1 + 0.5 * 4 - 4
