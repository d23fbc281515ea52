"""Offline DQN: the usual loop and run folder, fed from a data set. A step is one update."""

import math
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from atari_dqn.config.config import Config, refuse_inapplicable
from atari_dqn.envs import names
from atari_dqn.envs.environment import make_game
from atari_dqn.errors import InputError
from atari_dqn.offline.dataset import ENV_SETTINGS, Dataset
from atari_dqn.replay.samplers import UniformSampler
from atari_dqn.runs.folder import Identity, RunFolder
from atari_dqn.state import State
from atari_dqn.training.experience import Experience
from atari_dqn.training.plan import Extras, Plan, plan_continuation, plan_new
from atari_dqn.transitions import Batch

ONLINE_ONLY = {"warmup_steps": 0, "update_every": 1, "eval_every": 0, "final_episodes": 0}
VECTOR_STEPS_PER_TICK = 50


class LoggedData(Experience):
    learning_starts = 0

    def __init__(self, config: Config, dataset: Dataset) -> None:
        self._dataset, self._gamma, self._sampler = dataset, config.gamma, UniformSampler(config)
        self.spaces = dataset.spaces
        self.steps_per_tick = (
            1 if self.spaces.frames else math.gcd(VECTOR_STEPS_PER_TICK, config.target_every)
        )

    def sample(self, size: int, step: int) -> Batch:
        positions, weights = self._sampler.draw(range(len(self._dataset.rows)), size, step)
        return self.gather(self._dataset.rows[positions], weights)

    def gather(self, rows: np.ndarray, weights: np.ndarray) -> Batch:
        return self._dataset.batch(rows, self._gamma)

    def save(self) -> State:
        return self._sampler.save()

    def restore(self, state: State, replay_state: State | None, step: int) -> bool:
        self._sampler.restore(state)
        return True


def offline_preset(dataset: Dataset) -> str:
    return "offline-frames" if dataset.spaces.frames else "offline"


def plan_offline(dataset: Dataset, folder: RunFolder, given: dict[str, Any], extras: Extras) -> Plan:
    """A new folder for something learned from this data, or the continuation of one."""
    given = names.canonical(given)
    if folder.exists():
        plan = plan_continuation(folder, given, extras)
        if plan.identity.data_sha256 != dataset.sha256:
            raise InputError(f"{folder.path} was trained on other data. Give the same, or another folder.")
    else:
        config = Config(**{"preset": offline_preset(dataset)} | dataset.env_settings | given)
        traits = ("dqn", "atari" if names.is_atari(config.env) else "gymnasium")
        refuse_inapplicable(given.keys() - ENV_SETTINGS, traits)
        if "env" in given:
            _require_fitting_env(config, dataset)
        plan = plan_new(folder, config, Identity(dataset.spaces, traits, (), dataset.sha256), extras)
    return replace(plan, config=plan.config.replace(**ONLINE_ONLY))


def _require_fitting_env(config: Config, dataset: Dataset) -> None:
    with closing(make_game(config, None)) as game:
        if not game.spaces.fits(dataset.spaces):
            raise InputError(
                f"{config.env} has {game.spaces.describe()}, but the data has {dataset.spaces.describe()}. "
                "Check --env and --actions."
            )
