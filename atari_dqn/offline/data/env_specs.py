"""From the environment that a Minari data set records to the settings that make it again.

Only the id and the arguments are used. The code that the record names is never imported.
"""

import logging
from typing import Any

import gymnasium

from atari_dqn.config.config import Config
from atari_dqn.envs import names
from atari_dqn.envs.atari.emulator import FRAMES_PER_STEP, MAX_FRAMES
from atari_dqn.plumbing.errors import InputError

log = logging.getLogger("atari_dqn")

HARMLESS_WRAPPERS = {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"}
ATARI_WRAPPERS = {"AtariPreprocessing", "FrameStackObservation"}


def settings_of(spec: Any) -> dict[str, Any]:
    """Empty, with a warning, if the environment cannot be made again."""
    try:
        atari = "ale_py" in str(spec.entry_point)
        known = HARMLESS_WRAPPERS | (ATARI_WRAPPERS if atari else set())
        if others := [wrapper.name for wrapper in spec.additional_wrappers if wrapper.name not in known]:
            raise InputError(f"it had the wrappers {', '.join(others)}")
        return Config(**(_atari(spec) if atari else _gymnasium(spec))).given()
    except InputError as error:
        log.warning(
            "The data's environment, %s, cannot be made again: %s. To play a policy, give it with --env.",
            spec.id,
            str(error).rstrip("."),
        )
        return {}


def _gymnasium(spec: Any) -> dict[str, Any]:
    registered = gymnasium.registry.get(spec.id)
    if ":" in spec.id or (registered and str(registered.entry_point) != str(spec.entry_point)):
        raise InputError(f"its code was {spec.entry_point}")
    defaults = (registered.kwargs if registered else {}) | {"render_mode": spec.kwargs.get("render_mode")}
    arguments = {
        name: each for name, each in spec.kwargs.items() if name not in defaults or defaults[name] != each
    }
    usual_limit = registered.max_episode_steps if registered else None
    limit = spec.max_episode_steps if spec.max_episode_steps != usual_limit else None
    return {"env": spec.id, "env_args": arguments, "max_episode_steps": limit or 0}


def _atari(spec: Any) -> dict[str, Any]:
    arguments = spec.kwargs
    wrappers = {wrapper.name: wrapper.kwargs or {} for wrapper in spec.additional_wrappers}
    preprocessing = wrappers.get("AtariPreprocessing", {"frame_skip": 1, "noop_max": 0})
    skips = arguments.get("frameskip", FRAMES_PER_STEP), preprocessing.get("frame_skip", FRAMES_PER_STEP)
    if skips not in ((FRAMES_PER_STEP, 1), (1, FRAMES_PER_STEP)):
        raise InputError(f"it did not act once every {FRAMES_PER_STEP} frames")
    settings = names.canonical({"env": arguments.get("game") or spec.id}) | {
        "sticky": arguments.get("repeat_action_probability", 0.25),
        "noops": preprocessing.get("noop_max", 30),
        "observe": "ram" if arguments.get("obs_type") == "ram" else "auto",
    }
    caps = [(arguments.get("max_num_frames_per_episode") or MAX_FRAMES) // FRAMES_PER_STEP]
    caps += [spec.max_episode_steps // skips[1]] if spec.max_episode_steps else []
    settings["max_episode_steps"] = 0 if min(caps) == MAX_FRAMES // FRAMES_PER_STEP else min(caps)
    chosen = ("full_action_space", "mode", "difficulty")
    return settings | {name: arguments[name] for name in chosen if arguments.get(name) is not None}
