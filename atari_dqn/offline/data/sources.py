"""Where logged data comes from: a run's replay, a Minari data set, a file of arrays, or Python lists."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from atari_dqn.config.config import applicable
from atari_dqn.envs.gym.observations import ImageReader, is_stack_of_three, reader_for
from atari_dqn.offline.data import minari_format
from atari_dqn.offline.data.arrays import Arrays, read_hdf5, read_npz
from atari_dqn.offline.data.dataset import ENV_SETTINGS, Dataset
from atari_dqn.offline.data.order import endings, in_order
from atari_dqn.offline.data.table import read_table
from atari_dqn.offline.data.trajectories import (
    MOST_ACTIONS,
    STACKS,
    Trajectory,
    as_the_network_sees,
    refuse_first,
    rows_where,
    spaces_for,
    store_all,
)
from atari_dqn.plumbing.errors import InputError
from atari_dqn.replay.store import StepStore
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import RunFolder
from atari_dqn.spaces import STACK_SIZE

log = logging.getLogger("atari_dqn")

Data = Dataset | str | Path | Sequence[Sequence[Any]]
READERS = {".csv": read_table, ".tsv": read_table, ".h5": read_hdf5, ".hdf5": read_hdf5}
MOST_TRAJECTORIES = 1_000_000


def load_data(data: Data, *, actions: int | None = None) -> Dataset:
    """Reads and checks logged data. `actions` is their number, if the data does not show the highest."""
    if isinstance(data, Dataset):
        dataset = data
    elif not isinstance(data, str | Path):
        dataset = _from_lists(data, actions)
    elif (path := Path(data).expanduser()).is_file():
        dataset = _from_arrays(path, READERS.get(path.suffix.lower(), read_npz)(path), actions)
    elif RunFolder(path).exists():
        dataset = _from_run(RunFolder(path))
    elif folder := minari_format.find(path):
        dataset = minari_format.read(folder)
    else:
        raise InputError(f"{path} is no run folder, Minari data set or file. Check the path.")
    if actions not in (None, dataset.spaces.outputs):
        raise InputError(f"This data has {dataset.spaces.outputs} actions, not {actions}.")
    return dataset


def _from_run(folder: RunFolder) -> Dataset:
    identity = folder.identity()
    if not identity.spaces.discrete:
        raise InputError(f"{folder.path} has continuous actions. Offline learning needs discrete ones.")
    checkpoints = Checkpoints(folder.path)
    checkpoint = checkpoints.with_replay(checkpoints.newest())
    state = checkpoint.replay_state() if checkpoint else None
    if not state or not state["count"]:
        raise InputError(f"{folder.path} has no saved replay. Make data from it with `offline collect`.")
    capacity, envs, _ = state["layout"]
    store = StepStore(identity.spaces, capacity, envs)
    store.restore(state)
    store.keep_shaped(False)
    trajectories = []
    for first in range(store.oldest, min(store.oldest + envs, store.count)):
        rows = np.arange(first, store.count, envs)
        trajectories += np.split(rows, 1 + np.flatnonzero(store.column("ages", rows[1:]) == 0))
    settings = applicable(folder.config(), identity.traits)
    known = ENV_SETTINGS if not identity.has_own_env else ()
    return Dataset(store, trajectories, {name: settings[name] for name in settings if name in known})


def _from_arrays(path: Path, arrays: Arrays, actions: int | None) -> Dataset:
    lacking = [name for name in ("observations", "actions", "rewards") if name not in arrays]
    if lacking or not arrays.keys() & {"terminals", "dones", "starts"}:
        raise InputError(
            f"{path} lacks {', '.join(lacking or ['terminals'])}. "
            "It needs observations, actions, rewards, and terminals, dones or episode_starts."
        )
    seen = arrays["observations"]
    steps = len(np.atleast_1d(seen))
    for name, array in arrays.items():
        shapes = [(steps, *seen.shape[1:])] if "observations" in name else [(steps,), (steps, 1)]
        if array.dtype.kind not in "biuf" or array.shape not in shapes:
            raise InputError(
                f"{path}: {name} must be numbers of shape {shapes[0]}, not {array.dtype} {array.shape}."
            )
    if not steps:
        raise InputError(f"{path} is empty.")

    arrays = in_order(path, {name: each if "obs" in name else each.ravel() for name, each in arrays.items()})
    terminals, ends, after_gap = endings(path, arrays)
    seen, reached = arrays["observations"], arrays.get("next_observations")
    if reached is not None and "timeouts" not in arrays:
        ends[:-1] |= _unmarked_ends(path, _differ(reached[:-1], seen[1:]) & ~ends[:-1])
    if (count := 1 + int(ends[:-1].sum())) > MOST_TRAJECTORIES:
        raise InputError(
            f"{path} has {count:,} episodes, and the limit is {MOST_TRAJECTORIES:,}. Use part of it."
        )
    columns = seen, arrays["actions"], arrays["rewards"], seen if reached is None else reached, terminals
    firsts = np.flatnonzero(np.append(True, ends[:-1]))
    splits = (np.split(column, firsts[1:]) for column in columns)
    pieces = [list(piece) for piece in zip(*splits, strict=True)]
    if reached is None:
        pieces = list(map(_with_next_observations, pieces))
    kept = [number for number, piece in enumerate(pieces) if len(piece[0])]
    dataset = _from_columns([pieces[number] for number in kept], actions)
    return replace(dataset, after_gaps=dataset.first_rows[after_gap[firsts[kept]]].tolist())


def _with_next_observations(piece: list[np.ndarray]) -> list[np.ndarray]:
    """Nothing is learned from what follows a terminal step. Any other last step must be left out."""
    seen, actions, rewards, _, terminals = piece
    if not terminals[-1]:
        return [seen[:-1], actions[:-1], rewards[:-1], seen[1:], terminals[:-1]]
    last = seen[-1:]
    if seen.shape[1:] in STACKS:  # it must still continue the stack
        newest = seen.shape[-1] // STACK_SIZE
        last = np.concatenate([last[..., newest:], last[..., -newest:]], axis=-1)
    return [seen, actions, rewards, np.concatenate([seen[1:], last]), terminals]


def _unmarked_ends(path: Path, jumps: np.ndarray) -> np.ndarray:
    if jumps.sum() > (len(jumps) + 1) / 2:
        raise InputError(
            f"{path}: most steps do not start where the one before ended. "
            "Store them in order, trajectory by trajectory, or mark the ends in `timeouts`."
        )
    if jumps.any():
        log.warning("%s has no `timeouts`: %d jumps between steps count as truncations.", path, jumps.sum())
    return jumps


def _differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """By row. What is not finite is left for the check that names it."""
    if one.dtype.kind != "f":
        return rows_where(one != other)
    return rows_where(~np.isclose(one, other, atol=1e-6) & np.isfinite(one) & np.isfinite(other))


def _from_lists(trajectories: Sequence[Sequence[Any]], actions: int | None) -> Dataset:
    pieces, shapes = [], None
    for number, trajectory in enumerate(trajectories):
        if not len(trajectory):
            raise InputError(f"Trajectory {number} is empty. Leave it out.")
        steps = []
        for index, step in enumerate(trajectory):
            where = f"Trajectory {number}, step {index}"
            try:
                state, action, reward, next_state, done = map(np.asarray, step)
            except TypeError, ValueError:
                raise InputError(f"{where} must be (state, action, reward, next_state, done).") from None
            shapes = shapes or [state.shape, (), (), state.shape, ()]
            values = state, action.squeeze(), reward.squeeze(), next_state, done.squeeze()
            if [value.shape for value in values] != shapes or any(v.dtype.kind not in "biuf" for v in values):
                raise InputError(f"{where} is ragged or not numeric: its parts must have shapes {shapes}.")
            steps.append(values)
        pieces.append([np.stack(column) for column in zip(*steps, strict=True)])
    return _from_columns(pieces, actions)


def _from_columns(pieces: list[list[np.ndarray]], actions: int | None) -> Dataset:
    """Each piece is one trajectory's observations, actions, rewards, next observations and terminals."""
    if not pieces:
        raise InputError("The data is empty.")
    if actions is None:
        taken = np.concatenate([piece[1] for piece in pieces]).astype(float)
        actions = 1 + int(taken[taken < MOST_ACTIONS].max(initial=0))
    shape, reader = pieces[0][0].shape[1:], _image_reader([piece[0] for piece in pieces])
    spaces = spaces_for(reader.shape if reader else shape, actions)
    trajectories = (_joined(number, *piece) for number, piece in enumerate(pieces))
    known = {"observe": "stack"} if reader and reader.observe == "stack" else {}
    if reader:
        trajectories = (
            each._replace(observations=as_the_network_sees(each.observations, reader))
            for each in trajectories
        )
    return store_all(trajectories, sum(len(piece[0]) for piece in pieces), spaces, known)


