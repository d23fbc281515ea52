"""Fits policies to one data set. Each lands in a folder, and one that is there is not fitted again."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.evaluation.saved import load_agent
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.jobs import Result, launch
from atari_dqn.launch.plan import Plan
from atari_dqn.offline.advantage import contrasts
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.offline.plan import plan_offline
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.startup import load_tensorflow
from atari_dqn.plumbing.state import write_bytes
from atari_dqn.runs.folder import RunFolder

if TYPE_CHECKING:
    import keras

    from atari_dqn.agents.agent import Agent
    from atari_dqn.training.loop import Loop


class Unfinished(Exception):
    """A DQN was stopped or paused, after saving."""

    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass(frozen=True)
class Learners:
    dataset: Dataset
    given: dict[str, Any]
    folds: int
    floor: float
    clip: float | None
    quiet: bool
    launched: float = field(default_factory=time.monotonic)  # `max_time` is shared by all its DQNs

    def __post_init__(self) -> None:
        if not 0 <= self.floor <= 1 or not 0 <= (self.clip or 0) < np.inf:
            raise InputError("--floor must be from 0 to 1, and --clip 0 (off) or more.")

    def _extras(self) -> Extras:
        return Extras(quiet=self.quiet, offline_loop=self._loop, launched=self.launched)

    def _loop(self, config: Config, agent: Agent) -> Loop:
        from atari_dqn.offline.loop import OfflineLoop

        return OfflineLoop(config, agent, self.dataset)

    def _plan(self, path: Path) -> Plan:
        return plan_offline(self.dataset, RunFolder(path), self.given, self._extras())

    def config(self, path: Path) -> Config:
        """Refuses bad settings, and a folder that they cannot go on in."""
        return self._plan(path).config

    def claim(self, path: Path) -> Config:
        """Makes a policy folder. It has no checkpoints: its model says that it is done."""
        folder, plan = RunFolder(path), self._plan(path)
        if plan.new:
            with folder.locked():
                folder.write_identity(plan.identity)
                folder.write_config(plan.lasting, plan.identity.traits)
        return plan.config

    def dqn(self, path: Path) -> Result:
        result = launch(lambda: self._plan(path), self._extras())
        if result.status != "finished":
            raise Unfinished(result)
        return result

    def clone(self, path: Path) -> Path:
        def fit(config: Config) -> keras.Model:
            from atari_dqn.offline.supervised import clone

            return clone(self.dataset, config)

        return self._fit_once(path, fit)

    def cross_fitting(self) -> list[tuple[Learners, Dataset]]:
        """For each fold: learners on the other trajectories, and the fold that their models may score."""
        if self.dataset.spaces.masked:
            raise InputError("dml and sale do not work with action masks. Use --method dqn or clone.")
        if self.given.get("scale_rewards"):
            raise InputError(
                "dml and sale correct Q-values by the logged rewards. Leave out --scale-rewards."
            )
        folds = self.dataset.folds(self.folds, Config(**self.given).seed)
        return [(replace(self, dataset=others), fold) for others, fold in folds]

    def advantage(self, path: Path, corrected: bool, workshop: Path, step: int | None = None) -> Path:
        """`sale` if corrected, else `dml`. The folds' models, as of `step`, are kept in `workshop`."""

        def fit(config: Config) -> keras.Model:
            from atari_dqn.offline.supervised import regress

            trajectories, targets = [], []
            for number, (others, fold) in enumerate(self.cross_fitting()):
                agent = others.dqn(workshop / f"fold-{number}")
                q = load_agent(agent.run, "latest" if step in (None, agent.step) else step).q_values
                b = (
                    load_agent(others.clone(workshop / f"clone-{number}")).probabilities
                    if corrected
                    else None
                )
                trajectories += fold.trajectories
                targets.append(contrasts(fold, config.gamma, q, b, self.floor, self.clip))
            return regress(replace(self.dataset, trajectories=trajectories), config, np.concatenate(targets))

        return self._fit_once(path, fit)

    def _fit_once(self, path: Path, fit: Callable[[Config], keras.Model]) -> Path:
        folder, config = RunFolder(path), self.claim(path)
        if not folder.model_file.exists():
            load_tensorflow(config.device)
            from atari_dqn.agents.files import keras_file

            with folder.locked():
                write_bytes(folder.model_file, keras_file(fit(config)))
        return path
