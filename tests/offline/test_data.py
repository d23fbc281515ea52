import json
import tracemalloc
import zipfile
from pathlib import Path

import gymnasium
import h5py
import minari
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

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
@pytest.mark.slow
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


@pytest.mark.slow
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


def facts(data):
    batch = data.batch(data.rows, gamma=0.5)
    return [column.ravel().tolist() for column in batch[:5]], len(data)


TABLE = "obs_0,action,reward,next_obs_0,terminated,truncated\n"
TABLE += "0,0,1,1,0,0\n1,2,5,2,1,0\n7,1,-3,8,0,1\n9,0,0,3,1,0\n"


def test_other_files_and_names_give_the_same_data():
    np.savez(
        "names.npz",
        **{name: ARRAYS[name] for name in NAMES[:4]},
        Dones=[0, 1, 1, 1],
        truncations=[0, 0, 1, 0],
    )
    with h5py.File("d4rl.hdf5", "w") as file:
        file.update(ARRAYS | {"timeouts": [0, 0, 1, 0], "infos/other": [1]})
    Path("clean.csv").write_text(TABLE)
    saved = TABLE.replace("obs_0", "Price").replace(",1,0\n", ",TRUE,FALSE\n").replace("\n", "\r\n\r\n")
    Path("saved.CSV").write_text(saved, encoding="utf-8-sig")
    Path("semicolons.csv").write_text("My log\n" + TABLE.replace(",", ";").replace("-3", "-3,0"))
    Path("tabs.tsv").write_text(TABLE.replace(",", "\t"))
    for name in ("names.npz", "d4rl.hdf5", "clean.csv", "saved.CSV", "semicolons.csv", "tabs.tsv"):
        assert facts(offline.load_data(name)) == facts(offline.load_data(LISTS))


def test_rows_and_columns_in_any_order_give_the_same_data_and_a_gap_splits_it():
    header = ["episode", "step", "obs_0", "obs_1", "action", "reward", "terminated"]
    rows = [[e, t, 10 * e + t, -t, t % 2, t, int(t == 4)] for e in (0, 1) for t in range(5)]

    def loaded(rows, columns=range(7)):
        Path("log.csv").write_text(
            "\n".join(",".join(str(row[c]) for c in columns) for row in [header, *rows])
        )
        return offline.load_data("log.csv")

    ordered = facts(loaded(rows))
    assert facts(loaded(rows[::-1])) == facts(loaded(rows, range(7)[::-1])) == ordered
    data = loaded(rows[:2] + rows[3:])
    batch = data.batch(data.rows, 1)
    assert batch.observations[:, 0].tolist() == [0, 3, 4, 10, 11, 12, 13, 14]
    assert ((batch.next_observations - batch.observations)[batch.discounts > 0] == [1, -1]).all()
    assert data.store.observations(data.start_rows)[:, 0].tolist() == [0, 10]


def test_arrays_that_cannot_show_a_cut_off_episode_are_refused():
    np.savez("log.npz", **{name: ARRAYS[name] for name in NAMES if name != "next_observations"})
    with pytest.raises(InputError, match="Add `timeouts`"):
        offline.load_data("log.npz")


def test_without_next_observations_a_truncated_episode_loses_its_last_step():
    Path("log.csv").write_text("episode,state,action,reward,done\na,0,0,1,\na,1,1,2,\nb,5,0,3,\nb,6,1,4,1\n")
    (seen, _, rewards, discounts, reached), _ = facts(offline.load_data("log.csv"))
    assert (seen, rewards, discounts, reached[:2]) == ([0, 5, 6], [1, 3, 4], [0.5, 0.5, 0], [1, 6])


