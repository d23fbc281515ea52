"""On a small MDP that the test solves exactly. State 3 is terminal."""

import csv
import itertools
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import assert_same_run, files

import atari_dqn
from atari_dqn import InputError, offline
from atari_dqn.agents.networks import plain_network
from atari_dqn.agents.policy import Policy
from atari_dqn.offline import learners, supervised
from atari_dqn.offline.advantage import MEDIANS, clipped, corrections
from atari_dqn.offline.evaluate import PolicyEvaluator
from atari_dqn.transitions import Batch

import keras  # isort: skip

GAMMA, SEEN = 0.9, np.eye(4, dtype=np.float32)
MOVES = (
    np.array([[[2, 1, 0, 1], [0, 3, 1, 0]], [[1, 1, 0, 2], [0, 1, 3, 0]], [[1, 1, 1, 1], [0, 0, 1, 3]]]) / 4
)
REWARDS = np.array([[1, 2], [0.5, 1], [8, 1]])
LOGGING = np.array([[0.25, 0.75], [0.5, 0.5], [0.75, 0.25]])
QUICK = {"threads": 1, "hidden": 16, "gamma": GAMMA, "target_every": 50, "learning_rate": 3e-3, "quiet": True}


def backup(q):
    return REWARDS + GAMMA * MOVES[..., :3] @ q.max(axis=1)


def true_value(actions):
    states = np.arange(3)
    return np.linalg.solve(np.eye(3) - GAMMA * MOVES[states, actions, :3], REWARDS[states, actions])[0]


def log(count):
    """Actions and moves come up in their exact proportions, so the data has no sampling error to speak of."""

    def rota(shares):
        return itertools.cycle(np.repeat(np.arange(len(shares)), (4 * shares).astype(int)))

    actions, moves = [rota(row) for row in LOGGING], [[rota(row) for row in rows] for rows in MOVES]
    trajectories = []
    for _ in range(count):
        state, steps = 0, []
        while state != 3:
            action = next(actions[state])
            reached = next(moves[state][action])
            steps.append((SEEN[state], action, REWARDS[state, action], SEEN[reached], reached == 3))
            state = reached
        trajectories.append(steps)
    return trajectories


def fixed_policy(actions, spaces):
    network = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, use_bias=False)])
    network.set_weights([np.eye(2)[[*actions, 0]]])
    return Policy(plain_network(network, spaces))


@pytest.fixture(scope="module")
def data():
    return offline.load_data(log(400))


@pytest.mark.slow
def test_fitted_q_evaluation_is_within_2_percent_for_a_good_and_a_bad_policy(data):
    evaluator = PolicyEvaluator(data, GAMMA, iterations=None, seed=0)
    assert true_value([1, 1, 0]) > 4 * true_value([0, 0, 1])
    for actions in ([1, 1, 0], [0, 0, 1]):
        estimate = evaluator(fixed_policy(actions, data.spaces))
        assert estimate.value == pytest.approx(true_value(actions), rel=0.02)
        assert estimate.converged and not estimate.warnings


def test_warnings_for_no_convergence_and_for_rare_actions():
    endless = [[(SEEN[0], 0, 1.0, SEEN[0], False)] * 20] * 2
    data = offline.load_data(endless, actions=2)
    evaluator = PolicyEvaluator(data, 0.99, iterations=10, seed=0)
    assert "Not converged" in evaluator(fixed_policy([0, 0, 0], data.spaces)).warnings[0]
    assert "rare" in evaluator(fixed_policy([1, 1, 1], data.spaces)).warnings[-1]


@pytest.mark.parametrize("backups", [0, 300], ids=["wrong", "optimal"])
def test_the_expected_corrected_value_is_one_bellman_backup(backups):
    q = np.random.default_rng(0).normal(size=(3, 2)) * 5
    for _ in range(backups):
        q = backup(q)
    states, actions, reached = np.array(list(np.ndindex(3, 2, 4))).T
    batch = Batch(None, actions, REWARDS[states, actions], GAMMA * (reached != 3), None, None, None)
    next_q = np.vstack([q, [99, 99]])[reached]
    corrected = q[states] + corrections(q[states], next_q, LOGGING[states], batch, floor=0)
    chances = LOGGING[states, actions] * MOVES[states, actions, reached]
    np.testing.assert_allclose((chances[:, None] * corrected).reshape(3, -1, 2).sum(axis=1), backup(q))


def test_the_floor_and_a_clip_that_follows_the_scale_of_the_rewards():
    batch, zeros = Batch(None, [1], np.array([2.0]), np.array([0]), None, None, None), np.zeros((1, 2))
    sizes = [corrections(zeros, zeros, np.array([[0.99, 0.01]]), batch, floor)[0, 1] for floor in (0, 0.1)]
    assert sizes == [200, 20]
    crash = np.array([[1.0, 0], [0, -1], [0, -2000]])
    assert [clipped(crash, clip)[2, 1] for clip in (0, 5, None)] == [-2000, -5, -MEDIANS]
    np.testing.assert_allclose(clipped(crash / 1000, None), clipped(crash, None) / 1000)


