"""What a launch will do, settled and checked before TensorFlow loads or anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from atari_dqn.config.checks import refuse_conflicts
from atari_dqn.config.config import Config, differences, refuse_inapplicable, steerable_settings
from atari_dqn.config.migration import RETIRED
from atari_dqn.config.values import as_typed
from atari_dqn.evaluation.saved import require_own_env
from atari_dqn.launch import donors
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.folder_names import default_folder
from atari_dqn.launch.layers import new_run, user_layer
from atari_dqn.plumbing.errors import InputError
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.clock import seconds_worked
from atari_dqn.runs.folder import Identity, Run, RunFolder
from atari_dqn.runs.status import is_trained, reached_target, work_left
from atari_dqn.training.marks import changed_parts


@dataclass(frozen=True)
class Plan(Run):
    donor: donors.Donor | None = None
    remarks: list[str] = field(default_factory=list)  # choices that the user should know of
    sources: dict[str, str] = field(default_factory=dict)  # where each setting came from
    changed_parts: Sequence[str] = ()


def plan_training(config: Config, run: str | Path | None, extras: Extras) -> Plan:
    """The continuation of the run in the folder or, if there is none, a new one."""
    given = user_layer(config, extras)
    folder = default_folder(given, extras) if run is None else RunFolder(run)
    if not folder.exists():
        settled, identity, donor, remarks = new_run(given, extras)
        folder.require_unused()
        identity = replace(
            identity, donor=donors.record(extras.init_from, folder) if extras.init_from else {}
        )
        return Plan(folder, settled.config, identity, None, donor, remarks, settled.sources)
    plan = plan_continuation(folder, given, extras)
    if run is None and plan.changed_parts:
        raise InputError(
            f"{folder.path} holds another run: {'; '.join(plan.changed_parts)}. "
            "Give this one a `label` or a `run` of its own, or name that folder as `run` to go on in it."
        )
    return plan


def plan_resume(config: Config, run: str | Path, extras: Extras) -> Plan:
    """A continuation that may also steer the run, or add a budget to it."""
    given, folder = user_layer(config, extras), RunFolder(run)
    named = steerable_settings() & given.keys()
    steering = {name: given.pop(name) for name in named if given[name] or name != "threads"}
    if "replay_size" in steering:
        steering.setdefault("first_replay_size", 0)  # or the new size might not count for a long time
    seconds = given.pop("budget", 0)
    plan = plan_continuation(folder, given, extras)
    plan.sources.update(dict.fromkeys([*steering, *["budget"] * bool(seconds)], "user"))
    refuse_inapplicable(steering, plan.identity.traits)
    config, identity = plan.config.replace(**steering), plan.identity
    refuse_conflicts(config)
    if not seconds and config == plan.config:
        return plan
    summary = Checkpoints(folder.path).newest(verify=False).summary
    if seconds and seconds == identity.added and work_left(folder, folder.config(), summary).unfinished:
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
    sources = dict.fromkeys(given, "user")
    return Plan(folder, config, replace(identity, marks=marks), saved, sources=sources, changed_parts=changed)


def _leaves_as_saved(saved: Config, identity: Identity, name: str, value: Any) -> bool:
    """The command that began a run goes on with it, also after it has been steered."""
    if name == "preset":
        return value in (saved.preset, RETIRED.get(saved.preset))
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
