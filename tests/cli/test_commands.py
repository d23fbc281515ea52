import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import files, flags

from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info


@pytest.mark.parametrize(
    "words, cause",
    [
        ("train pnog", "Did you mean 'pong'"),
        ("train CartPole-v9", "CartPole-v9"),
        ("train pong --preset fsat-v3", "Did you mean 'fast-v3'"),
        ("train pong --stpes 5", "Did you mean '--steps'"),
        ("train pong --gamma 2", "--gamma"),
        ("train pong --replay-size 100", "warm-up"),
        ("train pong --workers 49", "--envs 48"),
        ("train pong --target-score 5 --eval-every 0", "needs evaluations"),
        ("train pong --noise 0.1", "only to DDPG"),
        ("train Pendulum-v1 --double false", "only to DQN"),
        ("train CartPole-v1 --sticky 0.25", "only to Atari"),
        ("train CartPole-v1 --preset fast-v3", "does not fit"),
        ("train pong --preset fast-v2", "retired. Use fast-v3"),
        ('train CartPole-v1 --env-args {"gravity":1}', "--env-args"),
        ("train missing_module:Env-v0", "Cannot import"),
        ("train pong --config broken.toml", "line 2"),
        ("train pong --config absent.toml", "absent.toml"),
        ("train pong --run other", "something other than a run"),
        ("train pong --run broken.toml/run", "Cannot write"),
        ("train pong --window", "Cannot open a window"),
        ("train CartPole-v1 --device gpu", "no GPU"),
        ("train CartPole-v1 --init-from PONG", "another game"),
        ("train pong --run PONG --n-step 2", "--n-step is 6 in the run, not 2"),
        ("train PongNoFrameskip-v4 --run PONG", "--sticky is 0.25 in the run, not 0.0"),
        ("export PONG --out a.Keras", "in lower case"),
        ("train pong --head implicit --quantiles 0", "needs a number of quantiles"),
        ("train pong --hidden 1,024", "separator of thousands"),
        ("train pong --hidden 256,2,500", "separator of thousands"),
        ("train pong --config switch.toml", "--learning-rate is no switch"),
        ("train pong --envs 64 --batch-size 4096 --update-every 1", "the limit is 2"),
        ("train CartPole-v1 --hidden " + ",".join(["8192"] * 12), "the limit is 200,000,000"),
        ("train pong --config brackets.toml", "nested more than 32"),
        ("train pong --config dots.toml", "nested more than 32"),
        ("resume nowhere", "no folder"),
        ("info other", "not a whole run folder"),
        ("evaluate PONG --which 7", "50, 100"),
        ("evaluate PONG --episodes 0", "--episodes must"),
        ("evaluate PONG --video a.avi", ".webm"),
        ("evaluate PONG --video nowhere/a.webm", "folder that exists"),
        ("evaluate PONG --env breakout", "model for pong"),
        ("report other --out page", "holds no run"),
        ("", "COMMAND"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(words, cause, cli, pong_run, monkeypatch, tmp_path):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr("tensorflow.config.list_physical_devices", lambda *_: [])
    Path("broken.toml").write_text("seed = 1\nsteps = 1M\n")
    Path("switch.toml").write_text("learning_rate = true")
    Path("brackets.toml").write_text("a = " + "[" * 5000 + "]" * 5000)
    Path("dots.toml").write_text("[" + "a." * 50_000 + "a]")
    Path("other").mkdir()
    Path("other/thesis.tex").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    status, output, error = cli(*words.replace("PONG", str(pong_run)).split())
    assert (status, output) == (2, "") and cause in error
    assert sorted(tmp_path.rglob("*")) == before


def test_a_newer_format_a_truncated_model_and_another_games_model(cli, cartpole_copy, pong_run):
    shutil.copy(pong_run / "model.keras", cartpole_copy / "best.keras")
    assert "another game" in cli("evaluate", cartpole_copy)[2]
    (cartpole_copy / "best.keras").write_bytes((cartpole_copy / "model.keras").read_bytes()[:2000])
    assert "Cannot load" in cli("evaluate", cartpole_copy)[2]
    assert "is cut off" in cli("evaluate", shutil.copy(cartpole_copy / "best.keras", "cut.keras"))[2]
    (cartpole_copy / "run.json").write_text('{"format": 99}')
    for command in ("info", "resume", "evaluate"):
        assert "Upgrade" in cli(command, cartpole_copy)[2]


@pytest.mark.parametrize(
    "words, sticky, folder",
    [
        ("pong", 0.25, "pong-fast-0"),
        ("pong --sticky 0.25", 0.25, "pong-sticky-fast-0"),
        ("ALE/Pong-v5", 0.25, "pong-sticky-fast-0"),
        ("PongNoFrameskip-v4", 0, "pong-no-sticky-fast-0"),
    ],
)
def test_a_plain_name_means_sticky_actions_and_folders_keep_their_names(words, sticky, folder, cli):
    output = cli("train", *words.split(), "--dry-run")[1]
    assert tomllib.loads(output)["sticky"] == sticky and f"saved_models/{folder}'" in output


def test_evaluate_reports_its_protocol(cli, pong_run):
    result = json.loads(
        cli("evaluate", pong_run, "--episodes", 2, "--sticky", 0.25, "--baseline", "--json")[1]
    )
    protocol = {"epsilon": 0.01, "sticky": 0.25, "noops": 30, "auto_serve": True, "max_episode_steps": 30}
    protocol |= {"full_action_space": False, "mode": None, "difficulty": None, "observe": "auto"}
    protocol |= {"frame_skip": 4, "frame_pool": 2, "rom_sha256": "", "wrapped": "", "cut_short": False}
    assert (result["protocol"], result["baseline"]["protocol"]["epsilon"]) == (protocol, 1)


def test_a_saved_config_makes_the_same_run_and_flags_beat_it(cli, cartpole_run):
    status, output, _ = cli("train", "cartpole-v1", "--config", cartpole_run / "config.toml", "--run", "a b")
    assert status == 0 and "on CPU" in output and "evaluate 'a b'" in output
    assert run_info("a b")["weights_sha256"] == run_info(cartpole_run)["weights_sha256"]
    assert (
        cli("train", "CartPole-v1", "--config", "a b/config.toml", "--run", "a b", "--steps", "1.1e2")[0] == 0
    )
    assert run_info("a b")["step"] == 110 and not RunFolder("a b").config().clip_rewards


def test_a_folder_never_imports_the_module_that_it_names(cli):
    source = "import gymnasium, helpers\nprint('hello')\ngymnasium.register('Hall-v0', helpers.Corridor)\n"
    Path("hall.py").write_text(source)
    assert cli("train", "hall:Hall-v0", "--run", "run", *flags(steps=10, max_episode_steps=4))[0] == 0
    del sys.modules["hall"]
    before = files("run")
    for command in ("resume", "evaluate"):
        status, _, error = cli(command, "run")
        assert status == 2 and "--env hall:Hall-v0" in error
    assert "hall" not in sys.modules and files("run") == before
    assert json.loads(cli("evaluate", "run", "--env", "hall:Hall-v0", "--json")[1])["lengths"] == [4] * 10
    assert cli("resume", "run", "--env", "hall:Hall-v0", "--steps", 14)[0] == 0
