"""From stored steps to runs of consecutive ones, and from those to transitions."""

from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.groups import ReplaySettings
from atari_dqn.config.values import remainder, value_at
from atari_dqn.replay.rewards import clipped
from atari_dqn.replay.store import StepStore
from atari_dqn.transitions import Batch, Window


def horizon_at(settings: ReplaySettings, step: int) -> ReplaySettings:
    """How far returns reach from this moment on. n and gamma are annealed as by Schwarzer et al. (2023).

    Many rewards under a short horizon are quick to learn from. Few rewards under a long one end up better.
    """
    steps_learned = max(0, settings.steps_learned(step))
    now: dict[str, Any] = {"life_loss_discount": remainder(settings.life_loss_discount, steps_learned)}
    if steps_learned < settings.anneal_steps:
        done = steps_learned / settings.anneal_steps
        now["n_step"] = round(settings.first_n_step ** (1 - done) * settings.n_step**done)
        now["gamma"] = 1 - (1 - settings.first_gamma) ** (1 - done) * (1 - settings.gamma) ** done
    if (scale := value_at(settings.discount_scale, steps_learned)) < 1:
        now["gamma"] = 1 - scale * (1 - now.get("gamma", settings.gamma))
    return settings.model_copy(update=now)


class Spans(NamedTuple):
    """Consecutive steps without their observations, which cost far more to fetch. Shapes are (T, batch)."""

    rows: np.ndarray
    counted: np.ndarray  # false once the episode has ended
    rewards: np.ndarray
    kept: np.ndarray  # the share of later rewards that each step leaves, apart from gamma


def spans(store: StepStore, settings: ReplaySettings, starts: np.ndarray, length: int) -> Spans:
    """Each start must have its next `length` - 1 ticks stored."""
    ahead = np.arange(length)[:, None]
    rows = starts + ahead * store.envs
    after_a_life = value_at(settings.life_loss_discount, 0) if settings.life_loss_terminal else 1.0
    kept = np.where(store.column("life_lost", rows), after_a_life, 1.0) * ~store.column("terminated", rows)
    ages = store.column("ages", rows)
    counted = ages == ages[0] + ahead  # still the same episode
    counted[1:] &= ~np.logical_or.accumulate(kept == 0)[:-1]
    if store.shaped:
        rewards = store.column("shaped", rows)
    else:
        rewards = clipped(settings, store.column("rewards", rows), store.typical_reward)
    return Spans(rows, counted, rewards * counted, np.where(counted, kept, 1.0))


def assemble(store: StepStore, settings: ReplaySettings, rows: np.ndarray, weights: np.ndarray) -> Batch:
    """The n-step transitions that start at `rows`."""
    lengths, returns, discounts = n_step_returns(store, settings, rows)
    first, last = _observations(store, rows, lengths[None])
    return Batch(first, store.column("actions", rows), returns, discounts, last, weights, rows)


def n_step_returns(store: StepStore, settings: ReplaySettings, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each transition: how many steps it takes, its return, and the discount of what follows."""
    span = spans(store, settings, rows, settings.n_step)
    lengths = span.counted.sum(axis=0)
    kept = np.vstack([np.ones(len(rows)), span.kept]).cumprod(axis=0)  # before each step, and after the last
    returns = (settings.gamma ** np.arange(settings.n_step)[:, None] * kept[:-1] * span.rewards).sum(axis=0)
    discounts = settings.gamma**lengths * kept[-1]
    return lengths, returns.astype(np.float32), discounts.astype(np.float32)


def window(store: StepStore, settings: ReplaySettings, rows: np.ndarray, length: int) -> Window:
    span = spans(store, settings, rows, length)
    return Window(
        observations=_observations(store, rows, span.counted.cumsum(axis=0)),
        actions=store.column("actions", span.rows.T),
        rewards=span.rewards.T.astype(np.float32),
        discounts=(settings.gamma * span.kept.T).astype(np.float32),
        valid=span.counted.T.astype(np.float32),
    )


def _observations(store: StepStore, rows: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, ...]:
    """Those before `rows`, and after each row of so many `steps`. One request, since stacks share frames."""
    wanted = np.concatenate([rows, *(rows + (steps - 1) * store.envs)])
    seen = store.observations(wanted, after=np.arange(len(wanted)) >= len(rows))
    return tuple(seen.reshape(-1, len(rows), *seen.shape[1:]))
