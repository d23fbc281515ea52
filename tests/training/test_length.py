"""The length as a free choice: recipes without a horizon, budgets of time, and steering."""

import shutil
import signal
import tomllib
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import TINY, assert_same_run, flags, outcome, train

import atari_dqn
from atari_dqn import Config, InputError
from atari_dqn.cli.arguments import given_settings
from atari_dqn.cli.main import build_parser
from atari_dqn.config.files import read_preset
from atari_dqn.experiments.grid import expand, read_sweep
from atari_dqn.experiments.results import read_runs
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.plan import plan_training
from atari_dqn.replay.returns import horizon_at
from atari_dqn.runs import clock
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info


def planned(env="pong", **settings):
    return plan_training(Config(env=env, **settings), None, Extras())


@pytest.mark.parametrize(
    "env", ["pong", "Pong-ram-v4", "CartPole-v1", "Acrobot-v1", "Pendulum-v1", "Merton-v0"]
)
def test_default_recipes_average_and_their_rate_has_no_end(env):
    config = planned(env).config
    rates = [rate for _, rate in config.learning_rate]
    assert config.average and config.learning_rate[-1][0] >= 4 * config.steps and rates[-1] >= max(rates) / 80


def test_the_length_changes_no_other_setting_and_memory_bounds_the_replay(monkeypatch):
    lengths = {}, {"steps": "50M"}, {"budget": "5m"}, {"budget": "8h"}
    plans = [planned(**each) for each in lengths]
    first, *others = (plan.config.model_dump(exclude={"steps", "budget"}) for plan in plans)
    assert first["preset"] == "atari" and others == [first] * 3
    assert [plan.folder.path.name for plan in plans] == ["pong-fast-0"] * 2 + ["pong-5m-0", "pong-8h-0"]
    monkeypatch.setattr("atari_dqn.config.merge.usable_memory", lambda: 1_700_000_000)
    assert [planned(**each).config.replay_size for each in lengths] == [500_000] * 4
    with pytest.raises(InputError, match="Leave one out"):
        planned(budget="8h", steps=5)


@pytest.mark.parametrize(
    ("given", "dropped"),
    [
        ({"architecture": "nature"}, "grow_at"),
        ({"batch_size": 33}, "chain"),
        ({"td_lambda": 0.5, "anneal_steps": 0}, "chain"),
        ({"replay_size": "500k"}, "first_replay_size"),
        ({"warmup_steps": "300k"}, "first_replay_size"),
        ({"gamma": 0.9}, "discount_scale"),
    ],
)
def test_the_recipe_gives_up_only_what_stands_in_the_way_of_a_users_setting(given, dropped):
    recipe = Config(preset="atari", **given)
    config = planned(**given).config
    changed = {name for name in read_preset("atari") if getattr(config, name) != getattr(recipe, name)}
    assert changed == {dropped} and getattr(config, dropped) == getattr(Config(), dropped)


def test_the_horizon_grows_with_the_run():
    config = Config(preset="atari", warmup_steps=0)
    gammas = [horizon_at(config, step).gamma for step in (0, 600_000, 900_000, 1_200_000, 50_000_000)]
    assert gammas == pytest.approx([0.97, 0.99, 0.9925, 0.995, 0.997])


@pytest.fixture
def ticking(monkeypatch):
    """Arguments under which a tick takes a second, and nothing else takes any time."""
    now = [0.0]
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now[0], process_time=lambda: now[0]))

    def until(step=10**9):
        def tick(progress):
            now[0] += 1
            return progress.step >= step

        return {"callbacks": [tick], "quiet": True}

    return until


BUDGET = Config(env="CartPole-v1", **TINY).replace(budget="30s")


@pytest.mark.parametrize("stops", [[], [2], [22, 40]])
def test_a_budget_ends_on_time_whatever_the_stops_and_becomes_ordinary_steps(stops, ticking, cli):
    for step in stops:
        assert atari_dqn.train(BUDGET, "run", **ticking(step)).status == "stopped"
        facts = run_info("run")
        assert (facts["seconds"], facts["seconds_left"], facts["steps"]) == (step / 2, 30 - step / 2, None)
        assert f"time left         0:00:{30 - step // 2:02}" in cli("info", "run")[1]
    assert atari_dqn.train(BUDGET, "run", **ticking()).step == 62
    assert (RunFolder("run").config().steps, RunFolder("run").config().budget) == (62, 0)
    assert atari_dqn.train(BUDGET, "run", **ticking()).step == 62
    with pytest.raises(InputError, match="resume --budget"):
        atari_dqn.train(BUDGET.replace(budget="1m"), "run")
    train("straight", steps=62)
    assert_same_run(Path("run"), Path("straight"))


def test_added_time_is_added_once_however_often_the_command_is_stopped(ticking, cartpole_copy):
    assert atari_dqn.resume(cartpole_copy, budget="10s", **ticking(110)).status == "stopped"
    first, second = (atari_dqn.resume(cartpole_copy, budget="10s", **ticking()).step for _ in range(2))
    assert first in (120, 122) and second - first in (20, 22, 24)
    assert (
        atari_dqn.resume(cartpole_copy, budget="10s", eval_epsilon=0.5, final_episodes=1, **ticking()).step
        > 150
    )


