import os
import shutil
from types import SimpleNamespace

import pytest
from helpers import ForkedJob, train

from atari_dqn.agents.runtime import start_tensorflow
from atari_dqn.cli.main import main

start_tensorflow(1, "cpu")
os.environ["ATARI_DQN_KEY"] = "of the tests"  # so that they write nothing in the home folder


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Returns its exit status, standard output and standard error."""

    def run(*words):
        capsys.readouterr()
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


@pytest.fixture
def forked_jobs(monkeypatch):
    monkeypatch.setattr(
        "atari_dqn.experiments.local.subprocess", SimpleNamespace(Popen=ForkedJob, DEVNULL=None)
    )


@pytest.fixture(scope="session")
def pong_run(tmp_path_factory):
    """Finished and shared: do not change it."""
    run = tmp_path_factory.mktemp("runs") / "pong"
    train(run, "pong", max_episode_steps=30, eval_every=60, eval_episodes=2, keep_every=50, final_episodes=2)
    return run


@pytest.fixture(scope="session")
def cartpole_run(tmp_path_factory):
    """Finished at step 100, with an earlier checkpoint at 60. Shared: do not change it."""
    run = tmp_path_factory.mktemp("runs") / "cartpole"
    train(run, keep_every=60)
    return run


@pytest.fixture
def cartpole_copy(cartpole_run, tmp_path):
    return shutil.copytree(cartpole_run, tmp_path / "copy")
