"""From stored steps to n-step transitions."""

import numpy as np

from atari_dqn.config.groups import ReplaySettings
from atari_dqn.replay.store import StepStore
from atari_dqn.transitions import Batch


def horizon_at(settings: ReplaySettings, steps_learned: int) -> ReplaySettings:
    """The n and gamma of this moment, annealed as by Schwarzer et al. (2023).

    Many rewards under a short horizon are quick to learn from. Few rewards under a long one end up better.
    """
    if not settings.anneal_steps or steps_learned >= settings.anneal_steps:
        return settings
    done = max(0, steps_learned) / settings.anneal_steps
    n_step = round(settings.first_n_step ** (1 - done) * settings.n_step**done)
    gamma = 1 - (1 - settings.first_gamma) ** (1 - done) * (1 - settings.gamma) ** done
    return settings.model_copy(update={"n_step": n_step, "gamma": gamma})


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
