"""What a launch will do, settled and checked before TensorFlow loads or anything is written."""

from __future__ import annotations

import inspect
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.config.checks import choose_preset_family, refuse_conflicts, resolve
from atari_dqn.config.config import Config, differences, refuse_inapplicable, steerable_settings
from atari_dqn.config.files import newest_preset, preset_family
from atari_dqn.config.values import as_typed
from atari_dqn.envs import names
from atari_dqn.envs.atari.wrapped import UnfitWrapper, own_env
from atari_dqn.envs.trial import try_out
from atari_dqn.evaluation.saved import require_own_env
from atari_dqn.launch import donors
from atari_dqn.launch.donors import Donor
from atari_dqn.launch.folder_names import RULES, default_folder
from atari_dqn.launch.length import LONG_FROM, recipe_for_length
from atari_dqn.launch.own_parts import changed_parts, check_hyperparameters, mark
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import usable_cores
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.clock import seconds_worked
from atari_dqn.runs.folder import Identity, RunFolder
from atari_dqn.runs.status import is_trained, reached_target, work_left
from atari_dqn.training.observers import Callback

if TYPE_CHECKING:
    from atari_dqn.agents.agent import Agent
    from atari_dqn.training.loop import Loop


@dataclass(frozen=True)
class Extras:
    """What a launch takes besides settings. None of it is stored, except the metadata."""

    parts: dict[str, Any] = field(default_factory=dict)  # the user's own, by kind
    callbacks: Sequence[Callback] = ()
    metadata: dict[str, Any] | None = None
    init_from: str | Path | None = None
    window: bool = False
    quiet: bool = False
    offline_loop: Callable[[Config, Agent], Loop] | None = None
    launched: float = field(default_factory=time.monotonic)  # `max_time` counts from here

    @property
    def env_factory(self) -> Any:
        return own_env(self.parts.get("env_factory"), self.parts.get("wrapper"))

    @property
    def marks(self) -> dict[str, dict[str, str]]:
        return {kind: mark(part) for kind, part in self.parts.items()}


@dataclass(frozen=True)
class Plan:
    folder: RunFolder
    config: Config
    identity: Identity
    saved: Config | None = None  # the settings in the folder, if it holds a run
    donor: Donor | None = None
    remarks: list[str] = field(default_factory=list)  # choices that the user should know of
    changed_parts: Sequence[str] = ()

    @property
    def new(self) -> bool:
        return self.saved is None

    @property
    def lasting(self) -> Config:
        """The settings to save. Those that are meant for one launch must not stay on."""
        replay = self.config.replay or bool(self.saved and self.saved.replay)
        return self.config.replace(max_time=0, replay=replay)


def plan_training(config: Config, run: str | Path | None, extras: Extras) -> Plan:
    """A new run or, if the folder holds one, its continuation."""
    given = spelled_settings(config, extras)
    named = _default_folder(given, extras, "") if run is None and extras.init_from else run
    if named is not None and RunFolder(named).exists():
        plan = plan_continuation(RunFolder(named), given, extras)
    else:
        plan = _new_or_unwrapped(given, extras, named)
        if plan.folder.exists():
            if not plan.identity.has_own_env and (
                other := _other_rules(plan.folder, plan.config.model_dump())
            ):
                raise InputError(
                    f"{plan.folder.path} holds a run with other rules: {'; '.join(other)}. "
                    "To go on with it, give its values. For a new run, choose another folder with --run."
                )
            plan = plan_continuation(plan.folder, given, extras)
    if run is None and plan.changed_parts:
        raise InputError(
            f"{plan.folder.path} holds another run: {'; '.join(plan.changed_parts)}. "
            "Give this one a `label` or a `run` of its own, or name that folder as `run` to go on in it."
        )
    if plan.new:
        plan.folder.require_unused()
    return plan


def _new_or_unwrapped(given: dict[str, Any], extras: Extras, run: str | Path | None) -> Plan:
    """Wrappers that a new run refuses must not keep a run that already has them from being found."""
    try:
        return plan_new(given, extras, run)
    except UnfitWrapper:
        if (plan := plan_new(given | {"wrapped": ""}, extras, run)).folder.exists():
            return plan
        raise


