import json
import tracemalloc
from pathlib import Path

import minari
import numpy as np
import pytest

import atari_dqn
from atari_dqn import InputError, offline
from atari_dqn.runs.log_files import read_log

LISTS = [
    [([0], 0, 1.0, [1], False), ([1], 2, 5.0, [2], True)],
    [([7], 1, -3.0, [8], False)],
    [([9], 0, 0, [3], 1)],
]
NAMES = ("observations", "actions", "rewards", "next_observations", "terminals")
ARRAYS = dict(zip(NAMES, map(np.array, zip(*sum(LISTS, []), strict=True)), strict=True))


@pytest.mark.parametrize("source", ["lists", "npz", "npz without timeouts"])
def test_terminals_and_truncations(source):
    np.savez("npz.npz", **ARRAYS, timeouts=[0, 0, 1, 0])
    np.savez("npz without timeouts.npz", **ARRAYS)
    data = offline.load_data(LISTS if source == "lists" else f"{source}.npz")
    batch = data.batch(data.rows, gamma=0.5)
    assert (len(data), data.spaces.outputs, data.returns().tolist()) == (3, 3, [6, -3, 0])
    assert (batch.discounts.tolist(), batch.next_observations.ravel().tolist()) == (
        [0.5, 0, 0.5, 0],
        [1, 2, 8, 3],
    )
    assert data.store.observations(data.start_rows).ravel().tolist() == [0, 7, 9]


@pytest.mark.parametrize(
    "step, cause",
    [
        (([8, 8], 0, 0, [9], True), "step 1 is ragged"),
        (([8], 0, 0, [9]), "step 1 must be"),
        (([8], 0, "1", [9], True), "step 1 is ragged or not numeric"),
        (([8], 0, np.nan, [9], True), "step 1: the reward"),
        (([8], 0, 0, [np.inf], True), "step 1: an observation"),
        (([8], 3, 0, [9], True), "step 1: the action"),
        (([8], -1, 0, [9], True), "step 1: the action"),
        (([8], 0.5, 0, [9], True), "step 1: the action"),
        (([5], 0, 0, [9], True), "step 0: the next step starts somewhere else"),
    ],
)
def test_faults_name_the_trajectory_and_step(step, cause):
    with pytest.raises(InputError, match=f"Trajectory 1, {cause}"):
        offline.load_data([LISTS[0], [*LISTS[1], step]], actions=3)


def test_empty_and_broken_data():
    np.savez("short.npz", **ARRAYS | {"rewards": [1]})
    np.savez("few.npz", observations=[1])
    np.savez("pickled.npz", **ARRAYS | {"rewards": np.array([{}] * 4)})
    Path("text.npz").write_text("a,b")
    cases = {
        "short.npz": "rewards must be",
        "few.npz": "lacks",
        "pickled.npz": "Cannot read",
        "text.npz": "Cannot read",
    }
    for data, cause in [
        *cases.items(),
        ([], "empty"),
        ([LISTS[0], []], "Trajectory 1 is empty"),
        (".", "no run"),
    ]:
        with pytest.raises(InputError, match=cause):
            offline.load_data(data)


def test_subsets_are_whole_trajectories_and_seeded():
    data = offline.load_data(LISTS)
    assert data.subset(2, "best").returns().tolist() == [6, 0]
    assert data.subset(2, seed=1).sha256 == data.subset(2, seed=1).sha256
    assert {data.subset(1, seed=seed).returns()[0] for seed in range(20)} == {6, -3, 0}


def test_a_wrapped_replay_gives_real_starts_only(cartpole_copy):
    atari_dqn.resume(cartpole_copy, steps=200, quiet=True)
    data = offline.load_data(cartpole_copy)
    assert len(data.rows) == 100 and len(data.start_rows) < len(data)
    assert np.abs(data.store.observations(data.start_rows)).max() <= 0.05  # as CartPole resets
    lengths = {int(row["length"]) for row in read_log(cartpole_copy, "episodes")}
    whole = [
        rows
        for rows in data.trajectories
        if rows[0] in data.start_rows and not data.batch(rows, 1).discounts[-1]
    ]
    assert whole and {len(rows) for rows in whole} <= lengths


@pytest.mark.parametrize("run", ["cartpole_run", "pong_run"])
def test_collect_writes_a_minari_data_set_without_loss(run, request):
    run = request.getfixturevalue(run)
    offline.collect(run, "logged", episodes=3, epsilon=0.5)
    data, first = offline.load_data("logged"), minari.MinariDataset("logged/data")[0]
    assert len(data) == 3 and data.returns()[0] == first.rewards.sum()
    np.testing.assert_array_equal(data.store.observations(data.trajectories[0]), first.observations[:-1])
    assert data.env_settings["env"] in ("pong", "CartPole-v1")

    file = Path("logged/data/metadata.json")
    file.write_text(
        json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "action_space"})
    )
    with pytest.raises(InputError, match="does not state its spaces"):
        offline.load_data("logged")


def test_a_pong_replay_stays_compressed_through_training_and_evaluation(pong_run, cli):
    tracemalloc.start()
    data = offline.load_data(pong_run)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < len(data.rows) * 84 * 84  # most of it is the dictionaries of these tiny segments
    assert (
        cli("offline", "train", pong_run, "--run", "run", "--steps", 3, "--hidden", 8, "--threads", 1)[0] == 0
    )
    status, output, _ = cli("offline", "evaluate", "run", "--data", pong_run, "--iterations", 10, "--json")
    assert status == 0 and np.isfinite(json.loads(output)["value"])
    assert atari_dqn.evaluate("run", episodes=1).lengths == [30]
