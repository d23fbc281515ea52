"""What a launch will do, settled and checked before TensorFlow loads or anything is written."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.config.config import Config, differences, refuse_conflicts, refuse_inapplicable
from atari_dqn.config.values import as_typed
from atari_dqn.envs import names
from atari_dqn.envs.environment import EnvFactory, make_game
from atari_dqn.errors import InputError
from atari_dqn.evaluation.saved import SavedPolicy, require_own_env
from atari_dqn.machine import usable_cores
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import Identity, RunFolder, file_name
from atari_dqn.runs.status import is_finished
from atari_dqn.spaces import Spaces
from atari_dqn.training.observers import Callback

if TYPE_CHECKING:
    from atari_dqn.agents.exploration import Exploration
    from atari_dqn.agents.networks import NetworkFactory
    from atari_dqn.training.experience import Experience

PRESET_BY_ENV = {"cartpole": "cartpole", "merton": "merton"}
MOST_THREADS = 8  # batches this small gain nothing from more


@dataclass(frozen=True)
class Extras:
    """What a launch takes besides settings. None of it is stored, except the metadata."""

    env_factory: EnvFactory | None = None
    network: NetworkFactory | None = None
    exploration: Exploration | None = None
    callbacks: Sequence[Callback] = ()
    metadata: dict[str, Any] | None = None
    init_from: str | Path | None = None
    window: bool = False
    quiet: bool = False
    logged_data: Callable[[Config], Experience] | None = None  # takes the place of live play
    launched: float = field(default_factory=time.monotonic)  # `max_time` counts from here

    @property
    def custom_parts(self) -> tuple[str, ...]:
        return tuple(name for name in ("env_factory", "network", "exploration") if getattr(self, name))


@dataclass(frozen=True)
class Plan:
    folder: RunFolder
    config: Config
    identity: Identity
    new: bool
    chose_threads: bool = False


def plan_training(config: Config, run: str | Path | None, extras: Extras) -> Plan:
    """A new run or, if the folder holds one, its continuation."""
    given = config.given() if extras.env_factory else names.canonical(config.given())
    if run is not None and RunFolder(run).exists():
        return plan_continuation(RunFolder(run), given, extras)

    with closing(make_game(Config(**given), extras.env_factory)) as game:
        spaces = game.spaces
    atari = not extras.env_factory and names.is_atari(given["env"])
    config = Config(**{"preset": _choose_preset(given.get("env", ""), atari, spaces)} | given)
    label = file_name(config.env.rpartition(":")[2]) or "custom"
    label += "-sticky" if config.sticky else ""
    folder = RunFolder(Path("saved_models", f"{label}-{config.preset}-{config.seed}") if run is None else run)
    if folder.exists():
        return plan_continuation(folder, given, extras)

    traits: tuple[str, ...] = (
        "online",
        "atari" if atari else "gymnasium",
        "dqn" if spaces.discrete else "ddpg",
    )
    if config.preset.startswith("offline"):
        raise InputError(f"The preset {config.preset} is for `offline train`. Leave out --preset.")
    refuse_inapplicable(given, traits)
    refuse_conflicts(config)
    if extras.init_from:
        _check_donor(SavedPolicy.find(extras.init_from), config.env, spaces)
        traits += ("warm_start",)
    return plan_new(folder, config, Identity(spaces, traits, extras.custom_parts), extras)


def plan_new(folder: RunFolder, config: Config, identity: Identity, extras: Extras) -> Plan:
    frames = identity.spaces.frames
    if frames == (config.architecture == "mlp") and not extras.network:
        raise InputError(
            f"--architecture {config.architecture} (preset {config.preset}) does not fit "
            f"{identity.spaces.describe()}. Leave out --preset and --architecture, "
            f"or use --architecture {'light' if frames else 'mlp'}."
        )
    folder.require_unused()
    threads = config.threads or _choose_threads(config)
    return Plan(folder, config.replace(threads=threads), identity, new=True, chose_threads=not config.threads)


def plan_continuation(folder: RunFolder, given: dict[str, Any], extras: Extras) -> Plan:
    saved, identity = folder.config(), folder.identity()
    if ("online" in identity.traits) == bool(extras.logged_data):
        job = "train" if extras.logged_data else "offline train"
        raise InputError(f"{folder.path} was made by `{job}`. Continue it with that command.")
    if identity.custom_parts != extras.custom_parts:
        raise InputError(
            f"This run was started with {as_typed(identity.custom_parts) or 'no parts'} of your own. "
            f"From Python, pass the same again, not {as_typed(extras.custom_parts) or 'none'}."
        )
    if extras.init_from and "warm_start" not in identity.traits:
        raise InputError(f"{folder.path} holds a run that began without --init-from. Choose another --run.")
    given = {name: value for name, value in given.items() if (name, value) != ("threads", 0)}
    if changed := differences(saved, given):
        raise InputError(
            f"{folder.path} holds a run with other settings: {'; '.join(changed)}. "
            "Use the saved values, or another folder with --run."
        )
    refuse_inapplicable(given, identity.traits)
    config = saved.replace(**given)
    _refuse_shortening(folder, saved, config.steps)
    if not extras.logged_data:
        require_own_env(saved, identity, given.get("env"), extras.env_factory)
        refuse_conflicts(config)
    return Plan(folder, config, identity, new=False)


def _refuse_shortening(folder: RunFolder, saved: Config, steps: int) -> None:
    """An old script must not mark as finished a run that has since been extended and is under way."""
    if steps < saved.steps and Checkpoints(folder.path).exist():
        summary = Checkpoints(folder.path).newest(verify=False).summary
        if steps < summary["step"] and not is_finished(folder, saved, summary):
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


def _choose_preset(env: str, atari: bool, spaces: Spaces) -> str:
    if spaces.frames:
        return "fast" if atari else "pixels"
    if not spaces.discrete:
        return "continuous"
    return PRESET_BY_ENV.get(env.lower().rpartition("-v")[0], "vector")


def _choose_threads(config: Config) -> int:
    """The light network leaves a core to the emulator. Beside the Nature network, that is nearly idle."""
    wanted = {"mlp": 1, "light": usable_cores() - 1, "nature": usable_cores()}[config.architecture]
    return max(1, min(wanted, MOST_THREADS))


def _check_donor(donor: SavedPolicy, env: str, spaces: Spaces) -> None:
    other_game = names.is_atari(env) and donor.config.env not in (env, "")
    if other_game or not donor.identity.spaces.fits(spaces):
        raise InputError(
            f"{donor.file} is a model for another game: {donor.config.env}, with "
            f"{donor.identity.spaces.describe()}. Give --init-from a run on {env or 'this environment'}."
        )
