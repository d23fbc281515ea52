"""Logged steps as named arrays, from an .npz file, an HDF5 file or a CSV table."""

import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from atari_dqn.plumbing.errors import InputError

MOST_BYTES = 4 * 2**30
SPELLINGS = {
    "observations": ("observations", "observation", "obs", "states", "state"),
    "next_observations": ("next_observations", "next_observation", "next_obs", "next_states", "next_state"),
    "actions": ("actions", "action", "acts", "act"),
    "rewards": ("rewards", "reward", "rews", "rew"),
    "terminals": ("terminals", "terminal", "terminations", "terminated"),
    "timeouts": ("timeouts", "timeout", "truncations", "truncated"),
    "dones": ("dones", "done"),
    "starts": ("episode_starts", "episode_start"),
    "episodes": ("episode", "episode_id", "trajectory", "trajectory_id"),
    "steps": ("step", "steps", "timestep", "t"),
}

Arrays = dict[str, np.ndarray]


def usual_names(found: Iterable[str]) -> dict[str, str]:
    """The name in the file for each array that it has. Of two spellings, the one listed first counts."""
    by_lower_case = {name.strip().lower(): name for name in found}
    return {
        usual: by_lower_case[spelling]
        for usual, spellings in SPELLINGS.items()
        for spelling in reversed(spellings)
        if spelling in by_lower_case
    }


def read_npz(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            names = usual_names(archive)
            _refuse_too_large(path, [_claimed_bytes(archive, name) for name in names.values()])
            return {usual: archive[name] for usual, name in names.items()}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} ({error}). Save arrays of numbers with numpy.savez.") from error


def _claimed_bytes(archive: Any, name: str) -> int:
    with archive.zip.open(f"{name}.npy") as member:
        old = np.lib.format.read_magic(member) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(member)
    return math.prod(shape) * dtype.itemsize


def read_hdf5(path: Path) -> Arrays:
    """D4RL's layout: one array per name, at the top of the file."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            arrays = {}
            for usual, name in usual_names(file).items():
                array = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
                if not isinstance(array, h5py.Dataset) or array.external or array.is_virtual:
                    raise InputError(f"{path}: {name} must be an array that is stored in this file.")
                arrays[usual] = array
            _refuse_too_large(path, [array.nbytes for array in arrays.values()])
            return {usual: np.asarray(array) for usual, array in arrays.items()}
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error}). Check that it is a whole HDF5 file.") from error


def _refuse_too_large(path: Path, sizes: list[int]) -> None:
    if sum(sizes) > MOST_BYTES:
        raise InputError(
            f"{path} unpacks to {sum(sizes) / 2**30:,.1f} GiB, and the limit is {MOST_BYTES / 2**30:g}. "
            "Use part of it, or a Minari data set, which is read one episode at a time."
        )
