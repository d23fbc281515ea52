"""What the releases 520819a, 1e18eb2 and c81679b made and promised. Their data never changes."""

import json
import re
import runpy
import shutil
import sys
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_same_run, files

import atari_dqn
from atari_dqn import offline
from atari_dqn.config.config import stored_config
from atari_dqn.config.migration import MISSING
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import FORMAT, RunFolder
from atari_dqn.runs.log_files import read_log
from atari_dqn.runs.status import run_info

DATA = ROOT / "tests/data/released"
ARCHIVES = {number: DATA / f"format-{number}.tar.xz" for number in (1, 2, 3)}
# How each version went on from its folders.
EXPECTED = {number: json.loads((DATA / f"format-{number}.json").read_text()) for number in ARCHIVES}
SETTINGS = json.loads((DATA / "settings.json").read_text())  # the defaults, and what each preset changes
ACROSS_CPUS = {"rtol": 2e-3, "atol": 2e-5}


def unpack(number):
    with tarfile.open(ARCHIVES[number]) as archive:
        archive.extractall(filter="data")
    return EXPECTED[number]


def assert_policy(path, expected):
    policy, rng = (
        atari_dqn.load_agent(path, "latest" if Path(path).is_dir() else None),
        np.random.default_rng(0),
    )
    shape = (3, *policy.spaces.observation_shape)
    seen = rng.integers(256, size=shape, dtype=np.uint8) if policy.spaces.frames else rng.normal(size=shape)
    sums = [np.abs(weights).sum() for weights in policy.network.get_weights()]
    np.testing.assert_allclose(sums, expected["weight_sums"], **ACROSS_CPUS)
    np.testing.assert_allclose(policy.outputs(seen), expected["outputs"], **ACROSS_CPUS)


@pytest.mark.parametrize(
    "number, name",
    [(1, "light"), (1, "nature"), (1, "mlp"), (1, "ddpg"), (2, "fast-v2"), (2, "long-v2"), (2, "own-loss")]
    + [(3, name) for name in ("fast-v3", "long-v3", "budget", "steered", "ddpg", "rare-parts")],
)
def test_a_released_run_goes_on_as_it_would_have(number, name):
    expected = unpack(number)[name]
    before, episodes = files(name), read_log(Path(name), "episodes")
    assert run_info(name)["format"] == number and atari_dqn.evaluate(name, episodes=1).lengths[0] <= 25
    assert files(name) == before

    parts = {"loss": runpy.run_path("own_loss.py")["regularized"]} if name == "own-loss" else {}
    atari_dqn.resume(name, steps=80, quiet=True, **parts)
    assert_policy(name, expected)
    assert (run_info(name)["format"], run_info(name)["updates"]) == (FORMAT, expected["updates"])
    assert episodes and read_log(Path(name), "episodes")[: len(episodes)] == episodes
    assert not list(Path(name).glob("*edited*"))
    replay = Checkpoints(Path(name)).newest().replay_state()
    segments = [*replay["sealed"], replay["tail"]]
    for column in ("actions", "rewards", "ages"):
        stored = np.concatenate([segment["columns"][column] for segment in segments])
        np.testing.assert_allclose(stored, expected[column], atol=1e-3)


@pytest.mark.parametrize("number, sticky", [(2, 0), (3, 0.25)])
def test_an_exported_file(number, sticky):
    assert_policy("exported.keras", unpack(number)["exported.keras"])
    result = atari_dqn.evaluate("exported.keras", episodes=1)
    assert (result.env, result.protocol.sticky, result.lengths) == ("skiing", sticky, [25])


def test_offline_folders_of_format_1():
    expected = unpack(1)
    settings = {"hidden": 4, "threads": 1, "xla": False, "quiet": True}
    assert offline.train("mlp", "offline-dqn", steps=150, **settings).step == 150
    assert_policy("offline-dqn", expected["offline-dqn"])
    before = files("clone")
    assert offline.train("mlp", "clone", method="clone", **settings).status == "finished"
    assert_policy("clone", expected["clone"])
    assert files("clone") == before and run_info("clone")["status"] == "policy"


def test_a_kill_during_the_migration_loses_nothing(monkeypatch):
    class Killed(BaseException):
        pass

    unpack(1)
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


@pytest.mark.parametrize("number, steps", [(1, "440"), (2, "60")])
def test_the_released_own_loop_goes_on_from_its_state_file(number, steps, monkeypatch):
    expected = unpack(number)["own-loop"]
    monkeypatch.setattr(sys, "argv", ["own_loop.py", "own-loop.npz", steps])
    # The upgrade step: in place of a retired preset's name, its settings.
    source = Path("own_loop.py").read_text()
    preset = re.search(r'preset="(.*?)"', source)[1]
    settings = {
        name: each for name, each in (MISSING | SETTINGS[""] | SETTINGS[preset]).items() if name != "preset"
    }
    source = re.sub(r'= Config\((.*) preset=".*?",(.*)\)', r"= Config(**SETTINGS | dict(\1\2))", source)
    exec(source, {"SETTINGS": settings})
    state = atari_dqn.load_state("own-loop.npz")
    assert state["agent"]["updates"] == expected["updates"]
    assert state["replay"]["tail"]["columns"]["actions"].tolist() == expected["actions"]
    sums = [np.abs(weights).sum() for weights in state["agent"]["variables"]["q online"].values()]
    np.testing.assert_allclose(sums, expected["weight_sums"], **ACROSS_CPUS)


def test_a_released_donor_gives_its_step_and_its_reward_scale():
    unpack(3)
    origin = SavedPolicy.find("fast-v3").origin
    assert origin.step == 60 and origin.typical_reward["size"] == pytest.approx(6.7, abs=0.2)
    assert SavedPolicy.find("exported.keras").origin == (None, None)


def test_a_missing_setting_means_what_it_always_did():
    meant = stored_config({}).model_dump(mode="json")
    # Every folder has its `workers`, and they change no result.
    assert {name: meant[name] for name in SETTINGS[""]} == SETTINGS[""] | {"workers": "auto"}


def test_a_retired_preset_finds_its_run_and_that_run_can_be_repeated(cli, monkeypatch):
    unpack(2)
    assert cli("train", "skiing", "--preset=fast-v2", "--run=fast-v2", "--steps=64")[0] == 0
    again = tomllib.loads(cli("train", "skiing", "--config=long-v2/config.toml", "--dry-run")[1])
    saved = RunFolder("long-v2").config().model_dump(mode="json")
    assert again == {name: saved[name] for name in again} | {"preset": "long-v3"}
    monkeypatch.setattr(sys, "argv", ["own_loop.py", "new.npz", "2"])
    with pytest.raises(atari_dqn.InputError, match="retired"):
        runpy.run_path("own_loop.py")