@pytest.mark.parametrize(
    "text, cause",
    [
        (TABLE.replace("action", "move"), "no column 'action'"),
        (TABLE.replace("-3", "n/a"), "row 4: reward is 'n/a'"),
        (TABLE.replace("-3", "1,000"), "row 4: there are more cells"),
        ("obs;action;reward;done\n0;0;950;0\n1;1;1.200;1\n", "row 3: reward is '1.200', whose mark"),
        ("episode,obs,action,reward,done\n1,0,0,0,0\n2,0,0,0,0\n1,0,0,0,1\n", "not together"),
    ],
    ids=range(5),
)
def test_a_doubtful_table_is_refused_with_the_cause(text, cause):
    Path("log.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        offline.load_data("log.csv")


@pytest.mark.parametrize(
    "top, observation, reward, expected",
    [
        ("", "0,5", "1.200", 1200),
        ("", "0,5", "1.000", 1000),
        ("", "0,5", "1,200", 1.2),
        ("", "0.5", "1.200", 1.2),
        ("", "0.5", "1,200", 1200),
        ("", "1", "-1.200,5", -1200.5),
        ('"A title\nof two lines";;;\n', "0,5", "7", 7),
        ('A 12" screen\r\n"half a quote\r\n', "0,5", "7", 7),
    ],
)
def test_a_table_shows_what_its_marks_mean_and_loses_no_row(top, observation, reward, expected):
    Path("log.csv").write_text(f"{top}obs_0;action;reward;done\n{observation};0;950;0\n2;1;{reward};1\n")
    data = offline.load_data("log.csv")
    assert data.store.column("rewards", data.rows) == pytest.approx([950, expected])


def test_labels_are_text():
    rows = [f"{label},{step},0,1,{int(step == 2)}" for label in ("1.1", "1.10", "01.1") for step in range(3)]
    Path("log.csv").write_text("\n".join(["episode,obs,action,reward,timeouts,terminated", *rows]))
    assert len(offline.load_data("log.csv")) == 3


@pytest.mark.parametrize("shape", [(1, 84, 84), (84, 84), (4, 84, 84), (84, 84, 4), (3, 2)])
def test_frames_and_tables_as_observations(shape):
    stacks = np.uint8([[1, 1, 1, 1], [1, 1, 1, 2], [1, 1, 2, 3]])
    stacked = {(4, 84, 84): stacks[..., None, None], (84, 84, 4): stacks[:, None, None]}
    seen = np.ones((3, *shape), np.uint8) * stacked.get(shape, stacks[:, -1].reshape(3, *[1] * len(shape)))
    np.savez("log.npz", observations=seen, actions=[0, 1, 0], rewards=[0, 0, 1], dones=[0, 0, 1])
    data = offline.load_data("log.npz")
    stored = data.store.observations(data.rows)
    if shape == (3, 2):
        assert stored.tolist() == [[1] * 6, [2] * 6, [3] * 6] and data.spaces.board == shape
    else:
        assert stored[:, 5, 5].tolist() == stacks.tolist()


def test_files_past_the_limits_are_refused_at_once(monkeypatch):
    with zipfile.ZipFile("claims.npz", "w") as archive, archive.open("observations.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (2 * 10**10,)}
        )
    with pytest.raises(InputError, match="149.0 GiB, and the limit is 4"):
        offline.load_data("claims.npz")
    np.savez_compressed("many.npz", **dict.fromkeys(NAMES, np.ones(2_000_000, np.uint8)))
    with pytest.raises(InputError, match="2,000,000 episodes, and the limit is 1,000,000"):
        offline.load_data("many.npz")
    with h5py.File("link.h5", "w") as file:
        file["rewards"] = h5py.ExternalLink("other.h5", "/secret")
    with pytest.raises(InputError, match="stored in this file"):
        offline.load_data("link.h5")


def minari_data(env, steps=3):
    seen = np.stack([env.reset(seed=0)[0], *(env.step(2)[0] for _ in range(steps))])
    last = np.arange(steps) == steps - 1
    columns = {
        "actions": np.full(steps, 2),
        "rewards": np.ones(steps),
        "terminations": last,
        "truncations": ~last & last,
    }
    Path("set").mkdir()
    storage = minari.dataset.minari_storage.MinariStorage.new(
        Path("set/data").absolute(), env.observation_space, env.action_space, env.spec, jpeg_encoding=False
    )
    storage.update_metadata({"dataset_id": "set-v0", "minari_version": minari.__version__})
    storage.update_episodes([minari.data_collector.EpisodeBuffer(observations=seen, infos={}, **columns)])
    return offline.load_data("set")


def test_minaris_recorded_arguments_are_honoured():
    data = minari_data(gymnasium.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False))
    offline.train(data, "run", steps=100, hidden=8, xla=False, quiet=True)
    assert atari_dqn.evaluate("run", episodes=2).scores == [1, 1]


def test_gymnasiums_atari_stacks_load_with_their_protocol():
    base = gymnasium.make("ALE/Pong-v5", frameskip=1, repeat_action_probability=0)
    data = minari_data(FrameStackObservation(AtariPreprocessing(base), 4))
    assert data.spaces.frames and (data.env_settings["env"], data.env_settings["sticky"]) == ("pong", 0)


def test_an_environment_that_cannot_be_made_again_is_named(caplog):
    assert minari_data(gymnasium.wrappers.ClipReward(gymnasium.make("Acrobot-v1"), 0, 1)).env_settings == {}
    assert "the wrappers ClipReward" in caplog.text


def test_an_action_that_the_data_never_shows_is_never_chosen():
    costly = [[([0.0], action, -1.0 - action, [0.0], True)] for action in (0, 2, 3)]
    offline.train(costly, "run", steps=300, hidden=8, learning_rate=0.01, xla=False, quiet=True)
    atari_dqn.export("run", "one.keras")
    assert atari_dqn.load_agent("run").act([0]) == atari_dqn.load_agent("one.keras").act([0]) == 0
