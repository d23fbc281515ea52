"""A few steps before a run starts, which show a home-made environment's faults while nothing is at stake."""

import logging
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs import cartridges, names
from atari_dqn.envs.atari import AtariGame
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.gym import STEPS_IF_ENDLESS, GymGame
from atari_dqn.envs.wrapped import settings_under
from atari_dqn.spaces import Spaces

log = logging.getLogger("atari_dqn")

STEPS = 12
IRREPRODUCIBLE = (
    "the same seed and actions gave two different episodes. Draw only from self.np_random after "
    "super().reset(seed=seed), and keep nothing from one episode to the next"
)


class Findings(NamedTuple):
    spaces: Spaces
    settings: dict[str, Any]  # those that follow from the environment, unless the user gave them
    description: str  # of what the network sees
    reproducible: bool


def try_out(settings: EnvSettings, factory: EnvFactory | None) -> Findings:
    found: dict[str, Any] = {}
    unset = {"action_masks", "isolate"} - settings.model_fields_set
    if settings.rom:
        found["rom_sha256"] = cartridges.sha256(settings.rom)
    with closing(Environment(settings, factory)) as env:
        game: Any = env.game
        if isinstance(game, AtariGame):
            return Findings(
                game.spaces, found | _unset(names.needs(settings.env), settings), game.description, True
            )
        env.start(0)
        if settings.wrapped:
            found["frame_skip"] = game.frame_skip
        if game.own_limit and game.own_limit > game.max_steps == STEPS_IF_ENDLESS:
            found["max_episode_steps"] = game.own_limit
        if type(game) is GymGame and (under := _unset(settings_under(game.env), settings)).get("wrapped"):
            found = under
        elif "action_masks" in unset and game.can_mask and game.offered_mask() is not None:
            found["action_masks"] = True
        elif "isolate" in unset and not settings.wrapped and not _shares_a_process(env, settings, factory):
            found["isolate"] = True
        else:
            alone = "; each environment has a process of its own" * settings.isolate
            return Findings(game.spaces, found, game.description + alone, is_reproducible(env))
    again = try_out(settings.model_copy(update=found), factory)
    return again._replace(settings=found | again.settings)


def _unset(found: dict[str, Any], settings: EnvSettings) -> dict[str, Any]:
    return {name: value for name, value in found.items() if name not in settings.model_fields_set}


def _shares_a_process(env: Environment, settings: EnvSettings, factory: EnvFactory | None) -> bool:
    """Whether a second one can be made beside it, and played without changing its episode."""
    alone = _digest(env, 0)
    repeats = _digest(env, 0) == alone
    try:
        with closing(Environment(settings, factory)) as other:
            return _digest(env, 0, between=lambda: other.start(1)) == alone or not repeats
    except Exception:  # simulators refuse in all kinds of ways, and the first one has worked
        return False


def _digest(env: Environment, seed: int, between: Callable[[], object] = lambda: None) -> int:
    """Of the first steps of an episode. `between` is called after the reset."""
    env.start(seed)
    between()
    rng = np.random.default_rng(seed)
    for _ in range(STEPS):
        feedback = env.step(env.game.spaces.random_action(rng, env.observation))
        if feedback.terminated or feedback.truncated:
            break
    return env.digest


def is_reproducible(env: Environment) -> bool:
    """A cheap check, which a difference late in an episode gets past."""
    game: Any = env.game
    if isinstance(game, AtariGame):
        return True
    digests, outside = [], []
    for seed in (0, 1, 0):
        digests.append(_digest(env, seed, between=lambda: outside.append(game.outside_space())))
        outside.append(game.outside_space())
    if any(outside):
        log.warning(
            "%s returns observations outside the bounds of its observation_space. Check both.", game.name
        )
    return digests[0] == digests[2]