def spelled_settings(config: Config, extras: Extras) -> dict[str, Any]:
    given = config.given() if "env_factory" in extras.parts else names.canonical(config.given())
    if given.get("budget") and "steps" in given:
        raise InputError("--budget and --steps both give the run's length. Leave one out.")
    return given


def plan_new(given: dict[str, Any], extras: Extras, run: str | Path | None = None) -> Plan:
    """What a new run would be. What is given beats what is found, and that beats the preset."""
    parts, env, factory = extras.parts, given.get("env", ""), extras.env_factory
    atari = "env_factory" not in parts and names.is_atari(env)
    donor = Donor.find(extras.init_from, env) if extras.init_from else None
    found: dict[str, Any] = ({"sticky": names.STICKY} if atari else {}) | (
        donor.protocol(env, atari) if donor else {}
    )
    check_hyperparameters(parts, given.get("own", {}))
    findings = try_out(Config(**found | given), factory)
    spaces, remarks = findings.spaces, [f"The network sees {findings.description}."]
    found |= findings.settings
    wrapped = (found | given).get("wrapped")
    game = wrapped or env * atari
    traits = [
        "online",
        *["atari"] * bool(game),
        *["gymnasium"] * (not atari),
        "dqn" if spaces.discrete else "ddpg",
    ]
    traits += ["irreproducible"] * (not findings.reproducible) + ["warm_start"] * bool(donor)
    if "loss" in parts and not spaces.discrete:
        raise InputError("A `loss` of your own is for DQN. For continuous actions, give an `agent`.")

    family = choose_preset_family(env, spaces, traits)
    if donor:
        donor = donor.given_to(game)
        found = donor.settings(given, spaces, newest_preset(family)) | found
        remarks.append(donor.describe())
    if "network" in parts and "head" not in inspect.signature(parts["network"]).parameters:
        found |= {"head": "auto", "quantiles": 0, "noisy": False}
        if spaces.discrete:
            remarks.append(
                "Your network takes no `head`, so it learns one Q-value per action, and no quantiles."
            )
    if findings.changes_rewards and not given.get("clip_rewards"):
        found |= {"clip_rewards": False, "reward_limit": 1}  # its sign would make a point of any small bonus
        limit = (found | given)["reward_limit"]
        cut = f", cut off at {-limit:g} and {limit:g}" * bool(limit)
        remarks.append(f"It learns from the wrappers' rewards{cut}. Scores are the game's own.")
    found |= recipe_for_length(given, found, family, spaces, factory)
    config = resolve(given, spaces, traits, usable_cores(), found, own_network="network" in parts)
    if config.budget or preset_family(config.preset) != family and "preset" not in given and not donor:
        remarks.append(
            f"For this length it takes {config.preset}, with a replay of {config.replay_size:,} steps."
        )

    # Named as if no game had been found under its wrappers, so that it follows from what was given.
    family = family if atari else choose_preset_family(env, spaces, ["online"])
    folder = RunFolder(_default_folder(given, extras, family) if run is None else run)
    identity = Identity(
        spaces,
        tuple(traits),
        tuple(parts),
        marks=extras.marks,
        donor=donors.record(extras.init_from, folder) if extras.init_from else {},
        sees=findings.description,
        budget=config.budget,
    )
    return Plan(folder, config, identity, donor=donor, remarks=remarks)


def _default_folder(given: dict[str, Any], extras: Extras, family: str) -> Path:
    words = [f"from-{donors.short_name(extras.init_from)}"] if extras.init_from else []
    words += [extras.marks["wrapper"]["name"]] if "wrapper" in extras.parts else []
    own, plain = (RunFolder(default_folder(given, family, words, rules)) for rules in (True, False))
    # A run with these rules may already be under the plain name.
    if not own.exists() and plain.exists() and not _other_rules(plain, given):
        return plain.path
    return own.path


def _other_rules(folder: RunFolder, settings: dict[str, Any]) -> list[str]:
    return differences(folder.config(), {name: settings[name] for name in RULES if name in settings})