def test_a_kill_gives_no_time_back(ticking):
    atari_dqn.train(BUDGET, "run", **ticking(30))
    atari_dqn.train(BUDGET, "run", **ticking(40))
    shutil.rmtree("run/checkpoints/40")  # as if the kill had come before this save
    assert atari_dqn.train(BUDGET, "run", **ticking()).step == 52


def test_time_frozen_does_not_count_and_a_long_computation_does(monkeypatch):
    times = {"monotonic": 0, "process_time": 0}
    monkeypatch.setattr(clock, "time", SimpleNamespace(**{n: partial(times.get, n) for n in times}))
    worked = clock.Clock()
    times["monotonic"] += 45
    assert worked.seconds == clock.LONGEST_GAP
    times.update(monotonic=52, process_time=14)  # on two cores
    assert worked.seconds == clock.LONGEST_GAP + 7


def test_the_later_length_wins():
    Path("steps.toml").write_text("steps = 50"), Path("time.toml").write_text('budget = "1h"')
    parser = build_parser()
    for words, length in [
        (["--config=steps.toml", "--budget=1h"], {"budget": "1h"}),
        (["--config=time.toml", "--steps=7"], {"steps": "7"}),
    ]:
        assert given_settings(parser.parse_args(["train", "pong", *words])) == {"env": "pong"} | length
    assert Config(budget="1h").replace(steps=7).given() == {"steps": 7}
    grid = {"games": "CartPole-v1", "settings": {"steps": 5}, "variants": {"timed": {"budget": "1h"}}}
    assert expand(read_sweep(grid), Path("out"))[0].config.budget == 3600


@pytest.mark.parametrize("replay_size", [40, 300])
def test_a_steered_run_records_its_changes_and_resumes_exactly(replay_size, cli):
    first = ["train", "CartPole-v1", "--run", "run", "--prioritized", "--epsilon=0.5"]
    assert cli(*first, *flags(steps=140))[0] == 0
    steering = "--learning-rate=0.01", "--epsilon=0", f"--replay-size={replay_size}"
    assert "has finished" in cli("resume", "run", *steering)[2]
    assert tomllib.loads(cli("resume", "run", "--steps=1k", *steering, "--dry-run")[1])["steps"] == 1000
    assert not run_info("run")["changes"]
    shutil.copytree("run", "straight")
    cli("resume", "straight", "--steps=200", *steering), cli("resume", "run", "--steps=160", *steering)
    assert cli(*first, *flags(steps=200))[0] == 0  # with the values that it began with
    assert_same_run(Path("run"), Path("straight"))
    info = run_info("run")
    assert info["exact"] and info["replay_size"] == min(replay_size, 160) and len(info["changes"]) == 3
    assert outcome(Path("run"))["metrics"][-1]["exploration"] == 0
    told = "--epsilon is 0 from step 140 on, and was 0.5"
    assert told in cli("info", "run")[1] and told in read_runs("run")[0].settings["steered"]
    assert "steer it with `resume`" in cli(*first, "--learning-rate=0.5")[2]


def test_other_threads_are_a_recorded_change_and_no_fault(cartpole_copy, monkeypatch):
    monkeypatch.setattr("atari_dqn.launch.wiring.start_tensorflow", lambda threads, *_: (threads, "CPU:0"))
    atari_dqn.resume(cartpole_copy, steps=104, threads=2, quiet=True)
    info = run_info(cartpole_copy)
    assert info["exact"] and info["changes"] == [{"step": 100, "setting": "threads", "was": "1", "now": "2"}]


def test_threads_cannot_be_steered_once_tensorflow_has_started(cartpole_copy):
    with pytest.raises(InputError, match="new process"):
        atari_dqn.resume(cartpole_copy, steps=104, threads=2)


def test_a_stop_during_the_restore_keeps_the_budget_and_the_steering(cartpole_copy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "atari_dqn.training.run_state.current_state", lambda _: signal.raise_signal(signal.SIGTERM)
        )
        assert atari_dqn.resume(cartpole_copy, budget="1h", epsilon=0, quiet=True).status == "stopped"
    assert RunFolder(cartpole_copy).config().budget > 3600
    atari_dqn.resume(cartpole_copy, steps=102, quiet=True)
    assert [(each["step"], each["now"]) for each in run_info(cartpole_copy)["changes"]] == [(100, "0")]


def test_a_sweep_judges_a_budget_by_the_steps_that_it_became(cartpole_copy):
    grid = {"games": "CartPole-v1", "settings": {"budget": "1h"}}
    (cell,) = expand(read_sweep(grid), Path("out"))
    assert (
        cell.config.budget == 3600
        and replace(cell, folder=RunFolder(cartpole_copy)).current_config().steps == 100
    )


def test_a_paused_run_says_how_to_watch_it(cli, cartpole_copy):
    status, output, _ = cli("resume", cartpole_copy, "--steps=1k", "--max-time=0.001")
    assert status == 75 and "learned so far" in output and f"evaluate {cartpole_copy}" in output
