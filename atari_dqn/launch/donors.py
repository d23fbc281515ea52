"""A donor: the trained policy that a run starts from, with `--init-from`. The run goes on where it ended."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from atari_dqn.config import groups
from atari_dqn.config.config import Config
from atari_dqn.config.files import preset_names
from atari_dqn.config.migration import RETIRED
from atari_dqn.config.values import remainder
from atari_dqn.envs import names
from atari_dqn.evaluation.pretrained import located
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.plumbing.errors import InputError
from atari_dqn.replay.returns import horizon_at
from atari_dqn.runs.folder import Identity, RunFolder
from atari_dqn.spaces import Spaces

NETWORK = groups.NetworkSettings.model_fields.keys() - {"seed", "bfloat16"}
VIEW = {"observe", "action_masks", "full_action_space"}
PROTOCOL = VIEW | {"env_args", "sticky", "noops", "mode", "difficulty", "auto_serve", "max_episode_steps"}
PROTOCOL |= {"frame_skip", "frame_pool"}
# A game under the wrappers of a user's own environment brings these itself.
OWN_RULES = {"sticky", "mode", "difficulty", "full_action_space", "frame_skip", "frame_pool"}
LEARNING = groups.LearningSettings, groups.ExplorationSettings, groups.ReplaySettings
RECIPE = {"envs", "eval_epsilon"}.union(*(each.model_fields for each in LEARNING)) - {"seed", "window_steps"}
LOWEST_RATE = 0.1  # of the schedule's highest: where a rate has fallen to nothing, nothing would improve
AVERAGE = 0.1


@dataclass(frozen=True)
class Donor:
    policy: SavedPolicy
    other_game: bool = False  # then only its hidden layers are of use, and the run starts from the beginning

    @classmethod
    def find(cls, path: str | Path, env: str) -> Donor:
        donor = cls(SavedPolicy.find(path, env=env))
        if names.is_atari(env) and (game := donor.policy.config.game) and not names.is_atari(game):
            raise donor.misfit(env)
        return donor.given_to(env)

    def given_to(self, game: str) -> Donor:
        ours = self.policy.config.game
        return replace(self, other_game=names.is_atari(game) and names.is_atari(ours) and ours != game)

    def misfit(self, env: str) -> InputError:
        policy = self.policy
        return InputError(
            f"{policy.file} is a model for another game: {policy.config.env}, with "
            f"{policy.identity.spaces.describe()}. Give --init-from a run on {env or 'this environment'}."
        )

    @property
    def step(self) -> int | None:
        """How long it was trained in its environment, if that is known."""
        return self.policy.origin.step if self.policy.has_recipe else None

    def describe(self) -> str:
        unknown = "online" in self.policy.identity.traits and self.step is None and not self.other_game
        afresh = " It does not say how long it was trained, so exploration starts from the beginning."
        return f"It starts from {self.policy.file}." + afresh * unknown

    def protocol(self, env: str, plain_atari: bool) -> dict[str, Any]:
        """The rules that it played by, as far as they hold for this environment."""
        config = self.policy.config
        if self.other_game:
            return {"observe": config.observe}
        rules = (PROTOCOL if config.env == env else VIEW) - (set() if plain_atari else OWN_RULES)
        return {} if self.policy.bare else config.model_dump(include=rules)

    def settings(
        self, given: dict[str, Any], spaces: Spaces, default_preset: str, needs: dict[str, Any]
    ) -> dict[str, Any]:
        """Its network, and its recipe or the given preset's, with every schedule where it stopped.

        It leaves alone what the new environment `needs`.
        """
        policy, recipe = self.policy, self.policy.config
        sees_alike = policy.identity.spaces.observation_shape == spaces.observation_shape
        if not (sees_alike if self.other_game else policy.identity.spaces.fits(spaces)):
            raise self.misfit(given.get("env", ""))
        network = policy.network_settings.model_dump(include=NETWORK) if not policy.bare else {}
        if self.other_game:
            growth = self._growth(Config(preset=given.get("preset", default_preset)), 0)
            return network | {name: needs.get(name, steps) for name, steps in growth.items()}
        logged = "online" not in policy.identity.traits
        preset = RETIRED.get(recipe.preset, recipe.preset)
        preset = preset if policy.has_recipe and preset in preset_names() else default_preset
        if "preset" in given or not policy.has_recipe:
            recipe = Config(preset=given.get("preset", preset))
        step = recipe.steps if logged else self.step or 0
        settings = recipe.model_dump(include=RECIPE) | network | _going_on(recipe, step) | {"preset": preset}
        settings |= self._growth(recipe, step)
        if given.get("clip_rewards"):
            settings["reward_limit"] = 0  # or it would take the place of what was asked for
        if logged:
            # Its outputs may only rank the actions. So they become advantages, which these targets keep wide.
            settings |= {"dueling": True, "munchausen": 0.9, "munchausen_temperature": 0}
        return {name: value for name, value in settings.items() if name not in needs}

    def _growth(self, recipe: Config, step: int) -> dict[str, Any]:
        """It keeps its blocks, and gains the recipe's further ones. Those that are overdue join at once."""
        if self.policy.bare:
            return {}
        blocks = self.policy.network_settings.blocks
        return {"grow_at": (0,) * blocks + tuple(max(1, at - step) for at in recipe.grow_at[blocks:])}


