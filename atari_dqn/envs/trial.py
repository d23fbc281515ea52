"""A few steps before a run starts, which show a home-made environment's faults while nothing is at stake."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs import names
from atari_dqn.envs.atari import cartridges
from atari_dqn.envs.atari.emulator import AtariGame
from atari_dqn.envs.atari.wrapped import settings_under
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.game import Feedback
from atari_dqn.envs.gym.game import STEPS_IF_ENDLESS, GymGame
from atari_dqn.envs.gym.observations import is_stack_of_three
from atari_dqn.seeds import Purpose, episode_seed
from atari_dqn.spaces import Spaces

log = logging.getLogger("atari_dqn")

STEPS = 12
LONG_STEPS = 500  # in which random play meets a reward, loses a life, and sees something move
IRREPRODUCIBLE = (
    "the same seed and actions gave two different episodes. Draw only from self.np_random after "
    "super().reset(seed=seed), and keep nothing from one episode to the next"
)


class Findings(NamedTuple):
    spaces: Spaces
    settings: dict[str, Any]  # those that follow from the environment, unless the user gave them
    description: str  # of what the network sees
    reproducible: bool
    changes_rewards: bool = False  # whether wrappers do, on an Atari game


def try_out(settings: EnvSettings, factory: EnvFactory | None) -> Findings:
    found: dict[str, Any] = {}
    unset = {"action_masks", "isolate"} - settings.model_fields_set
    with closing(Environment(settings, factory)) as env:
        game: Any = env.game
        if settings.rom:
            cartridges.require_faithful(settings.rom, settings.game)
            found["rom_sha256"] = cartridges.sha256(settings.rom)
        if isinstance(game, AtariGame):
            return Findings(
                game.spaces, found | _unset(names.needs(settings.env), settings), game.description, True
            )
        env.start(first := _seed(settings, 0))
        if settings.wrapped:
            found["frame_skip"] = game.frame_skip
        if game.own_limit and game.own_limit > game.max_steps == STEPS_IF_ENDLESS:
            found["max_episode_steps"] = game.own_limit
        if type(game) is GymGame and (under := _unset(settings_under(game.env), settings)).get("wrapped"):
            found = under
        elif settings.observe == "auto" and _stacks_three_frames(env, first):
            found["observe"] = "stack"
        elif "action_masks" in unset and game.can_mask and game.offered_mask() is not None:
            found["action_masks"] = True
        elif "isolate" in unset and not settings.wrapped and not _shares_a_process(env, settings, factory):
            found["isolate"] = True
        else:
            alone = "; each environment has a process of its own" * settings.isolate
            changes = bool(settings.wrapped) and _changes_rewards(env, first)
            return Findings(
                game.spaces, found, game.description + alone, is_reproducible(env, settings), changes
            )
    again = try_out(settings.model_copy(update=found), factory)
    return again._replace(settings=found | again.settings)


def _unset(found: dict[str, Any], settings: EnvSettings) -> dict[str, Any]:
    return {name: value for name, value in found.items() if name not in settings.model_fields_set}


def _seed(settings: EnvSettings, episode: int) -> int:
    return episode_seed(settings.seed, Purpose.TRAINING, episode)


def _random_play(env: Environment, steps: int) -> Iterator[Feedback]:
    """Of the episode that has been started."""
    rng = np.random.default_rng(env.seed)
    for _ in range(steps):
        yield (feedback := env.step(env.game.spaces.random_action(rng, env.observation)))
        if feedback.terminated or feedback.truncated:
            return


def _changes_rewards(env: Environment, seed: int) -> bool:
    env.start(seed)
    return any(env.reward_sum != env.score for _ in _random_play(env, LONG_STEPS))


def _stacks_three_frames(env: Environment, seed: int) -> bool:
    game: Any = env.game
    if not game.spaces.frames:
        return False
    env.start(seed)
    pictures = (game.picture() for _ in chain([None], _random_play(env, LONG_STEPS)))
    return is_stack_of_three(pictures)


def _shares_a_process(env: Environment, settings: EnvSettings, factory: EnvFactory | None) -> bool:
    """Whether a second one can be made beside it, and played without changing its episode."""
    first, second = _seed(settings, 0), _seed(settings, 1)
    alone = _digest(env, first)
    repeats = _digest(env, first) == alone
    try:
        with closing(Environment(settings, factory)) as other:
            return _digest(env, first, between=lambda: other.start(second)) == alone or not repeats
    except Exception:  # simulators refuse in all kinds of ways, and the first one has worked
        return False


def _digest(env: Environment, seed: int, between: Callable[[], object] = lambda: None) -> int:
    """Of the first steps of an episode. `between` is called after the reset."""
    env.start(seed)
    between()
    list(_random_play(env, STEPS))
    return env.digest


def is_reproducible(env: Environment, settings: EnvSettings) -> bool:
    """A cheap check, which a difference late in an episode gets past."""
    game: Any = env.game
    if isinstance(game, AtariGame):
        return True
    digests, outside = [], []
    for seed in (_seed(settings, episode) for episode in (0, 1, 0)):
        digests.append(_digest(env, seed, between=lambda: outside.append(game.outside_space())))
        outside.append(game.outside_space())
    if any(outside):
        log.warning(
            "%s returns observations outside the bounds of its observation_space. Check both.", game.name
        )
    return digests[0] == digests[2]
