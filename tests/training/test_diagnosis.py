import numpy as np
import pytest
from helpers import plain, train

from atari_dqn import ReplayBuffer
from atari_dqn.agents.networks import stock_network
from atari_dqn.agents.policy import Policy
from atari_dqn.runs.log_files import DIAGNOSIS, read_log
from atari_dqn.spaces import Spaces
from atari_dqn.training.diagnosis import Diagnosis, diagnose
from atari_dqn.transitions import Steps

import keras  # isort: skip

SPACES = Spaces((1,), ("a", "b", "c"))


@pytest.mark.parametrize("ticks, rewards_counted", [(5, 2), (100, 6)])
def test_the_figures_of_a_network_and_a_replay_worked_by_hand(ticks, rewards_counted):
    network = stock_network(plain(architecture="mlp", hidden=4), SPACES)
    network.model.set_weights(
        [np.array([[1, 1, 0.01, -1]]), np.zeros(4), np.zeros((4, 3)), np.array([1, 8, 5])]
    )
    policy, replay = (
        Policy(network),
        ReplayBuffer(plain(envs=2, gamma=0.5, replay_size=40), SPACES),
    )
    assert diagnose(policy, replay, 0) == Diagnosis()
    seen, never = np.ones((2, 1), np.float32), np.zeros(2, bool)
    for _ in range(ticks):
        replay.add(Steps(seen, np.zeros(2, int), np.ones(2), seen, never, never, never))
    left = 0.5**rewards_counted
    assert diagnose(policy, replay, 0) == (0.5, 3, 8, 2 * (1 - left) + 8 * left)


def test_evaluations_log_them_and_leave_a_users_network_unprobed(tmp_path):
    def network(spaces):
        return keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, "relu"), keras.layers.Dense(2)])

    for name, extras in ("stock", {}), ("own", {"network": network}):
        train(tmp_path / name, extras=extras, eval_every=100, eval_episodes=1)
        (row,) = read_log(tmp_path / name, "evaluations")
        assert [column for column in DIAGNOSIS if row[column] is None] == ["dormant"] * (name == "own")
