import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, planned_new

from atari_dqn import Config, Environments, InputError, settle
from atari_dqn.config.checks import refuse_conflicts
from atari_dqn.config.config import saved_config
from atari_dqn.config.files import preset_names, read_toml
from atari_dqn.config.values import crossings, value_at
from atari_dqn.launch.extras import Extras


@pytest.mark.parametrize("typed", ["1e6", "1_000_000", "1M", "1m", "1000k", " 1000000 ", 1e6, "0.1E7"])
def test_counts_as_people_type_them(typed):
    assert Config(steps=typed).steps == 1_000_000


@pytest.mark.parametrize("typed", ["1,000", "1.5", "inf", "nan", "", "-1", 0, True, "1e999999999", "many"])
def test_bad_counts_are_refused_by_name(typed):
    with pytest.raises(InputError, match="--steps"):
        Config(steps=typed)


@pytest.mark.parametrize("typed", ["1.5h", "90m", "1h30m", "1H 30M", "01:30:00", "5400", 5400])
def test_durations(typed):
    assert Config(max_time=typed).max_time == 5400


@pytest.mark.parametrize(
    "bad",
    [{"gamma": "nan"}, {"adam_epsilon": "inf"}, {"epsilon": "5:1,9:0"}, {"epsilon": "0:2"}, {"hidden": "0"}]
    + [{"envs": 257}, {"env_args": "[1]"}, {"env_args": '{"a": null}'}, {"learning_rate": "fast"}],
)
def test_values_out_of_range(bad):
    with pytest.raises(InputError, match=next(iter(bad)).replace("_", "-")):
        Config(**bad)


def test_the_nearest_name_is_suggested():
    with pytest.raises(InputError, match="Did you mean 'replay_size'"):
        Config(replay_sise=5)
    with pytest.raises(InputError, match="Did you mean 'classic'"):
        Config(preset="clasic")


def test_a_preset_fills_in_only_what_is_not_given():
    config = Config(preset="Long-v3", n_step=7)
    assert (config.n_step, config.replay_size) == (7, 1_000_000)
    assert config.given() == {"preset": "long-v3", "n_step": 7}


def test_saved_settings_never_read_the_preset_again():
    assert saved_config({"preset": "long-v3"}).replay_size == Config().replay_size
    assert saved_config({"preset": "since-removed"}).preset == "since-removed"


@pytest.mark.parametrize("name", preset_names())
def test_presets_are_consistent(name):
    config = Config(preset=name)
    refuse_conflicts(config)
    assert config.preset == name


def test_schedules_interpolate_and_hold_their_ends():
    schedule = Config(epsilon="0:1,100:0.1,1k:0.01").epsilon
    levels = [value_at(schedule, step) for step in (-50, 50, 100, 550, 10**9)]
    assert levels == pytest.approx([1, 0.55, 0.1, 0.055, 0.01])
    assert value_at(schedule, 50, exponential=True) == pytest.approx(0.1**0.5)


def test_periods_are_thresholds():
    assert [crossings(step, step + 8, 5) for step in (-16, -4, 0, 8, 16)] == [0, 0, 1, 2, 1]
    assert crossings(0, 100, 0) == 0


def test_a_file_from_windows_reads_like_a_clean_one():
    Path("a.toml").write_bytes(b'\xef\xbb\xbfSteps = 1e6\r\nn-step = 3\r\nDecay = "Exponential"\r\n')
    assert Config(**read_toml(Path("a.toml"))).given() == {
        "steps": 10**6,
        "n_step": 3,
        "decay": "exponential",
    }


def test_replace_marks_only_its_changes_as_given():
    config = Config(preset="drq", seed=1).replace(steps="1k")
    assert config.given() == {"preset": "drq", "seed": 1, "steps": 1000} and config.n_step == 10
    assert config.replace(preset="classic").n_step == 1


@pytest.mark.parametrize(
    "part, remedy", [({"reset_every": 1000}, {"average": 0}), ({"td_lambda": 0.9}, {"first_n_step": 6})]
)
def test_a_part_that_would_undo_another_is_refused_with_the_remedy(part, remedy):
    with pytest.raises(InputError, match="--{} {}".format(*next(iter(remedy.items()))).replace("_", "-")):
        planned_new({"env": "pong"} | part, Extras())
    assert planned_new({"env": "pong"} | part | remedy, Extras()).new


@pytest.mark.parametrize("env", ["pacman", "PongNoFrameskip-v4", "Taxi-v4", "Pendulum-v1"])
def test_an_own_loop_gets_what_train_gets(env):
    planned, config = planned_new({"env": env}, Extras()).config, settle(Config(env=env))
    assert (
        config.model_dump()
        == planned.model_dump()
        == planned_new(config.given(), Extras()).config.model_dump()
    )


@pytest.mark.parametrize("env", ["pacman", "PongNoFrameskip-v4"])
def test_the_defaults_are_fast_v3_and_the_parts_play_the_game_of_train(env):
    planned = planned_new({"env": env, "envs": 1, "preset": "fast-v3"}, Extras())
    assert {name for name, layer in planned.sources.items() if layer == "preset"} == set()
    seen = []
    for config in planned.config, Config(env=env, envs=1):
        with Environments(config) as envs:
            seen.append([envs.step([step % 5]).next_observations for step in range(120)])
    np.testing.assert_equal(*seen)


def test_a_dry_run_says_from_which_layer_each_setting_came(cli):
    donor = ROOT / "saved_models/pretrained/qbert"
    printed = cli("train", "pacman", "--init-from", donor, "--preset=long-v3", "--hidden=8,8", "--dry-run")[1]
    assert tomllib.loads(printed)["hidden"] == [8, 8]
    for line in (
        "noops = 30  # default",
        "gamma = 0.995  # preset",
        "frame_pool = 4  # environment",
        'architecture = "deep"  # donor',
        "threads = 1  # machine",
        "hidden = [8, 8]  # user",
    ):
        assert line in printed
