"""Finding out what there is, and how far it has come."""

import io
import json
import shutil
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import ROOT, tiny, train

import atari_dqn
from atari_dqn import Config
from atari_dqn.config.files import preset_names
from atari_dqn.plumbing import terminal
from atari_dqn.runs.status import run_info


def test_info_on_a_folder_of_runs(cli, cartpole_run):
    (
        shutil.copytree(cartpole_run, "runs/done"),
        shutil.copytree(ROOT / "saved_models/pretrained/pong", "runs/pong"),
    )
    (shutil.copytree(cartpole_run, Path("runs/broken")) / "config.toml").write_text("[")
    rows = [line.split()[:3] for line in cli("info", "runs")[1].splitlines()[1:]]
    assert rows[:2] == [["broken", "damaged"], ["done", "finished", "100/100"]] and rows[2][1] == "policy"
    assert json.loads(cli("info", "runs", "--json")[1])["runs"]["done"] == run_info(cartpole_run)


def test_info_on_a_live_run_is_ahead_of_its_checkpoint():
    seen = []
    train(
        "run", extras={"callbacks": [lambda progress: progress.step == 60 and seen.append(run_info("run"))]}
    )
    assert (seen[0]["status"], seen[0]["step"]) == ("running", 50)
    assert seen[0]["replay_size"] == 50
    assert seen[0]["steps_per_second"] > 0 and seen[0]["seconds_left"] is not None


def test_lists_version_and_help(cli, capsys):
    assert len(cli("list", "games")[1].split()) == 104
    listed = [line.split()[0] for line in cli("list", "Presets")[1].splitlines()[1:]]
    assert listed == preset_names() and len(listed) <= 17
    steps = Config(preset="atari").steps
    for words, expected in (["--version"], "atari-dqn 0."), (["train", "--help"], f"in steps [{steps}]"):
        with pytest.raises(SystemExit):
            cli(*words)
        assert expected in " ".join(capsys.readouterr().out.split())


def test_a_dry_run_prints_the_settings_and_writes_nothing(cli):
    settings = tomllib.loads(cli("train", "Acrobot-v1", "--dry-run", "--n-step", 2)[1])
    assert (settings["preset"], settings["steps"], settings["n_step"]) == ("vector-v2", 200_000, 2)
    assert not list(Path().iterdir())


def test_a_long_evaluation_shows_progress_beside_its_json(cli, cartpole_run, monkeypatch):
    monkeypatch.setattr(terminal, "LINE_SECONDS", 1e-9)
    _, output, error = cli("evaluate", cartpole_run, "--episodes", 2, "--json")
    assert "0 of 2 episodes ended" in error and json.loads(output)["scores"]


def test_a_notebook_gets_one_line_that_is_overwritten(monkeypatch):
    cell = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stdout", cell)
    monkeypatch.setattr(terminal, "BAR_SECONDS", 1e-6)
    shown = []
    monkeypatch.setattr(
        "IPython.display.display",
        lambda data, **_: (
            shown.append(lines := [data["text/plain"]])
            or SimpleNamespace(update=lambda data, raw: lines.append(data["text/plain"]))
        ),
    )
    atari_dqn.train(tiny(steps=20), "run")
    (lines,) = shown
    assert sum("█" in line for line in lines) == 10 and lines[-1] == "" and "█" not in cell.getvalue()
