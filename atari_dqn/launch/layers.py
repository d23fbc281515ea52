"""The layers of a new run's settings that come from outside. `config/merge.py` joins them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from atari_dqn.config.config import Config, applicable
from atari_dqn.config.merge import Layer, Settled, merge, usual_preset
from atari_dqn.envs import names
from atari_dqn.envs.trial import Findings, try_out
from atari_dqn.launch.donors import Donor
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.own_parts import check_hyperparameters, load_parts
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.hyperparameters import signature
from atari_dqn.runs.folder import Identity


class NewRun(NamedTuple):
    settled: Settled
    identity: Identity
    donor: Donor | None
    remarks: list[str]  # choices that the user should know of


def settle(config: Config, *, init_from: str | Path | None = None, **parts: Any) -> Config:
    """All the settings that `train` would give a new run with these arguments, for a loop of your own."""
    extras = Extras(load_parts(**parts), init_from=init_from)
    settled, identity, *_ = new_run(user_layer(config, extras), extras)
    rom = {"rom": settled.config.rom} if settled.config.rom else {}
    return Config(**applicable(settled.config, identity.traits) | rom)


def user_layer(config: Config, extras: Extras) -> Layer:
    given = config.given() if "env_factory" in extras.parts else names.canonical(config.given())
    if given.get("budget") and "steps" in given:
        raise InputError("--budget and --steps both give the run's length. Leave one out.")
    return given


def is_plain_atari(user: Layer, extras: Extras) -> bool:
    return "env_factory" not in extras.parts and names.is_atari(user.get("env", ""))


def new_run(user: Layer, extras: Extras) -> NewRun:
    env, parts, plain_atari = user.get("env", ""), extras.parts, is_plain_atari(user, extras)
    check_hyperparameters(parts, user.get("own", {}))
    donor = Donor.find(extras.init_from, env) if extras.init_from else None
    rules = donor.protocol(env, plain_atari) if donor else {}
    findings = try_out(Config(**rules | user), extras.env_factory)
    spaces, game = findings.spaces, (findings.settings | user).get("wrapped") or env * plain_atari
    if "loss" in parts and not spaces.discrete:
        raise InputError("A `loss` of your own is for DQN. For continuous actions, give an `agent`.")
    has = {"online": True, "atari": game, "gymnasium": not plain_atari, "dqn": spaces.discrete}
    has |= {"ddpg": not spaces.discrete, "irreproducible": not findings.reproducible, "warm_start": donor}
    traits, donor = tuple(filter(has.get, has)), donor and donor.given_to(game)

    environment, preset = environment_layer(findings, user, parts), usual_preset(env, spaces, traits)
    inherited = rules | donor.settings(user, spaces, preset, environment) if donor else {}
    settled = merge(preset, environment, inherited, user, spaces, traits, "network" in parts)
    facts: Layer = {"marks": extras.marks, "sees": findings.description, "budget": user.get("budget", 0)}
    remarks = [*_remarks(settled.config, findings, environment), *([donor.describe()] if donor else [])]
    return NewRun(settled, Identity(spaces, traits, tuple(parts), **facts), donor, remarks)


def environment_layer(findings: Findings, user: Layer, parts: dict[str, Any]) -> Layer:
    """What the environment and the user's own parts need."""
    layer = dict(findings.settings)
    if findings.changes_rewards and not user.get("clip_rewards"):
        layer |= {"clip_rewards": False, "reward_limit": 1}  # its sign would make a point of any small bonus
    if parts.keys() & {"agent", "loss"}:
        layer["chain"] = 1  # it may rearrange its batches, or replace their next observations
    if parts.keys() & {"agent", "exploration"}:
        layer["patience"] = 0  # its actions are the ones that are played
    if "network" in parts:
        layer |= {"grow_at": (), "shared_torso": False}  # its dropout must not reach the targets
    if "network" in parts and "head" not in signature(parts["network"]).parameters:
        layer |= {"head": "auto", "quantiles": 0, "noisy": False}
    return layer


def _remarks(config: Config, findings: Findings, environment: Layer) -> Iterator[str]:
    yield f"The network sees {findings.description}."
    if "head" in environment and findings.spaces.discrete:
        yield "Your network takes no `head`, so it learns one Q-value per action, and no quantiles."
    if "reward_limit" in environment:
        cut = f", cut off at {-config.reward_limit:g} and {config.reward_limit:g}" * bool(config.reward_limit)
        yield f"It learns from the wrappers' rewards{cut}. Scores are the game's own."
    if config.budget:
        yield f"It takes {config.preset}, with a replay of up to {config.replay_size:,} steps."