def plan_resume(config: Config, run: str | Path, extras: Extras) -> Plan:
    """A continuation that may also steer the run, or add a budget to it."""
    given, folder = spelled_settings(config, extras), RunFolder(run)
    steering = {name: given.pop(name) for name in steerable_settings() & given.keys() if given[name]}
    seconds = given.pop("budget", 0)
    plan = plan_continuation(folder, given, extras)
    refuse_inapplicable(steering, plan.identity.traits)
    config, identity = plan.config.replace(**steering), plan.identity
    refuse_conflicts(config)
    if not seconds and config == plan.config:
        return plan
    summary = Checkpoints(folder.path).newest(verify=False).summary
    if seconds and seconds == identity.added and work_left(folder, config, summary).unfinished:
        return replace(plan, config=config)  # the same command again, after a stop
    if seconds:
        total = max(config.budget, seconds_worked(folder.path, summary["seconds"])) + seconds
        config, identity = config.replace(budget=total), replace(identity, added=seconds)
    if is_trained(config, summary):
        remedy = "--target-score none" if reached_target(config, summary) else "--steps or --budget"
        raise InputError(
            f"{folder.path} has finished, so this would change nothing. To train on, add {remedy}."
        )
    return replace(plan, config=config, identity=identity)


def plan_continuation(folder: RunFolder, given: dict[str, Any], extras: Extras) -> Plan:
    saved, identity = folder.config(), folder.identity()
    online = not extras.offline_loop
    if ("online" in identity.traits) != online:
        raise InputError(
            f"{folder.path} was made by `{'offline train' if online else 'train'}`. "
            "Continue it with that command."
        )
    if set(identity.custom_parts) != extras.parts.keys():
        raise InputError(
            f"This run was started with {as_typed(identity.custom_parts) or 'no parts'} of your own. "
            f"From Python or with --part, pass the same again, not {as_typed([*extras.parts]) or 'none'}."
        )
    if extras.init_from:
        donors.require_same(extras.init_from, folder, identity)
    if given.get("budget") not in (None, 0, identity.budget):
        raise InputError(
            f"{folder.path} holds a run of another length. Add time to it with `resume --budget`, "
            "or choose another folder with --run."
        )
    given = {
        name: value for name, value in given.items() if not _leaves_as_saved(saved, identity, name, value)
    }
    if changed := differences(saved, given):
        steerable = online and not differences(
            saved, {name: given[name] for name in given.keys() - steerable_settings()}
        )
        raise InputError(
            f"{folder.path} holds a run with other settings: {'; '.join(changed)}. "
            f"Use the saved values, or another folder with --run.{' Or steer it with `resume`.' * steerable}"
        )
    refuse_inapplicable(given, identity.traits)
    config = saved.replace(**{"max_time": 0} | given)
    if "steps" in given:
        _refuse_shortening(folder, saved, config.steps)
        identity = replace(identity, added=0)
    if online:
        require_own_env(saved, identity, given.get("env"), extras.env_factory)
        refuse_conflicts(config)
    marks = extras.marks
    changed = changed_parts(identity.marks, marks)
    outgrown = (
        preset_family(saved.preset) == "fast" and "steps" in given and saved.steps < LONG_FROM <= config.steps
    )
    remarks = [f"It keeps {saved.preset}. A new run of this length would take the larger network."] * outgrown
    return Plan(folder, config, replace(identity, marks=marks), saved, remarks=remarks, changed_parts=changed)


def _leaves_as_saved(saved: Config, identity: Identity, name: str, value: Any) -> bool:
    """The command that began a run goes on with it, also after it has been steered."""
    if name == "preset":
        return preset_family(value) == preset_family(saved.preset)
    steered = any(
        (change["setting"], change["was"]) == (name, as_typed(value)) for change in identity.changes
    )
    return steered or name == "budget" or (name, value) == ("threads", 0)


def _refuse_shortening(folder: RunFolder, saved: Config, steps: int) -> None:
    """An old script must not mark as finished a run that has since been extended and is under way."""
    if (saved.budget or steps < saved.steps) and Checkpoints(folder.path).exist():
        summary = Checkpoints(folder.path).newest(verify=False).summary
        if steps < summary["step"] and work_left(folder, saved, summary).unfinished:
            raise InputError(
                f"{folder.path} is under way at step {summary['step']:,}, past --steps {steps}. "
                f"Leave --steps out to go on, or give {summary['step']} to finish here."
            )


def checked_metadata(metadata: Any) -> dict[str, Any]:
    """A copy, as it will come back after a resume."""
    try:
        return json.loads(json.dumps(dict(metadata), default=lambda numpy_value: numpy_value.tolist()))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"metadata must be a dict of JSON values: {error}.") from error
