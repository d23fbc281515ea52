"""Figures that tell why a run has stalled. docs/dqn.md says how to read them."""

from typing import NamedTuple

import keras
import numpy as np

from atari_dqn.agents.policy import Policy
from atari_dqn.replay.buffer import ReplayBuffer

SAMPLES = 256
DORMANT_BELOW = 0.025  # of the mean activation in the unit's layer (Sokar et al., 2023)


class Diagnosis(NamedTuple):
    dormant: float | None = None
    action_gap: float | None = None
    predicted_return: float | None = None
    real_return: float | None = None


def diagnose(policy: Policy, replay: ReplayBuffer | None, step: int) -> Diagnosis:
    """Looks at recent steps of the replay. It draws no random number, so it cannot change a run."""
    if replay is None or (batch := replay.with_hindsight(SAMPLES, step)) is None:
        return Diagnosis()
    dormant = dormant_share(policy, batch.observations)
    if not policy.spaces.discrete:
        return Diagnosis(dormant)
    q_values = np.sort(policy.q_values(batch.observations), axis=1)
    # The median, because a state with only one allowed action has no second best.
    gap = np.median(np.ptp(q_values[:, -2:], axis=1))
    returns = batch.returns + batch.discounts * policy.q_values(batch.next_observations).max(axis=1)
    return Diagnosis(dormant, float(gap), float(q_values[:, -1].mean()), float(returns.mean()))


def dormant_share(policy: Policy, observations: np.ndarray) -> float | None:
    """The share of ReLU units that hardly ever fire. A convolution's filter counts as one unit."""
    names = [name for name, layer in policy.source.layers.items() if _is_relu(layer)]
    if not names:
        return None
    dormant = []
    for activations in policy.activations(observations, names).values():
        means = activations.reshape(-1, activations.shape[-1]).astype(np.float32).mean(axis=0)
        dormant.append(means <= DORMANT_BELOW * means.mean())
    return float(np.concatenate(dormant).mean())


def _is_relu(layer: keras.Layer) -> bool:
    return isinstance(layer, keras.layers.ReLU) or getattr(layer, "activation", 0) is keras.activations.relu
