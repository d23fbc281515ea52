"""The `play` job: a person plays a game under the agent's rules, and can log it as data."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.envs import names
from atari_dqn.envs.environment import Environment
from atari_dqn.envs.trial import try_out
from atari_dqn.offline.data import minari_format
from atari_dqn.offline.data.collect import require_new_folder
from atari_dqn.offline.data.dataset import ENV_SETTINGS
from atari_dqn.offline.data.keyboard import HELP, Keyboard, action_for
from atari_dqn.offline.data.trajectories import Trajectory
from atari_dqn.plumbing.errors import InputError, suggest
from atari_dqn.plumbing.terminal import say
from atari_dqn.runs.folder import PolicyFolder
from atari_dqn.runs.status import final_score
from atari_dqn.seeds import Purpose, episode_seed
from atari_dqn.training.stopping import StopRequests


class Played(NamedTuple):
    score: float
    whole: bool


def settings_for(given: dict[str, Any]) -> Config:
    given = names.canonical(Config(**given).given())
    if not names.is_atari(given["env"]):
        raise InputError(f"'{given['env']}' is no Atari game.{suggest(given['env'], names.games())}")
    config = Config(**given)
    return config.replace(**try_out(config, None).settings)


def play(config: Config, games: int, record: Path | None) -> list[Played]:
    """Ends after so many games, or when the window is closed. What was played until then is recorded."""
    if record:
        require_new_folder(record)
    env = Environment(config, None, rendering=True)
    results: list[Played] = []

    def trajectories() -> Iterator[Trajectory]:
        for game in range(games):
            env.start(episode_seed(config.seed, Purpose.ON_REQUEST, game))
            keyboard.wait_for_key(env.game.render())
            if trajectory := _one_game(env, keyboard, keep_frames=bool(record)):
                results.append(Played(env.score, trajectory.terminated))
                say(f"Game {game + 1}: {env.score:g}{'' if trajectory.terminated else ' (not to its end)'}")
                yield trajectory
            if not keyboard.open:
                return

    with StopRequests() as stop, closing(Keyboard(f"atari-dqn: {config.env}", stop)) as keyboard:
        say("Press a key in the window to start each game.", HELP)
        played = trajectories()
        if record and (first := next(played, None)):
            settings = config.model_dump(mode="json", include=ENV_SETTINGS)
            minari_format.write(record, chain([first], played), env.game.spaces, settings)
        for _ in played:
            pass
    return results


def _one_game(env: Environment, keyboard: Keyboard, keep_frames: bool) -> Trajectory | None:
    game, seen, rewards, over, terminated = env.game, [env.observation], [], False, False
    while keyboard.open and not over:
        reward, terminated, truncated, _ = env.step(
            np.asarray(action_for(keyboard.held(), game.spaces.action_names))
        )
        rewards.append(reward)
        seen += [env.observation] if keep_frames else []
        over = terminated or truncated
        for shot in game.shots():
            keyboard.show(shot.picture, game.pictures_per_second)
    return (
        Trajectory(np.stack(seen), np.array(env.actions), np.array(rewards), terminated) if rewards else None
    )


def best_agent(config: Config, models: Path) -> tuple[Path, float] | None:
    """The highest final score under these rules among the folders in `models`."""
    rules = {
        "env",
        "sticky",
        "mode",
        "difficulty",
        "rom_sha256",
        "wrapped",
        "frame_skip",
        "max_episode_steps",
    }
    scores = {}
    for file in sorted([*models.glob("*/final.json"), *models.glob("*/*/final.json")]):
        folder = PolicyFolder(file.parent)
        with suppress(InputError):
            same = folder.config().model_dump(include=rules) == config.model_dump(include=rules)
            if same and (final := final_score(folder)):
                scores[folder.path] = final["mean"]
    return max(scores.items(), key=lambda entry: entry[1], default=None)
