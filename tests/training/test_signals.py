import os
import signal
from pathlib import Path

import pytest
from helpers import assert_same_run, flags, launch, logged_step, train, wait_for

import atari_dqn
from atari_dqn.evaluation.arena import Arena
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.log_files import read_log
from atari_dqn.runs.status import run_info
from atari_dqn.training import wiring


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
