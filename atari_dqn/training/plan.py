"""What a launch will do, settled and checked before TensorFlow loads or anything is written."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.config.config import Config, differences, refuse_inapplicable
from atari_dqn.config.files import preset_family
from atari_dqn.config.resolve import refuse_conflicts, resolve
from atari_dqn.config.values import as_typed
from atari_dqn.envs import names
from atari_dqn.envs.trial import try_out
from atari_dqn.errors import InputError
from atari_dqn.evaluation.saved import require_own_env
from atari_dqn.machine import usable_cores
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import Identity, RunFolder, file_name
from atari_dqn.runs.status import work_left
from atari_dqn.training import donors
from atari_dqn.training.observers import Callback
from atari_dqn.training.own_parts import changed_parts, check_hyperparameters, mark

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
    def marks(self) -> dict[str, dict[str, str]]:
        return {kind: mark(part) for kind, part in self.parts.items()}


@dataclass(frozen=True)
class Plan:
    folder: RunFolder
    config: Config
    identity: Identity
    new: bool
    chose_threads: bool = False
    changed_parts: Sequence[str] = ()


def plan_training(config: Config, run: str | Path | None, extras: Extras) -> Plan:
    """A new run or, if the folder holds one, its continuation."""
    given = spelled_settings(config, extras)
    if run is not None and RunFolder(run).exists():
        return plan_continuation(RunFolder(run), given, extras)
    config, identity = resolve_training(given, extras)
    folder = RunFolder(default_folder(config, given) if run is None else run)
    if folder.exists():
        plan = plan_continuation(folder, given, extras)
        if plan.changed_parts:
            raise InputError(
                f"{folder.path} holds another run: {'; '.join(plan.changed_parts)}. "
                "Give this one a `label` or a `run` of its own, or name that folder as `run` to go on in it."
            )
        return plan
    folder.require_unused()
    if extras.init_from:
        identity = replace(identity, donor=donors.record(extras.init_from, folder))
    return Plan(folder, config, identity, new=True, chose_threads=not given.get("threads"))


def spelled_settings(config: Config, extras: Extras) -> dict[str, Any]:
    return config.given() if "env_factory" in extras.parts else names.canonical(config.given())


def resolve_training(given: dict[str, Any], extras: Extras) -> tuple[Config, Identity]:
    """What a new run would be, wherever it is put."""
    parts = extras.parts
    findings = try_out(Config(**given), parts.get("env_factory"))
    spaces = findings.spaces
    atari = "env_factory" not in parts and names.is_atari(given["env"])
    traits = ["online", "atari" if atari else "gymnasium", "dqn" if spaces.discrete else "ddpg"]
    if "loss" in parts and not spaces.discrete:
        raise InputError("A `loss` of your own is for DQN. For continuous actions, give an `agent`.")
    # A user's own code expects one Q-value per action, whatever head the preset has.
    inherited: dict[str, Any] = {"quantiles": 0} if parts.keys() & {"network", "loss", "agent"} else {}
    inherited |= findings.settings
    if not findings.reproducible:
        traits.append("irreproducible")
    if extras.init_from:
        inherited |= donors.network_settings(extras.init_from, given.get("env", ""), spaces)
        traits.append("warm_start")
    config = resolve(given, spaces, traits, usable_cores(), inherited, own_network="network" in parts)
    check_hyperparameters(parts, config.own)
    return config, Identity(
        spaces, tuple(traits), tuple(parts), marks=extras.marks, sees=findings.description
    )


def default_folder(config: Config, given: dict[str, Any]) -> Path:
    """It stays the same when a newer version of the default preset arrives, so scripts find their runs."""
    game = config.env.rpartition(":")[2] or "custom"
    preset = given.get("preset") or preset_family(config.preset)
    words = [game, "sticky" if config.sticky else "", preset, config.label, str(config.seed)]
    return Path("saved_models", file_name("-".join(filter(None, words))))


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
    given = {name: value for name, value in given.items() if not _leaves_as_saved(saved, name, value)}
    if changed := differences(saved, given):
        raise InputError(
            f"{folder.path} holds a run with other settings: {'; '.join(changed)}. "
            "Use the saved values, or another folder with --run."
        )
    refuse_inapplicable(given, identity.traits)
    config = saved.replace(**given)
    _refuse_shortening(folder, saved, config.steps)
    if online:
        require_own_env(saved, identity, given.get("env"), extras.parts.get("env_factory"))
        refuse_conflicts(config)
    marks = extras.marks
    changed = changed_parts(identity.marks, marks)
    return Plan(folder, config, replace(identity, marks=marks), new=False, changed_parts=changed)


def _leaves_as_saved(saved: Config, name: str, value: Any) -> bool:
    if name == "preset":
        return preset_family(value) == preset_family(saved.preset)
    return (name, value) == ("threads", 0)


def _refuse_shortening(folder: RunFolder, saved: Config, steps: int) -> None:
    """An old script must not mark as finished a run that has since been extended and is under way."""
    if steps < saved.steps and Checkpoints(folder.path).exist():
        summary = Checkpoints(folder.path).newest(verify=False).summary
        if steps < summary["step"] and work_left(folder, saved, summary).unfinished:
            raise InputError(
                f"{folder.path} is at step {summary['step']:,} of {saved.steps:,}, past --steps {steps}. "
                f"Leave --steps out to go on, or give {summary['step']} to finish here."
            )


def checked_metadata(metadata: Any) -> dict[str, Any]:
    """A copy, as it will come back after a resume."""
    try:
        return json.loads(json.dumps(dict(metadata), default=lambda numpy_value: numpy_value.tolist()))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"metadata must be a dict of JSON values: {error}.") from error
