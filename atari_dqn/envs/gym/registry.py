"""Makes a Gymnasium environment from its id."""

import sys
from typing import Any

import gymnasium

from atari_dqn.envs import names
from atari_dqn.plumbing.errors import InputError, suggest
from atari_dqn.plumbing.imports import import_users_module

CANNOT_RENDER = "This environment does not render 'rgb_array', so it has no video or window."
OLD_GYM = (
    "atari-dqn needs its successor, Gymnasium. Write `import gymnasium as gym` in the environment, or "
    "convert it with the package shimmy, and register the result with gymnasium.register."
)


def make_registered(name: str, arguments: dict[str, Any], rendering: bool) -> gymnasium.Env:
    module, _, wanted = name.strip().rpartition(":")
    if module:
        import_users_module(module)
    known = list(gymnasium.registry)
    env_id = next((env_id for env_id in known if env_id.lower() == wanted.lower()), wanted)
    if rendering:
        arguments = arguments | {"render_mode": "rgb_array"}
    try:
        return gymnasium.make(env_id, **{"disable_env_checker": True} | arguments)  # `GymGame` checks
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"{name} needs a package: {error} (in a clone: scripts/setup control)") from error
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        if _is_old_gyms(wanted):
            raise InputError(f"{wanted} is registered with the old `gym`. {OLD_GYM}") from error
        raise InputError(
            f"Unknown game or environment '{name}'.{suggest(wanted, names.games() + known)} "
            "Your own environment is written module:Id-v0."
        ) from error
    except (gymnasium.error.Error, TypeError, ValueError, LookupError, AssertionError, ImportError) as error:
        if rendering and "render_mode" in str(error):
            raise InputError(CANNOT_RENDER) from error
        raise InputError(f"Cannot make '{name}': {error}. Check its id and --env-args.") from error


def _is_old_gyms(env_id: str) -> bool:
    try:
        return bool(sys.modules["gym"].spec(env_id))
    except Exception:  # it is not loaded, or has an error class of its own for an unknown id
        return False
