import itertools
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from helpers import assert_same_run, flags, launch, logged_step, outcome, train, wait_for

import atari_dqn
from atari_dqn.evaluation.arena import Arena
from atari_dqn.launch import wiring
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.log_files import read_log
from atari_dqn.runs.status import run_info


def send_at(step, *numbers):
    return {
        "callbacks": [lambda progress: progress.step == step and [signal.raise_signal(n) for n in numbers]]
    }


def group_is_gone(pid):
    states = [path.read_text().rpartition(")")[2].split() for path in Path("/proc").glob("[0-9]*/stat")]
    return not any(int(state[2]) == pid and state[0] != "Z" for state in states)


def test_a_live_run_under_signals_and_beside_other_commands(cli, tmp_path):
    run = tmp_path / "run"
    command = ["train", "CartPole-v1", "--run", run, *flags(steps="1M", workers=1)]
    process = launch(*command)
    try:
        wait_for(lambda: logged_step(run) > 50)
        os.killpg(process.pid, signal.SIGUSR1)
        wait_for(lambda: run_info(run)["step"] > 0)
        assert run_info(run)["status"] == "running"
        assert cli("evaluate", run, "--episodes", 1)[0] == 0
        status, _, error = cli(*command)
        assert status == 2 and "Another process" in error

        os.killpg(process.pid, signal.SIGINT)
        process.join()
        assert (process.exitcode, run_info(run)["status"]) == (130, "paused")
        stopped_at = run_info(run)["step"]
        assert stopped_at >= logged_step(run)

        process = launch("resume", run)
        wait_for(lambda: logged_step(run) > stopped_at)
        os.killpg(process.pid, signal.SIGTERM)
        process.join()
        assert process.exitcode == 143 and run_info(run)["step"] > stopped_at

        stopped_at, process = run_info(run)["step"], launch(*command)
        wait_for(lambda: logged_step(run) > stopped_at)
    finally:
        process.kill()
        process.join()
    assert not RunFolder(run).is_live()
    wait_for(lambda: group_is_gone(process.pid))


@pytest.mark.parametrize("moment", ["start-up", "warm-up", "save"])
def test_a_signal_at_an_awkward_moment(moment, cartpole_run, monkeypatch, tmp_path):
    handlers = [signal.getsignal(number) for number in signal.Signals]
    with monkeypatch.context() as patch:
        if moment != "warm-up":
            owner, name = (wiring, "start_tensorflow") if moment == "start-up" else (os, "fsync")
            original = getattr(owner, name)
            patch.setattr(
                owner,
                name,
                lambda *args, **named: signal.raise_signal(signal.SIGTERM) or original(*args, **named),
            )
        result = train(tmp_path / "run", extras=send_at(10, signal.SIGTERM))
    assert (result.status, result.signal, result.step) == (
        "stopped",
        signal.SIGTERM,
        10 * (moment == "warm-up"),
    )
    assert handlers == [signal.getsignal(number) for number in signal.Signals]
    atari_dqn.resume(tmp_path / "run", quiet=True)
    assert_same_run(tmp_path / "run", cartpole_run)


def test_a_stopped_evaluation_is_done_again(monkeypatch, tmp_path):
    settings, evaluate = {"steps": 10, "eval_every": 10, "eval_episodes": 2}, Arena.evaluate
    with monkeypatch.context() as patch:
        patch.setattr(Arena, "evaluate", lambda *args: signal.raise_signal(signal.SIGINT) or evaluate(*args))
        assert train(tmp_path / "run", **settings).status == "stopped"
    assert read_log(tmp_path / "run", "evaluations") == []
    assert train(tmp_path / "run", **settings).status == "finished"
    assert [row["step"] for row in read_log(tmp_path / "run", "evaluations")] == [10]


def test_a_second_ctrl_c_stops_at_once(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "run", extras=send_at(10, signal.SIGINT, signal.SIGINT))
    assert run_info(tmp_path / "run")["step"] == 0


def test_max_time_pauses_with_status_75(cli):
    status, output, _ = cli("train", "CartPole-v1", *flags(steps="1M"), "--max-time", "0.5s")
    assert status == 75 and "resume saved_models/CartPole-v1-cartpole-0" in output
    assert run_info("saved_models/CartPole-v1-cartpole-0")["status"] == "paused"


ENGINE = """
import subprocess, time, gymnasium, numpy as np

class Engine(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)
    def __init__(self):
        self.child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}
    def step(self, action):
        time.sleep(0.003)
        self.child.stdin.write(b"%d" % action)
        echo = float(self.child.stdout.read(1))
        return np.float32([echo]), echo, False, False, {}
    def close(self):
        self.child.stdin.write(b"bye")
        self.child.terminate(), self.child.wait()

gymnasium.register("Engine-v0", Engine, max_episode_steps=7)
"""


def test_a_signal_that_also_ends_the_simulator_saves_and_resumes_exactly():
    Path("engine.py").write_text(ENGINE)
    run, step = Path("run"), 0
    for number in signal.SIGTERM, signal.SIGINT:
        process = launch("train", "engine:Engine-v0", "--run", run, *flags(steps="1M"))
        wait_for(lambda: logged_step(run) > step + 25)  # noqa: B023
        os.killpg(process.pid, number)
        process.join()
        assert process.exitcode == 128 + number and run_info(run)["step"] >= logged_step(run) > step
        step = run_info(run)["step"]
    for folder in run, "straight":
        train(folder, "engine:Engine-v0", steps=step + 20)
    assert_same_run(run, Path("straight"))


@pytest.mark.parametrize("method, calls", [("step", 61), ("step", 62), ("reset", 12)])
def test_a_tick_that_an_environment_broke_off_is_ended_by_the_next_launch(method, calls, monkeypatch):
    settings, counted = {"max_episode_steps": 7, "prioritized": True}, itertools.count(1)
    train("straight", **settings)
    original, begun = getattr(CartPoleEnv, method), []

    def failing(*arguments, **options):
        if begun and next(counted) == calls:
            raise BrokenPipeError
        return original(*arguments, **options)

    monkeypatch.setattr(CartPoleEnv, method, failing)
    with pytest.raises(BrokenPipeError):
        train("run", extras={"callbacks": [begun.append]}, **settings)
    assert "broken_off" in outcome(Path("run"))["loop"] and train("run", **settings).status == "finished"
    assert_same_run(Path("run"), Path("straight"))


def test_in_a_notebook_stop_saves_and_ends_the_cell(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=object))
    with pytest.raises(KeyboardInterrupt):
        for seed in range(2):
            train(f"run-{seed}", extras=send_at(10, signal.SIGINT), seed=seed)
    assert run_info("run-0")["step"] == 10 and not Path("run-1").exists()
