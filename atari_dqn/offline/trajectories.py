"""Checks trajectories from outside, and stores them. Trajectories and steps count from 0."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.errors import InputError
from atari_dqn.offline.dataset import Dataset
from atari_dqn.replay.store import StepStore
from atari_dqn.spaces import STACK_SHAPE, Spaces
from atari_dqn.transitions import Steps

MOST_ACTIONS = 1_000
LARGEST = np.finfo(np.float32).max


class Trajectory(NamedTuple):
    """T steps, so T + 1 observations. One that did not terminate was truncated."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool


def refuse_first(faults: np.ndarray, number: int, problem: str) -> None:
    if faults.any():
        raise InputError(f"Trajectory {number}, step {int(faults.argmax())}: {problem}.")


def rows_where(condition: np.ndarray) -> np.ndarray:
    return np.asarray(condition.any(axis=tuple(range(1, condition.ndim))))


def spaces_for(observation_shape: tuple[int, ...], actions: int) -> Spaces:
    if not 1 <= actions <= MOST_ACTIONS:
        raise InputError(f"--actions must be from 1 to {MOST_ACTIONS:,}, not {actions}.")
    if observation_shape != STACK_SHAPE and (len(observation_shape) > 1 or 0 in observation_shape):
        raise InputError(f"Observations must be vectors or {STACK_SHAPE} frames, not {observation_shape}.")
    return Spaces(observation_shape or (1,), action_names=tuple(map(str, range(actions))))


def check(trajectory: Trajectory, number: int, spaces: Spaces) -> None:
    observations, actions, rewards, _ = trajectory
    if not len(actions):
        raise InputError(f"Trajectory {number} is empty. Leave it out.")
    if not len(observations) - 1 == len(actions) == len(rewards):
        raise InputError(f"Trajectory {number} is ragged: T steps need T rewards and T + 1 observations.")
    if spaces.frames and not np.array_equal(observations, observations.astype(np.uint8)):
        raise InputError(f"Trajectory {number}: frames must be whole numbers from 0 to 255.")
    if spaces.frames:  # only the newest frame of each stack is stored
        unshifted = rows_where(observations[1:, ..., :-1] != observations[:-1, ..., 1:])
        refuse_first(unshifted, number, "the next stack must be this one with one new frame at its end")
    else:
        broken = rows_where(~(np.abs(observations) <= LARGEST))
        refuse_first(np.append(broken[:-2], broken[-2:].any()), number, "an observation is not finite")
    refuse_first(~(np.abs(rewards) <= LARGEST), number, "the reward is not finite")
    outside = ~np.isin(actions, np.arange(spaces.outputs))
    refuse_first(outside, number, f"the action must be a whole number from 0 to {spaces.outputs - 1}")


def store_all(trajectories: Iterable[Trajectory], steps: int, spaces: Spaces, env: dict[str, Any]) -> Dataset:
    """Takes one trajectory at a time, so that only one is ever unpacked."""
    if not steps:
        raise InputError("The data is empty.")
    store, stored = StepStore(spaces, steps, envs=1), []
    for number, trajectory in enumerate(trajectories):
        check(trajectory, number, spaces)
        length = len(trajectory.actions)
        seen = trajectory.observations.astype(spaces.observation_dtype).reshape(-1, *spaces.observation_shape)
        last = np.arange(length) == length - 1
        ends = last & trajectory.terminated, last & (not trajectory.terminated), np.zeros(length, bool)
        columns = Steps(seen[:-1], trajectory.actions, trajectory.rewards, seen[1:], *ends)
        stored.append(np.arange(store.count, store.count + length))
        for step in range(length):
            store.add(Steps(*(column[step : step + 1] for column in columns)))
    return Dataset(store, stored, env)
