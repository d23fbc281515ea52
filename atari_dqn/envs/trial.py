"""A few steps before a run starts, which show a home-made environment's faults while nothing is at stake."""

import logging
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.gym import STEPS_IF_ENDLESS, GymGame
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
    with closing(Environment(settings, factory)) as env:
        game = env.game
        if not isinstance(game, GymGame):
            return Findings(game.spaces, found, game.description, reproducible=True)
        env.start(0)
        if game.own_limit and game.own_limit > game.max_steps == STEPS_IF_ENDLESS:
            found["max_episode_steps"] = game.own_limit
        if game.offered_mask() is not None and "action_masks" not in settings.model_fields_set:
            found["action_masks"] = game.can_mask
            if not game.can_mask:
                log.warning(
                    "%s has action masks, but they do not work with images, and are ignored.", game.name
                )
        if not found.get("action_masks"):
            return Findings(game.spaces, found, game.description, is_reproducible(env))
    masked = try_out(settings.model_copy(update={"action_masks": True}), factory)
    return masked._replace(settings=found)


def is_reproducible(env: Environment) -> bool:
    """A cheap check, which a difference late in an episode gets past."""
    if not isinstance(game := env.game, GymGame):
        return True
    digests, outside = [], False
    for seed in (0, 1, 0):
        env.start(seed)
        rng = np.random.default_rng(seed)
        for _ in range(STEPS):
            outside |= game.outside_space()
            feedback = env.step(game.spaces.random_action(rng, env.observation))
            if feedback.terminated or feedback.truncated:
                break
        digests.append(env.digest)
    if outside:
        log.warning(
            "%s returns observations outside the bounds of its observation_space. Check both.", game.name
        )
    return digests[0] == digests[2]
