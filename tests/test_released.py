"""What released versions made and promised. The data came from commit 520819a, and never changes."""

import json
import runpy
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_same_run, files

import atari_dqn
from atari_dqn import Config, offline
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.log_files import read_log
from atari_dqn.runs.status import run_info

DATA = ROOT / "tests/data/released"
EXPECTED = json.loads((DATA / "format-1.json").read_text())  # how that version went on from each folder
SETTINGS = json.loads((DATA / "settings.json").read_text())  # the defaults, and what each preset changes
ACROSS_CPUS = {"rtol": 2e-3, "atol": 2e-5}


@pytest.fixture(autouse=True)
def unpacked(in_scratch_folder):
    with tarfile.open(DATA / "format-1.tar.xz") as archive:
        archive.extractall(filter="data")


def assert_policy(name):
    policy, rng = atari_dqn.load_agent(name, "latest"), np.random.default_rng(0)
    shape = (3, *policy.spaces.observation_shape)
    seen = rng.integers(256, size=shape, dtype=np.uint8) if policy.spaces.frames else rng.normal(size=shape)
    sums = [np.abs(weights).sum() for weights in policy.network.get_weights()]
    np.testing.assert_allclose(sums, EXPECTED[name]["weight_sums"], **ACROSS_CPUS)
    np.testing.assert_allclose(policy.outputs(seen), EXPECTED[name]["outputs"], **ACROSS_CPUS)


@pytest.mark.parametrize("name", ["light", "nature", "mlp", "ddpg"])
def test_a_run_of_format_1_goes_on_as_it_would_have(name):
    before, episodes = files(name), read_log(Path(name), "episodes")
    assert run_info(name)["format"] == 1 and atari_dqn.evaluate(name, episodes=1).lengths[0] <= 25
    assert files(name) == before

    atari_dqn.resume(name, steps=80, quiet=True)
    assert_policy(name)
    assert (run_info(name)["format"], run_info(name)["updates"]) == (2, EXPECTED[name]["updates"])
    assert episodes and read_log(Path(name), "episodes")[: len(episodes)] == episodes
    assert not list(Path(name).glob("*edited*"))
    replay = Checkpoints(Path(name)).newest().replay_state()
    segments = [*replay["sealed"], replay["tail"]]
    for column in ("actions", "rewards", "ages"):
        stored = np.concatenate([segment["columns"][column] for segment in segments])
        np.testing.assert_allclose(stored, EXPECTED[name][column], atol=1e-3)


def test_offline_folders_of_format_1():
    settings = {"hidden": 4, "threads": 1, "xla": False, "quiet": True}
    assert offline.train("mlp", "offline-dqn", steps=150, **settings).step == 150
    assert_policy("offline-dqn")
    before = files("clone")
    assert offline.train("mlp", "clone", method="clone", **settings).status == "finished"
    assert_policy("clone")
    assert files("clone") == before and run_info("clone")["status"] == "policy"


def test_a_kill_during_the_migration_loses_nothing(monkeypatch):
    class Killed(BaseException):
        pass

    shutil.copytree("mlp", "straight")
    atari_dqn.resume("straight", steps=80, quiet=True)
    replace, calls_left = Path.replace, []

    def dying(path, target):
        calls_left[0] -= 1
        if calls_left[0] < 0:
            raise Killed
        return replace(path, target)

    # Each launch gets further than the one before: run.json, the logs, config.toml, the checkpoint.
    for calls in (0, 1, 3, 6, 8):
        calls_left[:] = [calls]
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(Path, "replace", dying)
            atari_dqn.resume("mlp", steps=80, quiet=True)
        assert run_info("mlp")["step"] == 60
    atari_dqn.resume("mlp", steps=80, quiet=True)
    assert_same_run(Path("mlp"), Path("straight"))


def test_the_released_own_loop_goes_on_from_its_state_file(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["own_loop.py", "own-loop.npz", "440"])
    runpy.run_path("own_loop.py")
    state, expected = atari_dqn.load_state("own-loop.npz"), EXPECTED["own-loop"]
    assert state["agent"]["updates"] == expected["updates"]
    assert state["replay"]["tail"]["columns"]["actions"].tolist() == expected["actions"]
    sums = [np.abs(weights).sum() for weights in state["agent"]["variables"]["q online"].values()]
    np.testing.assert_allclose(sums, expected["weight_sums"], **ACROSS_CPUS)


def test_the_defaults_and_the_released_presets_never_change():
    defaults = Config().model_dump(mode="json")
    assert {name: defaults[name] for name in SETTINGS[""]} == SETTINGS[""]
    for preset in SETTINGS.keys() - {""}:
        assert Config(preset=preset).model_dump(mode="json") == defaults | SETTINGS[preset]


@pytest.mark.parametrize(
    "game, least",
    [
        ("pong", 2),
        ("breakout", 10),
        ("assault-sticky", 400),
        ("boxing-sticky", 30),
        ("breakout-sticky", 10),
        ("breakout-sticky-long", 15),
        ("pong-sticky", 1),
        ("space_invaders-sticky", 200),
    ],
)
def test_the_pretrained_policies_play(game, least):
    folder = ROOT / "saved_models/pretrained" / game
    assert atari_dqn.evaluate(folder, episodes=2, max_episode_steps=600).mean >= least
