import json
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest
import submitit
import tomli_w
from helpers import TINY, assert_same_run, files, launch, logged_step, train, wait_for

import atari_dqn
from atari_dqn.evaluation.scores import written
from atari_dqn.experiments.grid import expand, read_sweep
from atari_dqn.experiments.slurm import TrainingJob
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info

SETTINGS = TINY | {"steps": 1000, "update_every": 8}


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    run = tmp_path_factory.mktemp("straight")
    train(run, **SETTINGS)
    return run


@pytest.mark.usefixtures("forked_jobs")
@pytest.mark.slow
def test_a_killed_sweep_goes_on_and_a_failure_stops_nothing_else(straight, cli, cartpole_run):
    Path("grid.toml").write_text(tomli_w.dumps({"games": ["CartPole-v1"], "settings": SETTINGS}))
    run = Path("saved_models/grid/CartPole-v1-default-0")
    process = launch("sweep", "grid.toml")
    wait_for(lambda: logged_step(run) > 0)
    os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not RunFolder(run).is_live() and not process.is_alive())
    assert run_info(run)["status"] == "paused"

    variants = {"broken": {"device": "gpu"}, "default": {}}
    Path("grid.toml").write_text(
        tomli_w.dumps({"games": "CartPole-v1", "settings": SETTINGS, "variants": variants})
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        status, output, _ = cli("sweep", "grid.toml", "--jobs", 2)
    assert status == 1 and "1 failed, 1 finished" in output and "CartPole-v1-broken-0.log" in output
    assert_same_run(run, straight)

    before = files("saved_models")
    Path("grid.toml").write_text(tomli_w.dumps({"games": "CartPole-v1", "settings": SETTINGS}))
    assert cli("sweep", "grid.toml")[0] == 0 and files("saved_models") == before


@pytest.mark.slow
def test_a_slurm_job_saves_on_its_timeout_signal_and_is_requeued(straight, tmp_path):
    executor = submitit.LocalExecutor(tmp_path / "logs", max_num_timeout=3)
    executor.update_parameters(timeout_min=10)
    run = tmp_path / "run"
    job = executor.submit(TrainingJob(), str(run), json.dumps(SETTINGS | {"env": "CartPole-v1"}))
    wait_for(lambda: logged_step(run) > 0)
    (task,) = Path(f"/proc/{job.job_id}/task/{job.job_id}/children").read_text().split()
    os.kill(int(task), signal.SIGUSR2)
    job.result()
    assert job.stdout().count("Training DQN") == 2 and job.stdout().count("from step 0 ") == 1
    assert_same_run(run, straight)


@pytest.mark.parametrize(
    "text, cause",
    [
        ('game = ["pong"]', "Did you mean 'games'"),
        ('games = ["pong"]\nsteps = 5', "under [settings]"),
        ('games = ["pong", "pnog"]', "Did you mean 'pong'"),
        ('games = ["pong", "Pong"]', "share the folder"),
        ('games = "pong"\n[variants.a]\ngamma = 7', "pong-a-0: --gamma"),
        ('games = "pong"\n[settings]\nseed = 7', "`seeds`"),
        (f'games = "pong"\nseeds = {list(range(1001))}', "at most 1,000"),
    ],
    ids=range(7),
)
def test_a_bad_sweep_is_refused_before_any_run_starts(text, cause, cli):
    Path("grid.toml").write_text(text)
    status, _, error = cli("sweep", "grid.toml")
    assert status == 2 and cause in error and not Path("saved_models").exists()


def test_a_list_of_values_makes_variants_unless_it_is_one_value():
    settings = {"hidden": [8, 8], "epsilon": [[0, 1], [9, 0]], "gamma": [0.5, 0.9]}
    variants = {"deep": {"hidden": [[4], [4, 4]], "gamma": 0.9}, "plain": {}}
    cells = expand(
        read_sweep({"games": "CartPole-v1", "settings": settings, "variants": variants}), Path("out")
    )
    assert {cell.variant: (cell.config.hidden, cell.config.gamma) for cell in cells} == {
        "deep, hidden=4": ((4,), 0.9),
        "deep, hidden=4,4": ((4, 4), 0.9),
        "plain, gamma=0.5": ((8, 8), 0.5),
        "plain, gamma=0.9": ((8, 8), 0.9),
    }


@pytest.mark.usefixtures("forked_jobs")
def test_an_edited_part_and_a_removed_setting_are_noticed(cli, monkeypatch):
    def sweep(bonus, **settings):
        Path("idea.py").write_text(f"def reward(steps, rewards): return rewards + {bonus}")
        monkeypatch.delitem(sys.modules, "idea", raising=False)
        settings |= TINY | {"steps": 2, "reward": "idea:reward"}
        Path("grid.toml").write_text(tomli_w.dumps({"games": "CartPole-v1", "settings": settings}))
        return cli("sweep", "grid.toml")

    assert sweep(1, gamma=0.5)[0] == 0
    assert "--gamma is 0.5 in the run" in sweep(1)[2] and "other code" in sweep(22, gamma=0.5)[2]


@pytest.mark.usefixtures("forked_jobs")
def test_a_job_that_was_killed_is_named_with_the_signal(cli):
    Path("fatal.py").write_text("import os\ndef reward(steps, rewards): os.kill(os.getpid(), 9)")
    settings = TINY | {"reward": "fatal:reward"}
    Path("grid.toml").write_text(tomli_w.dumps({"games": "CartPole-v1", "settings": settings}))
    assert "default-0 was killed by SIGKILL" in cli("sweep", "grid.toml")[1]


@pytest.mark.usefixtures("forked_jobs")
def test_a_sweep_from_python_shows_its_scores(capsys):
    result = atari_dqn.sweep(
        {"games": "CartPole-v1", "settings": TINY | {"steps": 2, "final_episodes": 1}}, "out"
    )
    assert result.states == {"CartPole-v1-default-0": "finished"}
    score = run_info("out/CartPole-v1-default-0")["final_score"]
    assert f"2/2 {written(score)}" in " ".join(capsys.readouterr().out.split())


@pytest.mark.usefixtures("forked_jobs")
def test_a_sweep_takes_donors_and_named_callbacks(cartpole_run):
    shutil.copytree(cartpole_run, "CartPole-v1-3")
    Path("notes.py").write_text("def note(progress): progress.metadata['seen'] = progress.step")
    settings = TINY | {"steps": 30, "init_from": "{game}-{seed}", "callback": ["notes:note"]}
    atari_dqn.sweep({"games": "CartPole-v1", "seeds": 3, "settings": settings}, "out")
    run = RunFolder("out/CartPole-v1-default-3")
    assert run.identity().donor["path"] == "../../CartPole-v1-3"
    assert atari_dqn.resume(run.path).metadata == {"seen": 30}


def test_the_100k_protocol_makes_exactly_that_many_steps_without_sticky_actions():
    settings = {"preset": ["fast-v3", "drq"], "final_episodes": 7}
    cells = expand(read_sweep({"games": "pong", "protocol": "Atari 100k", "settings": settings}), Path("out"))
    found = [(c.steps, c.envs, c.sticky, c.eval_epsilon, c.final_episodes) for c in (c.config for c in cells)]
    assert found == [(100_000, 40, 0, 0.001, 7), (100_000, 1, 0, 0.001, 7)]


def test_the_100k_games_bring_their_protocol_unless_it_is_declined():
    sweeps = {"games": ["Atari-100k"]}, {"games": "atari100k", "protocol": "none"}, {"games": "atari5"}
    assert [read_sweep(each).protocol for each in sweeps] == ["atari100k", "none", "none"]


@pytest.mark.parametrize(
    "setting, value, remedy",
    [("steps", "1M", "none"), ("budget", "5m", "none"), ("sticky", 0.25, "none"), ("envs", 48, "envs = 40")],
)
def test_what_breaks_the_100k_protocol_is_refused(setting, value, remedy):
    with pytest.raises(atari_dqn.InputError, match=remedy):
        expand(read_sweep({"games": "atari100k", "settings": {setting: value}}), Path("out"))


@pytest.mark.usefixtures("forked_jobs")
def test_after_ctrl_c_no_run_is_called_running_and_advice_names_the_sweeps_own_flag(cli):
    grid, run = (
        {"games": "CartPole-v1", "settings": TINY | {"steps": "1M"}},
        Path("out/CartPole-v1-default-0"),
    )
    main = threading.main_thread().ident
    threading.Thread(
        target=lambda: (wait_for(lambda: logged_step(run)), signal.pthread_kill(main, 2))
    ).start()
    assert atari_dqn.sweep(grid, "out").states == {run.name: "paused"}
    Path("grid.toml").write_text(tomli_w.dumps(grid | {"settings": TINY | {"gamma": 0.5}}))
    assert "another folder with --out" in cli("sweep", "grid.toml", "--out", "out")[2]
