import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from helpers import ROOT, Corridor, assert_same_run, files, flags, launch, outcome, stop_at, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import atari_dqn
from atari_dqn import InputError, RunError
from atari_dqn.agents.agent import Agent
from atari_dqn.runs.log_files import read_log
from atari_dqn.runs.status import run_info
from atari_dqn.training.stopping import StopRequests

import keras  # isort: skip


@pytest.mark.parametrize(
    "env, settings",
    [
        ("pong", {"sticky": 0.25, "architecture": "light"}),
        pytest.param("qbert", {"architecture": "nature", "bfloat16": True}, marks=pytest.mark.slow),
        pytest.param("qbert", {"architecture": "light"}, marks=pytest.mark.slow),
        pytest.param(
            "space_invaders",
            {"architecture": "impala", "update_every": 24},
            marks=pytest.mark.slow,
        ),
        pytest.param("berzerk", {"sticky": 0.25, "observe": "color"}, marks=pytest.mark.slow),
        ("Breakout-ram-v4", {"mode": 8, "difficulty": 1, "full_action_space": True}),
        ("CartPole-v1", {"prioritized": True, "xla": True}),
        ("Pendulum-v1", {"update_every": 1}),
        (
            "CartPole-v1",
            {"quantiles": 5, "munchausen": 0.9, "prioritized": True, "update_every": 1, "chain": 4},
        ),
        ("boxing", {"optimizer": "soap-v2", "anneal_steps": 100, "shared_torso": True, "chain": 2}),
        ("CartPole-v1", {"head": "categorical", "noisy": True, "reset_every": 50, "average": 0}),
        pytest.param("CartPole-v1", {"head": "hl_gauss", "td_lambda": 0.7}, marks=pytest.mark.slow),
        pytest.param("CartPole-v1", {"head": "implicit", "quantiles": 4}, marks=pytest.mark.slow),
        *(
            pytest.param("assault", {"preset": preset, "batch_size": 4}, marks=pytest.mark.slow)
            for preset in ("c51", "iqn", "rainbow", "der", "drq")
        ),
    ],
)
def test_a_stopped_and_extended_run_equals_a_straight_one(env, settings, tmp_path):
    settings = settings | {"max_episode_steps": 22, "eval_every": 60, "eval_episodes": 1}
    train(tmp_path / "straight", env, steps=130, **settings)
    train(tmp_path / "resumed", env, steps=80, **settings)
    atari_dqn.resume(tmp_path / "resumed", steps=130, quiet=True, workers=2 * (env == "qbert"))
    assert_same_run(tmp_path / "resumed", tmp_path / "straight")
    assert run_info(tmp_path / "resumed")["exact"] and len(read_log(tmp_path / "resumed", "episodes")) >= 4


@pytest.mark.slow
def test_overlapping_operations_on_two_threads_resume_exactly(tmp_path):
    for run, steps in [("straight", 160), ("resumed", 90), ("resumed", 160)]:
        process = launch(
            "train", "pong", "--run", tmp_path / run, *flags(architecture="nature", threads=2, steps=steps)
        )
        process.join()
        assert process.exitcode == 0
    assert_same_run(tmp_path / "resumed", tmp_path / "straight")


