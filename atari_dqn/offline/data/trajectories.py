"""Checks trajectories from outside, and stores them. Trajectories and steps count from 0."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.envs.gym.observations import MAX_FEATURES, ImageReader, Misfit, VectorReader
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.plumbing.errors import InputError
from atari_dqn.replay.store import StepStore
from atari_dqn.spaces import COLOR_STACK_SHAPE, STACK_SHAPE, STACK_SIZE, Spaces
from atari_dqn.transitions import Steps

MOST_ACTIONS = 1_000
STACKS = (STACK_SHAPE, COLOR_STACK_SHAPE)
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


def spaces_for(observation_shape: tuple[int, ...], actions: int, masked: bool = False) -> Spaces:
    """For observations that are stacks of frames as the network takes them, or else get flattened."""
    if not 1 <= actions <= MOST_ACTIONS:
        raise InputError(f"--actions must be from 1 to {MOST_ACTIONS:,}, not {actions}.")
    names = tuple(map(str, range(actions)))
    if observation_shape in STACKS or (masked and len(observation_shape) == 3):
        return Spaces(observation_shape, names, masked=masked)
    if not 0 < (size := math.prod(observation_shape)) <= MAX_FEATURES:
        raise InputError(
            f"Observations must be images or 1 to {MAX_FEATURES:,} numbers, not {observation_shape}."
        )
    return Spaces(
        (size,), names, masked=masked, board=observation_shape if len(observation_shape) in (2, 3) else ()
    )


def as_the_network_sees(observations: Iterable[Any], reader: ImageReader | VectorReader) -> np.ndarray:
    """One episode's observations, converted and stacked as those of a live environment are."""
    try:
        raw = list(observations)
        if len(raw) > 2:  # the observation after a terminal step may be made up
            reader.check_sequence(*raw[:2])
        single = np.stack([reader(observation) for observation in raw])
    except Misfit as misfit:
        raise InputError(f"An observation in the data {misfit}. Correct the data.") from None
    if not isinstance(reader, ImageReader):
        return single
    steps, frames = np.arange(len(single)), single.reshape(*single.shape[:3], -1)
    return np.concatenate(
        [frames[np.maximum(0, steps - lag)] for lag in reversed(range(STACK_SIZE))], axis=-1
    )


def check(trajectory: Trajectory, number: int, spaces: Spaces) -> None:
    observations, actions, rewards, _ = trajectory
    if not len(actions):
        raise InputError(f"Trajectory {number} is empty. Leave it out.")
    if not len(observations) - 1 == len(actions) == len(rewards):
        raise InputError(f"Trajectory {number} is ragged: T steps need T rewards and T + 1 observations.")
    if spaces.frames and not np.array_equal(observations, observations.astype(np.uint8)):
        raise InputError(f"Trajectory {number}: frames must be whole numbers from 0 to 255.")
    if spaces.frames:  # only the newest frame of each stack is stored
        unshifted = rows_where(
            observations[1:, ..., : -spaces.channels] != observations[:-1, ..., spaces.channels :]
        )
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