def _going_on(recipe: Config, step: int) -> dict[str, Any]:
    learned, now = max(0, recipe.steps_learned(step)), horizon_at(recipe, step)
    exponential = recipe.decay == "exponential"
    lowest = 0 if recipe.average else LOWEST_RATE * max(rate for _, rate in recipe.learning_rate)
    return {
        "learning_rate": [(at, max(rate, lowest)) for at, rate in remainder(recipe.learning_rate, learned)],
        "average": recipe.average or AVERAGE * (not recipe.reset_every),
        "epsilon": remainder(recipe.epsilon, learned, exponential),
        "noise": remainder(recipe.noise, learned, exponential),
        "life_loss_discount": now.life_loss_discount,
        "discount_scale": remainder(recipe.discount_scale, learned),
        "importance_exponent": remainder(recipe.importance_exponent, learned),
    } | (
        {"anneal_steps": recipe.anneal_steps - learned, "first_n_step": now.n_step, "first_gamma": now.gamma}
        if recipe.anneal_steps > learned
        else {"anneal_steps": 0}
    )


def short_name(path: str | Path) -> str:
    """For the name of the new run's folder. A file in a run's folder goes by both names."""
    path = _followed(path).resolve()
    if path.suffix.lower() != ".keras":
        return path.name
    folder = path.parent.parent if path.parent.name == "policies" else path.parent
    return f"{folder.name}-{path.stem}" if RunFolder(folder).exists() else path.stem


def _followed(path: str | Path) -> Path:
    with suppress(InputError):  # a run that is under way no longer needs its donor
        return located(path)
    return Path(path).expanduser()


def record(path: str | Path, folder: RunFolder) -> dict[str, str]:
    """Either entry recognises it later: a donor may train on, or be moved."""
    path, entries = _followed(path), {}
    with suppress(InputError):
        file = path if path.is_file() else SavedPolicy.find(path).file
        entries["sha256"] = hashlib.sha256(file.read_bytes()).hexdigest()
    return {"path": os.path.relpath(path.resolve(), folder.path.resolve())} | entries


def require_same(path: str | Path, folder: RunFolder, identity: Identity) -> None:
    if "warm_start" not in identity.traits:
        raise InputError(f"{folder.path} holds a run that began without --init-from. Choose another --run.")
    if identity.donor and not identity.donor.items() & record(path, folder).items():
        began = os.path.normpath(folder.path / identity.donor["path"])
        raise InputError(
            f"{folder.path} holds a run that began from {began}, not {path}. Choose another --run."
        )
