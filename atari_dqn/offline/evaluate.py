"""The `offline evaluate` job."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.envs import names
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.offline.data.sources import Data, load_data
from atari_dqn.plumbing.errors import InputError

if TYPE_CHECKING:
    from atari_dqn.agents.policy import Policy
    from atari_dqn.offline.fitted_q import FittedQ

log = logging.getLogger("atari_dqn")

FEWEST_ITERATIONS, MOST_ITERATIONS = 10, 100_000
DRIFT = 0.05  # of the value, between the last two tenths of the curve
RARE = 0.25  # of the chance that a uniform logging policy gives an action


@dataclass(frozen=True)
class Estimate:
    """`value` is the expected discounted return from the data's start states."""

    value: float
    gamma: float
    converged: bool
    agreement: float  # the share of logged steps that took the policy's action
    warnings: list[str]
    curve: list[float]


class PolicyEvaluator:
    def __init__(self, dataset: Dataset, gamma: float, iterations: int | None, seed: int) -> None:
        if not len(dataset.start_rows):
            raise InputError("The data holds no start of an episode. Use a larger replay, or more data.")
        if iterations is None:
            # Each iteration looks one step further ahead. After 5 / (1 - gamma), under 1% is left.
            horizon = 5 / (1 - gamma) if gamma < 1 else 2 * max(map(len, dataset.trajectories))
            iterations = min(2_000, max(200, math.ceil(round(horizon, 6))))
        if not FEWEST_ITERATIONS <= iterations <= MOST_ITERATIONS:
            raise InputError(f"--iterations must be from {FEWEST_ITERATIONS} to {MOST_ITERATIONS:,}.")
        self._dataset, self._gamma, self._iterations, self._seed = dataset, gamma, iterations, seed
        self._fitted: FittedQ | None = None

    def _sees_too_little(self) -> bool:
        """Whether rewards beyond the last iteration's horizon can still count."""
        trajectories = self._dataset.trajectories
        ended = self._dataset.store.column("terminated", np.array([rows[-1] for rows in trajectories]))
        goes_on = not ended.all() or max(map(len, trajectories)) > self._iterations
        return goes_on and self._gamma**self._iterations > DRIFT

    def __call__(self, policy: Policy) -> Estimate:
        from atari_dqn.agents.runtime import on_device
        from atari_dqn.offline import fitted_q

        with on_device(policy.device):
            self._fitted = self._fitted or fitted_q.FittedQ(
                self._dataset, self._gamma, self._iterations, self._seed
            )
            curve = self._fitted.curve(policy)
        tenth = len(curve) // 10
        value, before = float(np.mean(curve[-tenth:])), float(np.mean(curve[-2 * tenth : -tenth]))
        warnings = []
        if abs(value - before) > DRIFT * max(abs(value), self._fitted.scale / 10):
            warnings.append(f"Not converged: it moved from {before:.4g} to {value:.4g}. Raise --iterations.")
        elif self._sees_too_little():
            warnings.append(f"Not converged: it looks only {len(curve)} steps ahead. Raise --iterations.")
        converged = not warnings

        dataset = self._dataset
        chosen, logged = (
            dataset.apply(policy.act, dataset.rows),
            dataset.store.column("actions", dataset.rows),
        )
        rare = [
            a for a in np.unique(chosen) if (logged[chosen == a] == a).mean() < RARE / dataset.spaces.outputs
        ]
        if (share := np.isin(chosen, rare).mean()) > 0.05:
            warnings.append(
                f"On {share:.0%} of the states the policy takes an action that is rare there in the data, "
                "so this value is an extrapolation."
            )
        return Estimate(value, self._gamma, converged, float((chosen == logged).mean()), warnings, curve)


def evaluate(
    path: str | Path,
    data: Data,
    *,
    which: str | int | None = None,
    gamma: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
) -> Estimate:
    """Fitted Q evaluation of a saved policy on logged data. `gamma` defaults to that of the policy's run."""
    saved = SavedPolicy.find(path, which)
    checked = Config(gamma=saved.config.gamma if gamma is None else gamma, seed=seed)
    spaces = saved.identity.spaces
    if not spaces.discrete:
        raise InputError(f"{path} has continuous actions. Fitted Q evaluation needs discrete ones.")
    dataset = load_data(data, actions=spaces.outputs)
    if not dataset.spaces.fits(spaces):
        raise InputError(f"The policy has {spaces.describe()}, but the data has {dataset.spaces.describe()}.")
    game = dataset.env_settings.get("env", "")
    if names.is_atari(game) and names.is_atari(saved.config.env) and game != saved.config.env:
        raise InputError(f"{path} is a model for {saved.config.env}, but the data is from {game}.")
    evaluator = PolicyEvaluator(dataset, checked.gamma, iterations, checked.seed)
    estimate = evaluator(saved.load())
    for warning in estimate.warnings:
        log.warning(warning)
    return estimate
