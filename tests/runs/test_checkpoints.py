import errno
import itertools
import os
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, files, plain, train

import atari_dqn
from atari_dqn import InputError, ReplayBuffer, RunError
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.status import run_info
from atari_dqn.spaces import Spaces
from atari_dqn.training.run_state import RunState
from atari_dqn.transitions import Steps


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def damage(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_each_write_of_a_save_fails_in_turn(cartpole_run, monkeypatch, tmp_path):
    """On every other tick the save fails one call later than the last time. The next one works."""
    run, write, failures, finished = tmp_path / "run", RunState.write_checkpoint, itertools.count(), []

    def failing_write(session):
        step = session._loop.step
        if step % 4 != 2 or finished:
            return write(session)
        calls_left = [next(failures)]

        def failing(function):
            def call(*args, **options):
                calls_left[0] -= 1
                return full_disk() if calls_left[0] == -1 else function(*args, **options)

            return call

        try:
            with monkeypatch.context() as patch:
                for owner, name in [(os, "fsync"), (np, "savez"), (Path, "replace"), (Path, "rename")]:
                    patch.setattr(owner, name, failing(getattr(owner, name)))
                write(session)
            finished.append(step)
        finally:
            checkpoint = Checkpoints(run).newest()
            assert not checkpoint.passed_over and checkpoint.summary["step"] in (step - 2, step)
        return None

    monkeypatch.setattr(RunState, "write_checkpoint", failing_write)
    monkeypatch.setattr(RunState, "policy_file", lambda *_: lambda: b"slow to make, and not read here")
    train(run, steps=160, replay_size=8, warmup_steps=8, n_step=1, checkpoint_seconds=1e-9)
    assert finished and next(failures) > 20
    monkeypatch.undo()
    train(tmp_path / "straight", steps=160, replay_size=8, warmup_steps=8, n_step=1)
    assert_same_run(run, tmp_path / "straight")


@pytest.mark.parametrize("seconds, warnings", [(1e-9, 2), (0, 0)], ids=["three in a row", "the last"])
def test_failed_saves_stop_the_run(seconds, warnings, cartpole_copy, monkeypatch, caplog):
    monkeypatch.setattr(np, "savez", lambda *_, **__: full_disk())
    with pytest.raises(RunError, match="No space left"):
        atari_dqn.resume(cartpole_copy, steps=110, checkpoint_seconds=seconds, quiet=True)
    assert caplog.text.count("Training goes on") == warnings
    assert Checkpoints(cartpole_copy).newest().summary["step"] == 100


@pytest.mark.parametrize(
    "file", ["checkpoints/100/state.npz", "checkpoints/100/manifest.json", "replay/52-100.npz"]
)
def test_a_damaged_checkpoint_is_kept_and_the_previous_one_used(file, cartpole_copy, tmp_path, caplog):
    damage(cartpole_copy / file)
    damaged = (cartpole_copy / file).read_bytes()
    atari_dqn.resume(cartpole_copy, steps=110, quiet=True)
    assert file in caplog.text and "previous checkpoint, of step 60" in caplog.text
    train(tmp_path / "straight", steps=110)
    assert_same_run(cartpole_copy, tmp_path / "straight")
    assert damaged in files(cartpole_copy).values()


@pytest.mark.parametrize("name", ["checkpoints", "replay/0-60.npz", "run.json", "config.toml"])
def test_missing_files_are_named_and_nothing_changes(name, cartpole_copy):
    shutil.move(cartpole_copy / name, "elsewhere")
    before = files(cartpole_copy)
    with pytest.raises(InputError, match=name):
        train(cartpole_copy, steps=200)
    assert files(cartpole_copy) == before


def test_a_live_run_writes_deleted_segments_and_survives_deleted_curves(cartpole_copy, tmp_path):
    def tidy_up(progress):
        if progress.step == 120:
            shutil.rmtree(cartpole_copy / "replay")
            shutil.rmtree(cartpole_copy / "tensorboard")

    atari_dqn.resume(cartpole_copy, steps=140, callbacks=[tidy_up], quiet=True)
    train(tmp_path / "straight", steps=140)
    assert_same_run(cartpole_copy, tmp_path / "straight")


def test_an_old_shorter_length_does_not_finish_an_extended_run(cartpole_copy):
    atari_dqn.resume(cartpole_copy, steps=500, callbacks=[lambda p: np.int64(p.step) >= 120], quiet=True)
    with pytest.raises(InputError, match="under way at step 120"):
        train(cartpole_copy, steps=100)


def test_an_edited_config_is_refused(cartpole_copy):
    file = cartpole_copy / "config.toml"
    file.write_text(file.read_text().replace("gamma = 0.99", "gamma = 0.5"))
    with pytest.raises(InputError, match="edited: --gamma is 0.99 in the run, not 0.5"):
        atari_dqn.resume(cartpole_copy, steps=200)


def test_saves_are_incremental_and_bounded_and_replay_can_be_dropped(cartpole_copy):
    kept = cartpole_copy / "replay/52-100.npz"
    written = kept.stat().st_mtime_ns
    atari_dqn.resume(cartpole_copy, steps=130, quiet=True)
    assert kept.stat().st_mtime_ns == written
    atari_dqn.resume(cartpole_copy, steps=600, keep_every=60, quiet=True)
    assert (
        len(list(cartpole_copy.glob("replay/*"))) <= 6 and len(list(cartpole_copy.glob("checkpoints/*"))) == 2
    )
    atari_dqn.resume(cartpole_copy, drop_replay=True, quiet=True)
    assert not list(cartpole_copy.rglob("replay*.npz")) and not list(cartpole_copy.glob("replay/*"))
    assert run_info(cartpole_copy)["status"] == "finished"


def test_a_folder_holds_no_absolute_path(cartpole_run):
    assert not any(str(cartpole_run.parent).encode() in content for content in files(cartpole_run).values())


def test_saving_and_loading_do_not_double_the_memory(tmp_path):
    config, spaces = plain(envs=256, replay_size=400_000), Spaces((32,), ("a",))
    replay, seen, no = ReplayBuffer(config, spaces), np.ones((256, 32), np.float32), np.zeros(256, bool)
    while len(replay) < 400_000:
        replay.add(Steps(seen, no, no, seen, no, no, no))
    tracemalloc.start()
    Checkpoints(tmp_path).save({"step": 1}, {}, replay.save())
    assert tracemalloc.get_traced_memory()[1] < replay.nbytes / 4
    replay.restore(Checkpoints(tmp_path).newest().replay_state())
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - held < replay.nbytes / 4 and len(replay) == 400_000
