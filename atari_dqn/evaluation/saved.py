"""Finds a saved policy and the run that it belongs to."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from atari_dqn.config.config import Config, refuse_inapplicable
from atari_dqn.config.parts import TORSOS
from atari_dqn.config.values import parse_count
from atari_dqn.envs import names
from atari_dqn.envs.atari import cartridges
from atari_dqn.envs.atari.wrapped import Wrapping
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.trial import try_out
from atari_dqn.evaluation.arena import Arena
from atari_dqn.evaluation.pretrained import located
from atari_dqn.plumbing.errors import REBUILD, InputError
from atari_dqn.plumbing.startup import load_tensorflow
from atari_dqn.runs.folder import Identity, PolicyFolder
from atari_dqn.runs.migration import origin_from_folder
from atari_dqn.runs.policy_file import Origin, read_description
from atari_dqn.runs.status import last_summary
from atari_dqn.spaces import Spaces

if TYPE_CHECKING:
    from atari_dqn.agents.networks import NetworkFactory
    from atari_dqn.agents.policy import Policy


@dataclass(frozen=True)
class SavedPolicy:
    file: Path
    config: Config
    identity: Identity
    folder: PolicyFolder | None = field(default=None, compare=False)

    @classmethod
    def find(cls, path: str | Path, which: str | int | None = None, env: str | None = None) -> SavedPolicy:
        """`path` is a folder, a .keras file in one, an exported file or, given its `env`, a bare model.

        It may also be the name of a game that has a pretrained policy.
        """
        path = located(path)
        if not path.exists():
            raise InputError(f"There is no {path}. Give a run folder, a .keras file or a game's name.")
        if path.is_dir():
            folder = PolicyFolder(path)
            folder.require_whole()
            return cls(_choose(folder, which), folder.config(), folder.identity(), folder)
        if path.suffix.lower() != ".keras" or which is not None:
            raise InputError(f"Give a run folder, with or without --which, or one .keras file; not {path}.")
        parent, described = path.absolute().parent, read_description(path)
        folder = PolicyFolder(parent.parent if parent.name == "policies" else parent)
        if folder.exists() and (not described or folder.owns(path)):
            return cls(path, folder.config(), folder.identity(), folder)
        if described:
            return cls(path, described.config, described.identity)
        if not env:
            raise InputError(
                f"{path} does not say which game it plays, and has no run.json and config.toml beside it. "
                "Name the game with --env, or `export` the policy from its run folder."
            )
        config = Config(**names.canonical({"env": env}), action_masks=False)
        findings = try_out(config, None)
        spaces, config = findings.spaces, config.replace(**findings.settings)
        traits = *env_traits(config), "dqn" if spaces.discrete else "ddpg"
        return cls(path, config, Identity(spaces, ("online", *traits)))

    @property
    def bare(self) -> bool:
        """Then the settings and the identity are only those of the environment."""
        return not self.config.preset

    @property
    def has_recipe(self) -> bool:
        """Whether its settings are those by which it was trained in its environment."""
        return "online" in self.identity.traits and not self.bare

    @property
    def epsilon(self) -> float:
        """Of its protocol: that of its run's own scores."""
        return (
            self.config.eval_epsilon
            if self.has_recipe
            else Config().eval_epsilon * ("atari" in self.identity.traits)
        )

    @cached_property
    def origin(self) -> Origin:
        if described := read_description(self.file):
            return described.origin
        return origin_from_folder(self.folder, self.file) if self.folder and self.has_recipe else Origin()

    @property
    def network_settings(self) -> Config:
        """The settings that build its network as it was when it was saved."""
        return self.config.grown(self.origin.step or 0) if self.config.grow_at else self.config

    @property
    def short_name(self) -> str:
        if not self.folder:
            return self.file.stem
        return self.folder.path.resolve().name + f"-{self.file.stem}" * self.file.stem.isdecimal()

    def load(self, network: NetworkFactory | None = None, frozen: bool = False) -> Policy:
        """A `frozen` one is quicker, and ignores any later change to its Keras model."""
        load_tensorflow(self.config.device)
        from atari_dqn.agents.files import load_network
        from atari_dqn.agents.networks import build_custom, for_playing, plain_network
        from atari_dqn.agents.policy import Policy
        from atari_dqn.agents.runtime import on_device, start_tensorflow

        threads = 1 if TORSOS[self.config.architecture].small else self.config.threads
        # As the default agent trains, since a notebook may do that next, and neither can change then.
        overlap = threads == 1 and not network
        _, device = start_tensorflow(threads, "cpu" if self.config.device == "cpu" else "auto", overlap)
        spaces = self.identity.spaces
        with on_device(device):
            model = load_network(self.file, network and build_custom(network, self.config, spaces).model)
            source = (
                plain_network(model, spaces)
                if self.bare
                else for_playing(model, self.network_settings, spaces)
            )
        try:
            policy = Policy(source.frozen() if frozen else source, self.config.xla, device)
            fits = policy.outputs(np.zeros(spaces.observation_shape, int)).shape == (spaces.outputs,)
        except ValueError:
            fits = False
        if not fits:
            raise InputError(f"{self.file} is a model for another game, and not for {self.config.env}.")
        return policy

    def arena(
        self, env: str | None, factory: EnvFactory | None, rendering: bool = False, **changes: Any
    ) -> Arena:
        """Where it can play. `changes` are settings of the protocol; None keeps the run's."""
        changes = {name: value for name, value in changes.items() if value is not None}
        changes = names.canonical(changes | ({"env": env} if env else {}))
        config, other = self.config, changes.get("env", self.config.env) != self.config.env
        if other and config.env and (names.is_atari(config.env) or names.is_atari(changes["env"])):
            raise InputError(f"{self.file} is a model for {config.env}, not {env}. Leave out --env.")
        if other and config.env:  # the arguments and the time limit were those of the first id
            config = config.replace(env_args={}, max_episode_steps=0)
        if not other:
            require_own_env(config, self.identity, changes.get("env"), factory)
        if "env_args" in changes:
            changes["env_args"] = config.env_args | Config(env_args=changes["env_args"]).env_args
        config = config.replace(**changes)
        if isinstance(factory, Wrapping) and not config.wrapped and names.is_atari(config.env):
            config = config.replace(wrapped=config.env)
        refuse_inapplicable(changes, ["online", *env_traits(config)])
        if config.rom and "rom" in changes:  # a policy may also try a cartridge that it has not seen
            if (sha256 := cartridges.sha256(config.rom)) != config.rom_sha256:
                cartridges.require_faithful(config.rom, config.game)
            config = config.replace(rom_sha256=sha256)
        arena = Arena(config, factory, rendering)
        self.require_fit(arena.game.spaces)
        return arena

    def require_fit(self, spaces: Spaces) -> None:
        if not spaces.fits(self.identity.spaces):
            raise InputError(
                f"{self.file} is a model for {self.identity.spaces.describe()}, but this environment has "
                f"{spaces.describe()}."
            )


