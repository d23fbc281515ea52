import errno
import fcntl
import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from helpers import files, outcome, train

import atari_dqn
from atari_dqn import Config, InputError
from atari_dqn.experiments.results import read_runs
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.plan import plan_training
from atari_dqn.runs.status import run_info


@pytest.mark.parametrize(
    "kept", [["model.keras"], ["model.keras", "run.json"], ["config.toml"], ["checkpoints"]]
)
def test_what_a_user_kept_of_a_run_is_never_overwritten(kept, cartpole_copy):
    for entry in cartpole_copy.glob("[!.]*"):
        if entry.name not in kept:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    before = files(cartpole_copy)
    with pytest.raises(InputError):
        train(cartpole_copy)
    assert files(cartpole_copy) == before


def test_a_kill_during_the_first_save_leaves_a_folder_that_starts_again(tmp_path):
    train(tmp_path / "run", steps=2)
    for name in (
        "config.toml",
        "model.keras",
        "episodes.csv",
        "metrics.csv",
        "evaluations.csv",
        "seconds.txt",
    ):
        (tmp_path / "run" / name).unlink()
    shutil.rmtree(tmp_path / "run/checkpoints/2"), shutil.rmtree(tmp_path / "run/tensorboard")
    assert train(tmp_path / "run", steps=4).step == 4


def test_a_truncated_policy_is_made_again_from_the_checkpoint(cartpole_run, cartpole_copy):
    file = cartpole_copy / "model.keras"
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(InputError, match="let `resume` make it again"):
        atari_dqn.load_agent(cartpole_copy)
    assert atari_dqn.resume(cartpole_copy, quiet=True).step == 100
    rebuilt, original = (
        atari_dqn.load_agent(run).q_values([1, 0, 0, 0]) for run in (cartpole_copy, cartpole_run)
    )
    assert rebuilt.tolist() == original.tolist()


def test_a_replay_on_another_disk_survives_a_damaged_checkpoint(cartpole_copy, monkeypatch):
    rename = os.rename

    def same_disk_only(source, target):
        if Path(source).parent.name == "replay":
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", same_disk_only)
    (cartpole_copy / "checkpoints/100/state.npz").write_bytes(b"")
    assert atari_dqn.resume(cartpole_copy, quiet=True).step == 100
    assert list(cartpole_copy.glob("checkpoints/100.damaged-*/52-100.npz"))


def test_a_score_belongs_to_its_weights(cartpole_copy):
    atari_dqn.resume(cartpole_copy, final_episodes=1, quiet=True)
    first = json.loads((cartpole_copy / "final.json").read_text())
    for checkpoint in cartpole_copy.glob("checkpoints/*"):
        shutil.rmtree(checkpoint)
    train("short", steps=60)
    shutil.copytree("short/checkpoints/60", cartpole_copy / "checkpoints/60")
    atari_dqn.resume(cartpole_copy, replay=False, quiet=True)  # to the same step, another way
    second = json.loads((cartpole_copy / "final.json").read_text())
    assert first["weights_sha256"] != second["weights_sha256"] == run_info(cartpole_copy)["weights_sha256"]
    (cartpole_copy / "final.json").write_text(json.dumps(first))
    assert run_info(cartpole_copy)["final_score"] is None


@pytest.mark.parametrize(
    "name, content",
    [("metrics.csv", None), ("episodes.csv", b""), ("final.json", b""), ("final.json", b'{"step": 100}')],
)
def test_a_finished_runs_files_are_made_again(name, content, cartpole_copy, monkeypatch):
    atari_dqn.resume(cartpole_copy, final_episodes=1, quiet=True)
    file, before = cartpole_copy / name, outcome(cartpole_copy)
    whole = file.read_bytes()
    file.unlink() if content is None else file.write_bytes(content)
    (run,) = read_runs(cartpole_copy)
    assert len(run.logs["metrics"]["step"]) == 4 and len(run.logs["episodes"]["step"])
    monkeypatch.setattr("atari_dqn.plumbing.machine.cpu_name", lambda: "another")
    assert atari_dqn.resume(cartpole_copy, quiet=True).status == "finished"
    np.testing.assert_equal(outcome(cartpole_copy), before)
    assert file.read_bytes() == whole and run_info(cartpole_copy)["exact"]


@pytest.mark.parametrize("number", [errno.ENOSYS, 524])
def test_a_file_system_without_locks_trains_with_a_warning(number, monkeypatch, caplog):
    def unsupported(*_):
        raise OSError(number, "unsupported")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    assert train("run", steps=4).status == run_info("run")["status"] == "finished"
    assert "nothing guards" in caplog.text


def test_a_share_that_cannot_sync_a_folder_trains(monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    assert train("run", steps=4).status == "finished"


def default_folder(env, **settings):
    return plan_training(Config(env=env, **settings), None, Extras()).folder.path.name


def test_two_protocols_never_share_a_default_folder():
    rules = [{}, {"sticky": 0.1}, {"mode": 1}, {"frame_skip": 2}, {"noops": 0}, {"auto_serve": False}]
    names = [default_folder("pong", **each) for each in rules] + [default_folder("PongNoFrameskip-v4")]
    words = ["", "sticky-0.1-", "mode-1-", "frame-skip-2-", "no-noops-", "no-auto-serve-", "no-sticky-"]
    assert names == [f"pong-{word}fast-0" for word in words]
    assert [default_folder(each) for each in ("ALE/Pong-v5", "Pong-ram-v5")] == [
        "pong-sticky-fast-0",
        "pong-sticky-ram-0",
    ]
    assert len({default_folder("Pendulum-v1", env_args=each) for each in ({}, {"g": 1}, {"g": 2})}) == 3


def test_a_run_under_the_plain_name_goes_on_only_under_its_own_rules():
    train("saved_models/pong-fast-0", "PongNoFrameskip-v4", steps=2)
    assert default_folder("PongNoFrameskip-v4") == "pong-fast-0"
    with pytest.raises(atari_dqn.InputError, match="other rules"):
        default_folder("pong")
