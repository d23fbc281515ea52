"""From stored steps to n-step transitions."""

import numpy as np

from atari_dqn.config.groups import ReplaySettings
from atari_dqn.replay.store import StepStore
from atari_dqn.transitions import Batch


def assemble(store: StepStore, settings: ReplaySettings, rows: np.ndarray, weights: np.ndarray) -> Batch:
    """The transitions that start at `rows`, each of which must have its next n - 1 ticks stored."""
    ahead = np.arange(settings.n_step)[:, None]
    window = rows + ahead * store.envs  # (n, batch)

    terminal = store.column("terminated", window)
    if settings.life_loss_terminal:
        terminal |= store.column("life_lost", window)
    ages = store.column("ages", window)
    counted = ages == ages[0] + ahead  # still the same episode
    counted[1:] &= ~np.logical_or.accumulate(terminal)[:-1]
    lengths = counted.sum(axis=0)

    rewards = store.column("rewards", window)
    if settings.clip_rewards:
        rewards = np.sign(rewards)
    returns = (settings.gamma**ahead * rewards * counted).sum(axis=0)
    discounts = np.where((terminal & counted).any(axis=0), 0, settings.gamma**lengths)

    # One request for both ends, since their stacks share frames.
    last_rows = rows + (lengths - 1) * store.envs
    ends = store.observations(np.concatenate([rows, last_rows]), after=np.repeat([False, True], len(rows)))
    return Batch(
        observations=ends[: len(rows)],
        actions=store.column("actions", rows),
        returns=returns.astype(np.float32),
        discounts=discounts.astype(np.float32),
        next_observations=ends[len(rows) :],
        weights=weights,
        rows=rows,
    )
