"""The policies in saved_models/pretrained, and finding them by their game's name."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT

import atari_dqn
from atari_dqn.evaluation import pretrained
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.evaluation.scores import Protocol

SHIPPED = ROOT / pretrained.PLACE


def test_each_has_its_games_name_and_a_score_with_sticky_actions_and_together_they_are_small(cli):
    rows = {line.split()[0]: line.split()[1:] for line in cli("list", "pretrained")[1].splitlines()[1:-2]}
    assert list(rows) == sorted(folder.name for folder in SHIPPED.iterdir())
    for game in rows:
        final = json.loads((SHIPPED / game / "final.json").read_text())
        assert (final["env"], final["protocol"]["sticky"]) == (game, 0.25)
        assert float(rows[game][0].replace(",", "")) == pytest.approx(final["mean"], rel=0.01)
    assert sum(file.stat().st_size for file in SHIPPED.rglob("*.*")) <= 30e6


@pytest.mark.parametrize(
    "game, least", [("assault", 400), ("boxing", 30), ("breakout", 15), ("pong", 1), ("space_invaders", 200)]
)
def test_they_play(game, least):
    assert atari_dqn.evaluate(game, episodes=2, max_episode_steps=600).mean >= least


def test_evaluate_videos_and_the_list_have_one_protocol(cli):
    listed = json.loads((SHIPPED / "bank_heist/final.json").read_text())["protocol"]
    protocol = atari_dqn.evaluate("bank_heist", episodes=1).protocol
    assert protocol == Protocol(**listed) and protocol.epsilon == 0.01
    assert str(protocol) in cli("list", "pretrained")[1]
    film = "--video", "a.gif", "--video-seconds", 1
    for command in ("timeline", "bank_heist", "boxing"), ("inspect", "bank_heist"):
        assert str(protocol) in "".join(cli(*command, *film)[1:])
    assert atari_dqn.evaluate("bank_heist", episodes=1, epsilon=0, max_episode_steps=2).protocol.epsilon == 0
    shutil.copy(SHIPPED / "bank_heist/model.keras", "bare.keras")
    bare = atari_dqn.evaluate("bare.keras", env="bank_heist", episodes=1, max_episode_steps=2).protocol
    assert (bare.epsilon, bare.sticky) == (0.01, 0.25)


def test_a_game_goes_by_any_spelling_but_a_folder_of_that_name_comes_first(pong_run):
    for name in "space_invaders", "SpaceInvaders", "ALE/SpaceInvaders-v5":
        assert SavedPolicy.find(name).file == SHIPPED / "space_invaders/model.keras"
    shutil.copytree(pong_run, "pong")
    assert SavedPolicy.find("pong").folder.path == Path("pong")


def test_a_game_without_one_gets_the_remedy(cli):
    status, _, error = cli("evaluate", "zaxxon")
    assert status == 2 and "no pretrained agent for zaxxon" in error and "`train zaxxon`" in error
    assert "There is no saved_models/pong" in cli("evaluate", "saved_models/pong")[2]


def test_an_installed_package_says_how_to_get_them(cli, monkeypatch):
    monkeypatch.setattr(pretrained, "CLONE", Path("site-packages"))
    for command in ("evaluate", "pong"), ("list", "pretrained"):
        status, _, error = cli(*command)
        assert status == 2 and "Copy the folder saved_models/pretrained" in error
    shutil.copytree(SHIPPED / "pong", pretrained.PLACE / "pong")
    assert SavedPolicy.find("pong").folder.path == pretrained.PLACE / "pong"


def test_info_and_init_from_find_them_too(cli):
    assert cli("info", "SpaceInvaders") == cli("info", str(SHIPPED / "space_invaders"))
    for name in "SpaceInvaders", "ALE/SpaceInvaders-v5":
        assert "from-space_invaders" in cli("train", "space_invaders", "--init-from", name, "--dry-run")[1]
