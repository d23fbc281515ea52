"""Chains: transitions of which each begins where the one before it ends.

Four independent transitions have eight observations to unpack and to run the network on. A chain has five.
"""

import numpy as np

from atari_dqn.config.groups import ReplaySettings
from atari_dqn.replay.returns import n_step_returns
from atari_dqn.replay.store import StepStore
from atari_dqn.transitions import Batch


def chain_starts(store: StepStore, settings: ReplaySettings, drawn: np.ndarray) -> np.ndarray:
    """A chain leads up to the transition that was drawn, since what caused a surprise came before it."""
    rows, n_step = drawn, settings.n_step
    for _ in range(settings.chain - 1):
        earlier = rows - n_step * store.envs
        earlier = np.where((earlier >= store.oldest) & (store.column("ages", rows) >= n_step), earlier, rows)
        *_, discounts = n_step_returns(store, settings, earlier)
        rows = np.where(discounts > 0, earlier, rows)
    return rows


def assemble_chains(
    store: StepStore, settings: ReplaySettings, starts: np.ndarray, weights: np.ndarray
) -> Batch:
    """One chain after another. Where an episode ends early, its last transition repeats with no weight."""
    rows, ended = starts, np.zeros(len(starts), bool)
    links = []
    for _ in range(settings.chain):
        lengths, returns, discounts = n_step_returns(store, settings, rows)
        last = rows + (lengths - 1) * store.envs
        links.append((rows, last, ended, returns, discounts))
        # A step that is not stored yet can only follow a chain's last link, which does not look at it.
        ended = store.column("ages", last + store.envs) == 0
        rows = np.where(ended, rows, last + store.envs)
    rows, last, ended, returns, discounts = (
        np.stack(each, axis=1).ravel() for each in zip(*links, strict=True)
    )
    # No later draw leads through the links before a death. They weigh more, or deaths would seem rare.
    fatal = discounts[settings.chain - 1 :: settings.chain, None] == 0
    shares = np.where(fatal, np.arange(1, settings.chain + 1, dtype=np.float32), 1)
    # A repeat shows the episode's last observation, because the link before it leads there.
    wanted = np.concatenate([np.where(ended, last, rows), last[settings.chain - 1 :: settings.chain]])
    seen = store.observations(wanted, after=np.concatenate([ended, np.ones(len(starts), bool)]))
    return Batch(
        observations=seen[: len(rows)],
        actions=store.column("actions", rows),
        returns=returns,
        discounts=discounts,
        next_observations=None,  # type: ignore[arg-type]
        weights=(weights[:, None] * shares).ravel() * ~ended,
        rows=rows,
        chain_ends=seen[len(rows) :],
    )