def env_traits(config: Config) -> list[str]:
    """A Gymnasium environment that has an Atari game under its wrappers has both."""
    return ["atari"] * names.is_atari(config.game) + ["gymnasium"] * (not names.is_atari(config.env))


def require_own_env(config: Config, identity: Identity, env: str | None, factory: EnvFactory | None) -> None:
    """A folder stores names, never code, and a name in it is never imported on its word alone."""
    wrapper, factory = (
        (factory.wrapper, factory.factory) if isinstance(factory, Wrapping) else (None, factory)
    )
    if "wrapper" in identity.custom_parts and not (wrapper or factory):
        raise InputError(
            "This run has your own wrapper. To `train`, `resume` or `evaluate`, pass `wrapper` again."
        )
    if factory:
        return
    if "env_factory" in identity.custom_parts:
        raise InputError("This run has its own environment. From Python, pass `env_factory` again.")
    if ":" in config.env and env != config.env:
        raise InputError(f"This run uses your own module. To import it, add: --env {config.env}")
    if not config.env and not env:
        raise InputError("This run's data named no environment. Give one with --env.")


def load_agent(
    path: str | Path,
    which: str | int | None = None,
    *,
    network: NetworkFactory | None = None,
    env: str | None = None,
) -> Policy:
    """The policy saved in a run folder or a .keras file. `which` is "best", "latest" or a step."""
    return SavedPolicy.find(path, which, env).load(network)


def _moved_on(folder: PolicyFolder) -> bool:
    """Whether it was stopped between evaluations with an average, which is seldom worse than an older one."""
    summary = last_summary(folder) if folder.config().average else None
    return summary is not None and summary["competed"] not in (None, summary["step"])


def _choose(folder: PolicyFolder, which: str | int | None) -> Path:
    name = str(which).lower()
    if which is None:
        file = folder.best_file if folder.best_file.exists() and not _moved_on(folder) else folder.model_file
    elif name in ("best", "latest"):
        file = folder.best_file if name == "best" else folder.model_file
    else:
        kept = folder.kept_policies()
        try:
            return kept[parse_count(which)]
        except KeyError, ValueError:
            steps = ", ".join(map(str, kept)) or "none; see --keep-every"
            raise InputError(f"--which takes best, latest or a kept step ({steps}), not {which}.") from None
    if not file.exists():
        remedy = "No evaluation has chosen one: use --which latest." if name == "best" else REBUILD
        raise InputError(f"{file} is missing. {remedy}")
    return file
