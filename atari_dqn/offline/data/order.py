"""Puts logged steps in the order in which they happened, and finds where their trajectories end."""

from pathlib import Path

import numpy as np

from atari_dqn.offline.data.arrays import Arrays
from atari_dqn.plumbing.errors import InputError

GAP = 1.5  # times the usual stride of the step counter, which may count frames or seconds


def in_order(path: Path, arrays: Arrays) -> Arrays:
    if "steps" not in arrays:
        if "episodes" in arrays:
            _require_order(path, arrays)
        return arrays
    steps = arrays["steps"].astype(float)
    episodes = arrays.get("episodes", np.zeros(len(steps)))
    strides = np.diff(steps)[episodes[1:] == episodes[:-1]]
    order = np.lexsort((steps, episodes))
    if ((np.diff(steps[order]) == 0) & (np.diff(episodes[order]) == 0)).any():
        if "episodes" in arrays:
            raise InputError(f"{path}: an episode has two rows with the same step. Number or remove one.")
        # The counter starts again with each episode, so only the file as a whole can be turned round.
        order = np.arange(len(steps))[:: -1 if (strides < 0).sum() > (strides > 0).sum() else 1]
    elif (strides > 0).all() and _together(episodes):
        return arrays
    return {name: array[order] for name, array in arrays.items()}


def _together(episodes: np.ndarray) -> bool:
    return (episodes[1:] != episodes[:-1]).sum() < len(np.unique(episodes))


def _require_order(path: Path, arrays: Arrays) -> None:
    episodes, ends = arrays["episodes"], _marked_ends(arrays)
    remedy = "Sort the steps by episode and time, or number them in a column `step`."
    if not _together(episodes):
        raise InputError(f"{path}: the steps of an episode are not together. {remedy}")
    changes = episodes[1:] != episodes[:-1]
    if ends[np.append(True, changes)].sum() > ends[np.append(changes, True)].sum():
        raise InputError(f"{path}: episodes end on their first row, as if the newest came first. {remedy}")


def _marked_ends(arrays: Arrays) -> np.ndarray:
    marks = [arrays[name] for name in ("terminals", "timeouts", "dones") if name in arrays]
    return np.any(marks + ([_before_starts(arrays)] if "starts" in arrays else []), axis=0)


def _before_starts(arrays: Arrays) -> np.ndarray:
    """Nothing says whether the last episode ended."""
    return np.append(arrays["starts"][1:] != 0, False)


def endings(path: Path, arrays: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which steps are terminal, which end a trajectory in any way, and which come after missing ones."""
    if not arrays.keys() & {"timeouts", "dones", "starts", "episodes", "steps", "next_observations"}:
        raise InputError(
            f"{path} does not show where episodes were cut off, so they would be joined. Add `timeouts` "
            "(all false if none was), `episode` or `next_observations`."
        )
    ends = _marked_ends(arrays)
    after_gap = np.zeros(len(ends), bool)
    if "episodes" in arrays:
        ends[:-1] |= arrays["episodes"][1:] != arrays["episodes"][:-1]
    if "steps" in arrays:
        strides = np.diff(arrays["steps"].astype(float))
        ends[:-1] |= strides <= 0
        if len(within := strides[~ends[:-1]]):
            after_gap[1:] = ~ends[:-1] & (strides > GAP * np.percentile(within, 50, method="lower"))
        ends[:-1] |= after_gap[1:]
    terminals = arrays.get("terminals")
    if terminals is None:
        dones = arrays["dones"] if "dones" in arrays else _before_starts(arrays)
        terminals = dones * (arrays.get("timeouts", 0) == 0)
    return terminals, ends, after_gap