@pytest.mark.parametrize("envs", [1, 3, 8])
def test_periods_that_share_no_factor_over_three_resumes(envs, monkeypatch, tmp_path):
    syncs = []
    monkeypatch.setattr(Agent, "sync_target", lambda agent: syncs.append(agent))
    for steps in (10, 61, 100, 168):
        train(
            tmp_path / "run",
            envs=envs,
            steps=steps,
            warmup_steps=53,
            update_every=5,
            target_every=7,
            n_step=2,
        )
    assert (run_info(tmp_path / "run")["updates"], len(syncs)) == (115 // 5, 115 // 7)


def test_watching_changes_nothing(cartpole_run, tmp_path):
    train(tmp_path / "run", eval_every=30, eval_episodes=2, keep_every=45, final_episodes=2)
    for part in ("agent", "replay", "episodes", "metrics"):
        np.testing.assert_equal(outcome(tmp_path / "run")[part], outcome(cartpole_run)[part])


def test_sigkills_lose_nothing():
    script = ROOT / "scripts/checks/kill_repeatedly.py"
    output = subprocess.check_output([sys.executable, script, "--kills", "3"], text=True)
    assert (
        "Equal to an uninterrupted run" in output
        and "3 after new progress" in output
        and "1 by SIGHUP" in output
    )


def test_a_finished_run_is_scored_again_under_another_protocol(cartpole_copy):
    for episodes, epsilon in [(2, 0), (3, 0), (3, 0.5)]:
        atari_dqn.resume(cartpole_copy, final_episodes=episodes, eval_epsilon=epsilon, quiet=True)
        final = json.loads((cartpole_copy / "final.json").read_text())
        assert (len(final["scores"]), final["protocol"]["epsilon"]) == (episodes, epsilon)


def test_an_id_registered_by_a_script_beats_a_game_and_is_explained_in_workers(monkeypatch, tmp_path):
    monkeypatch.setitem(gymnasium.registry, "Tetris-v0", EnvSpec("Tetris-v0", Corridor))
    train(tmp_path / "run", "tetris-v0", steps=2)
    assert run_info(tmp_path / "run")["env"] == "Tetris-v0"
    monkeypatch.setitem(gymnasium.registry, "Lane-v0", EnvSpec("Lane-v0", Corridor))
    with pytest.raises(InputError, match="In a worker.*module:Id-v0"):
        train(tmp_path / "other", "Lane-v0", workers=1)


def test_a_finished_run_is_left_alone(cartpole_copy):
    before = files(cartpole_copy)
    assert train(cartpole_copy, keep_every=60).status == "finished"
    assert files(cartpole_copy) == before


def test_rows_after_the_checkpoint_are_neither_lost_nor_doubled(cartpole_run, cartpole_copy):
    shutil.rmtree(cartpole_copy / "checkpoints/100")
    with (cartpole_copy / "episodes.csv").open("a") as log:
        log.write("104,1.5,0,2")
    atari_dqn.resume(cartpole_copy, quiet=True)
    assert_same_run(cartpole_copy, cartpole_run)
    curve = EventAccumulator(str(cartpole_copy / "tensorboard")).Reload().Scalars("metrics/updates")
    assert [(point.step, point.value) for point in curve] == [(26, 3), (50, 15), (76, 28), (100, 40)]


def test_no_replay_holds_for_one_launch_and_deletes_nothing(cartpole_copy, caplog):
    atari_dqn.resume(cartpole_copy, steps=160, replay=False, checkpoint_seconds=1e-9, quiet=True)
    info = run_info(cartpole_copy)
    assert (info["updates"], info["exact"], info["replay_size"]) == (40 + 20, False, 0)
    assert "not exact" in caplog.text and outcome(cartpole_copy)["agent"]["easing"] == [120, 220]
    atari_dqn.resume(cartpole_copy, steps=170, quiet=True)  # with the replay of step 100, and no refill
    assert (run_info(cartpole_copy)["replay_size"], run_info(cartpole_copy)["updates"]) == (100, 64)


def test_scoring_without_the_replay_leaves_a_run_exact(cartpole_copy):
    atari_dqn.resume(cartpole_copy, replay=False, final_episodes=1, quiet=True)
    atari_dqn.resume(cartpole_copy, steps=104, quiet=True)
    assert run_info(cartpole_copy)["exact"]


def test_a_run_that_began_without_replay_never_saves_one():
    train("run", steps=30, replay=False)
    atari_dqn.resume("run", steps=40, quiet=True)
    assert not list(Path("run").rglob("replay*"))


def test_every_launch_advances_and_max_time_does_not_stay_on(cartpole_copy):
    assert atari_dqn.resume(cartpole_copy, steps=110, max_time=1e-6, quiet=True).step == 102
    assert atari_dqn.resume(cartpole_copy, quiet=True).status == "finished"
    stop = StopRequests(launched=time.monotonic() - 100)
    stop.max_seconds, stop.advanced = 60, True
    assert stop.wanted
    stop.restored()
    assert not stop.wanted


def test_an_environment_that_cannot_be_played_again_starts_anew(tmp_path, caplog):
    class Remembering(Corridor):
        def reset(self, **options):
            self.prize += 1  # carried from one episode to the next
            return super().reset(**options)[0], {}

        def step(self, action):
            return super().step(action)[0], self.prize, False, False, {}

    settings = {"env": "", "extras": {"env_factory": Remembering}, "max_episode_steps": 10}
    train(tmp_path / "run", steps=50, **settings)
    assert train(tmp_path / "run", steps=70, **settings).status == "finished"
    assert "not exact" in caplog.text and not run_info(tmp_path / "run")["exact"]


def test_another_machine_goes_on_and_says_so(cartpole_copy, monkeypatch, caplog):
    monkeypatch.setattr("atari_dqn.plumbing.machine.cpu_name", lambda: "another")
    assert atari_dqn.resume(cartpole_copy, steps=110, quiet=True).step == 110
    assert "no longer bit-identical: cpu" in caplog.text


def test_own_parts_callbacks_and_metadata_resume_and_evaluate(tmp_path):
    def network(spaces):
        layers = keras.layers.Dense(8, "relu"), keras.layers.Dropout(0.2), keras.layers.Dense(spaces.outputs)
        return keras.Sequential([keras.Input(spaces.observation_shape), *layers])

    def boltzmann(q_values, step, rng):
        return (q_values + rng.gumbel(size=q_values.shape)).argmax(axis=1)

    def count(progress):
        progress.metadata["episodes"] += len(progress.finished)

    parts = {"env_factory": Corridor, "network": network, "exploration": boltzmann}
    settings = {"env": "", "max_episode_steps": 10, "env_args": {"prize": 2}}
    train(tmp_path / "straight", extras=parts, **settings)
    first = parts | {"callbacks": [count, *stop_at(50)["callbacks"]], "metadata": {"episodes": 0, "by": "é"}}
    assert train(tmp_path / "run", extras=first, **settings).status == "stopped"
    with pytest.raises(InputError, match="pass the same again"):
        atari_dqn.resume(tmp_path / "run")
    result = atari_dqn.resume(tmp_path / "run", callbacks=[count], quiet=True, **parts)
    assert result.metadata == {"episodes": 10, "by": "é"}
    assert_same_run(tmp_path / "run", tmp_path / "straight")
    assert atari_dqn.evaluate(tmp_path / "run", episodes=2, env_factory=Corridor).lengths == [10, 10]


def test_a_fault_in_a_callback_costs_no_training(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "run", extras={"callbacks": [lambda progress: 1 / (10 - progress.step)]})
    assert run_info(tmp_path / "run")["step"] == 10


def test_divergence_stops_with_the_cause_and_keeps_the_last_checkpoint(cartpole_copy):
    def poison(progress):
        for variable in progress.policy.source.variables.values():
            variable.assign(np.full(variable.shape, np.nan))

    with pytest.raises(RunError, match="not finite"):
        atari_dqn.resume(cartpole_copy, steps=200, callbacks=[poison], checkpoint_seconds=1e-9, quiet=True)
    assert run_info(cartpole_copy)["step"] == 100
    assert np.isfinite(atari_dqn.load_agent(cartpole_copy).q_values([0, 0, 0, 0])).all()


def test_target_score_by_evaluation_and_by_the_last_100_episodes(tmp_path):
    assert train(tmp_path / "a", eval_every=10, eval_episodes=1, target_score=5).step == 10
    assert atari_dqn.resume(tmp_path / "a", target_score="none", steps=16, quiet=True).step == 16
    result = train(tmp_path / "b", steps=999, max_episode_steps=2, target_score=2, target_metric="training")
    assert (result.status, result.step) == ("finished", 200)


@pytest.mark.parametrize("game", ["carnival", "air_raid", "backgammon"])
def test_odd_screens_and_action_sets_train_and_render(game, tmp_path):
    train(tmp_path / "run", game, steps=24, envs=1, max_episode_steps=15)
    assert atari_dqn.evaluate(tmp_path / "run", episodes=1, video="play.gif").lengths == [15]
    assert (tmp_path / "play.gif").stat().st_size > 1000


def test_the_committed_folder_of_format_1_resumes(tmp_path):
    run = shutil.copytree(ROOT / "tests/data/format-1", tmp_path / "run")
    before = run_info(run)
    assert (before["format"], before["step"], before["replay_size"]) == (1, 100, 100)
    assert atari_dqn.evaluate(run, episodes=1).lengths == [30]
    atari_dqn.resume(run, steps=140, quiet=True)
    assert run_info(run)["updates"] == before["updates"] + 20  # with no refill: the replay came back
    assert [row["length"] for row in read_log(run, "episodes")] == [30] * 4  # and so did the open episodes
