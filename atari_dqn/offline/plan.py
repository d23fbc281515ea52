"""Plans the folders of what is learned from logged data."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from atari_dqn.config.config import Config
from atari_dqn.config.merge import merge, usual_preset
from atari_dqn.envs import names
from atari_dqn.envs.environment import make_game
from atari_dqn.evaluation.saved import env_traits
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.plan import Plan, plan_continuation
from atari_dqn.offline.data.dataset import ENV_SETTINGS, Dataset
from atari_dqn.plumbing.errors import InputError
from atari_dqn.runs.folder import Identity, RunFolder

ONLINE_ONLY = {"warmup_steps": 0, "update_every": 1, "eval_every": 0, "final_episodes": 0}


def resolve_offline(dataset: Dataset, given: dict[str, Any]) -> tuple[Config, Identity]:
    given = names.canonical(given)
    # The data's arguments are of no use to another environment.
    same_env = given.get("env") in (None, dataset.env_settings.get("env"))
    env_settings = {
        name: each
        for name, each in dataset.env_settings.items()
        if same_env or name not in ("env_args", "wrapped")
    }
    env_settings |= {name: given[name] for name in given.keys() & ENV_SETTINGS}
    traits = ("dqn", *env_traits(Config(**env_settings)))
    others = {name: value for name, value in given.items() if name not in ENV_SETTINGS}
    config = merge(
        usual_preset("", dataset.spaces, traits), env_settings, {}, others, dataset.spaces, traits
    ).config
    if "env" in given:
        _require_fitting_env(config, dataset)
    return config.replace(**ONLINE_ONLY), Identity(dataset.learnable_spaces, traits, (), dataset.sha256)


def plan_offline(dataset: Dataset, folder: RunFolder, given: dict[str, Any], extras: Extras) -> Plan:
    """A new folder for something learned from this data, or the continuation of one."""
    if not folder.exists():
        config, identity = resolve_offline(dataset, given)
        folder.require_unused()
        return Plan(folder, config, identity)
    plan = plan_continuation(folder, names.canonical(given), extras)
    if plan.identity.data_sha256 != dataset.sha256:
        raise InputError(f"{folder.path} was trained on other data. Give the same, or another folder.")
    return replace(plan, config=plan.config.replace(**ONLINE_ONLY))


def _require_fitting_env(config: Config, dataset: Dataset) -> None:
    with closing(make_game(config, None)) as game:
        if not game.spaces.fits(dataset.spaces):
            raise InputError(
                f"{config.env} has {game.spaces.describe()}, but the data has {dataset.spaces.describe()}. "
                "Check --env and --actions."
            )