def test_offline_dqn_learns_the_optimum_and_resumes_exactly(data, tmp_path):
    offline.train(data, tmp_path / "straight", method="dqn", steps=3000, **QUICK)
    offline.train(data, tmp_path / "run", method="dqn", steps=1000, keep_every=500, **QUICK)
    offline.train(data, tmp_path / "run", steps=3000, keep_every=0, quiet=True)
    assert_same_run(tmp_path / "run", tmp_path / "straight")
    assert atari_dqn.load_agent(tmp_path / "run").act(SEEN[:3]).tolist() == [1, 1, 0]
    assert sorted(file.stem for file in (tmp_path / "run/policies").iterdir()) == ["1000", "500"]
    with pytest.raises(InputError, match="other data"):
        offline.train(data.subset(10), tmp_path / "run")
    with pytest.raises(InputError, match="offline train"):
        atari_dqn.resume(tmp_path / "run")
    with pytest.raises(InputError, match="only to training in an environment"):
        offline.train(data, tmp_path / "new", n_step=3)


@pytest.mark.slow
def test_the_default_method_plays_about_as_well_as_its_data():
    env, rng, episodes = gymnasium.make("Acrobot-v1"), np.random.default_rng(0), []
    for seed in range(60):
        state, steps, over = env.reset(seed=seed)[0], [], False
        while not over:  # pumps the swing, with a tenth of random actions
            action = rng.integers(3) if rng.random() < 0.1 else 2 * (state[5] > 0)
            following, reward, done, cut, _ = env.step(int(action))
            steps.append((state, action, reward, following, done))
            state, over = following, done or cut
        episodes.append(steps)
    offline.train(episodes, "run", steps=4000, env="Acrobot-v1", threads=1, quiet=True)
    assert (
        atari_dqn.evaluate("run", episodes=20).mean
        > 1.2 * offline.load_data(episodes).returns().mean()
        > -150
    )


@pytest.mark.slow
def test_sale_acts_well_and_its_clones_give_the_logging_policy(data):
    offline.train(data, "sale", method="sale", steps=1000, **QUICK)
    assert atari_dqn.load_agent("sale").act(SEEN[:3]).tolist() == [1, 1, 0]
    np.testing.assert_allclose(
        atari_dqn.load_agent("sale/clone-0").probabilities(SEEN[:3]), LOGGING, atol=0.1
    )
    with pytest.raises(InputError, match="method is sale, not dml"):
        offline.train(data, "sale", method="dml", steps=1000, **QUICK)


@pytest.mark.slow
def test_compare_never_scores_what_a_model_was_trained_on_and_goes_on_after_a_stop(cartpole_run, monkeypatch):
    """Every model is tracked by its folder, from the rows it learned from to the rows it is used on."""
    offline.collect(cartpole_run, "data", episodes=16, epsilon=1)
    trained_on, checks, stops = {}, [], [KeyboardInterrupt]
    plan, load, contrasts, evaluator = (
        learners.plan_offline,
        learners.load_agent,
        learners.contrasts,
        PolicyEvaluator.__call__,
    )

    def planning(dataset, folder, *rest):
        trained_on[folder.path] = set(dataset.rows)
        return plan(dataset, folder, *rest)

    def loading(path, *rest):
        policy = load(path, *rest)
        policy.rows = trained_on[path]
        return policy

    def contrasting(fold, gamma, q, behaviour, *rest):
        checks.extend(model.__self__.rows.isdisjoint(fold.rows) for model in (q, behaviour) if model)
        return contrasts(fold, gamma, q, behaviour, *rest)

    def judging(self, policy):
        if len(checks) > 2 and stops:
            raise stops.pop()
        outer = max(path.parts[1] for path in trained_on if path.parts[1].startswith("outer"))
        models = [rows for path, rows in trained_on.items() if path.parts[1] == outer]
        checks.append(all(rows.isdisjoint(self._dataset.rows) for rows in models))
        return evaluator(self, policy)

    monkeypatch.setattr(learners, "plan_offline", planning)
    monkeypatch.setattr(learners, "load_agent", loading)
    monkeypatch.setattr(learners, "contrasts", contrasting)
    monkeypatch.setattr(PolicyEvaluator, "__call__", judging)
    monkeypatch.setattr(supervised, "MOST_EPOCHS", 1)
    settings = QUICK | {"steps": 50, "iterations": 10, "episodes": 4, "env": "CartPole-v1", "xla": False}
    settings |= {"layer_norm": False, "normalize": False}
    with pytest.raises(KeyboardInterrupt):
        offline.compare("data", "out", **settings)
    before = files("out")
    assert offline.compare("data", "out", **settings).status == "finished"
    assert before.items() <= files("out").items()
    assert len(checks) >= 2 * (5 + 2 + 4) and all(checks)
    rows = list(csv.DictReader(Path("out/compare.csv").read_text().splitlines()))
    assert [(row["method"], row["episodes"]) for row in rows] == [
        (method, "4") for method in ("base", "fold-0", "fold-1", "dml", "sale")
    ]
    assert Path("out/curves.png").exists() and Path("out/returns.png").exists()
    assert len(atari_dqn.evaluate("out/outer-0/dml-50", episodes=2).scores) == 2


@pytest.mark.parametrize(
    "method, option", [("clone", {"steps": 5}), ("dqn", {"folds": 3}), ("dml", {"clip": 1})]
)
def test_an_option_that_the_method_ignores_is_refused(method, option, data):
    with pytest.raises(atari_dqn.InputError, match="has no effect"):
        offline.train(data, "run", method=method, **option)
