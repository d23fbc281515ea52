"""A person plays, with real key presses on a virtual display, and an agent learns from it."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, train

import atari_dqn
from atari_dqn import offline
from atari_dqn.offline.data.keyboard import action_for


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x1024x24"],
        stdout=subprocess.PIPE,
        text=True,
    )
    with server:
        yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}", "SDL_VIDEODRIVER": "x11"}
        server.terminate()


@pytest.mark.slow
def test_recorded_games_are_cloned_and_trained_on(display):
    agent = ROOT / "saved_models/pretrained/breakout"
    command = [
        sys.executable,
        "-u",
        "-m",
        "atari_dqn",
        "play",
        "breakout",
        "--games",
        "9",
        "--record",
        "mine",
    ]
    command += ["--max-episode-steps", "12", "--agent", agent]
    command = ["timeout", "120", *command]  # or a key that is lost would hang the test
    with subprocess.Popen(command, env=display, stdout=subprocess.PIPE, text=True) as process:

        def after(words, *keys):
            next(line for line in process.stdout if words in line)
            subprocess.run(["xdotool", *keys], env=display, check=True, timeout=60)

        after("Press a key", "mousemove", "640", "512", "sleep", "0.3", "keydown", "Right")
        after("Game 1", "keyup", "Right", "keydown", "space")
        after("Game 2", "keyup", "space", "key", "q")
        printed = process.stdout.read()
    assert process.returncode == 0 and "you, not to the end" in printed and "pretrained/breakout" in printed
    data = offline.load_data("mine")
    actions = [data.store.column("actions", rows).tolist() for rows in data.trajectories]
    assert actions[:2] == [[2] * 12, [1] * 12] and data.spaces.outputs == 4
    offline.train("mine", "clone", method="clone", hidden=8, quiet=True)
    assert atari_dqn.evaluate("clone", episodes=1, quiet=True).lengths == [12]
    assert train("better", "breakout", {"init_from": "clone"}, steps=30, hidden=8).status == "finished"


def test_keys_become_the_nearest_action_that_the_game_has():
    names = ["NOOP", "FIRE", "RIGHT", "LEFT", "RIGHTFIRE"]
    held = [set(), {"UP"}, {"UP", "LEFT"}, {"RIGHT", "FIRE"}, {"RIGHT", "FIRE", "DOWN"}]
    assert [action_for(keys, names) for keys in held] == [0, 0, 3, 4, 4]


def test_without_a_display_play_says_so(cli, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert "no display" in cli("play", "pong")[2] and "no Atari game" in cli("play", "CartPole-v1")[2]


def test_the_names_of_imitation_libraries_are_read():
    columns = {"obs": np.arange(6.0)[:, None], "acts": [0, 1] * 3, "rews": np.ones(6)}
    np.savez("theirs.npz", **columns, episode_starts=[1, 0, 0, 1, 0, 0])
    np.savez("ours.npz", **columns, dones=[0, 0, 1, 0, 0, 0])
    theirs, ours = map(offline.load_data, ("theirs.npz", "ours.npz"))
    assert theirs.sha256 == ours.sha256 and len(theirs) == 2