def _image_reader(observations: list[np.ndarray]) -> ImageReader | None:
    """For pictures in another form than the network's own stacks."""
    first = observations[0]
    if first.shape[1:] in STACKS or first.ndim < 3 or not first[0].size:
        return None
    fractions = first.dtype != np.uint8 and max(each.max() for each in observations) <= 1
    space = gymnasium.spaces.Box(
        0, 1 if fractions else 255, first.shape[1:], np.uint8 if first.dtype == np.uint8 else np.float32
    )
    reader = reader_for(space, "stack" if any(map(is_stack_of_three, observations)) else "auto")
    return reader if isinstance(reader, ImageReader) else None


def _joined(number: int, *columns: np.ndarray) -> Trajectory:
    seen, actions, rewards, reached, done = columns
    refuse_first(~np.isin(done, (0, 1)), number, "done must be true or false")
    refuse_first(done[:-1] != 0, number, "it is done, yet the trajectory goes on. Split it there")
    refuse_first(
        rows_where(~np.isfinite(seen) | ~np.isfinite(reached)), number, "an observation is not finite"
    )
    jumps = _differ(reached[:-1], seen[1:])
    refuse_first(jumps, number, "the next step starts somewhere else. End the trajectory here")
    return Trajectory(np.concatenate([seen, reached[-1:]]), actions, rewards, bool(done[-1]))
