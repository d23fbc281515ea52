"""Logged steps as a CSV table: one row per step, under named columns."""

import logging
import re
from pathlib import Path

import numpy as np

from atari_dqn.offline.data.arrays import Arrays, usual_names
from atari_dqn.plumbing.errors import InputError

log = logging.getLogger("atari_dqn")

MOST_BYTES = 200 * 10**6
FEATURE = re.compile(r"obs|state")
NOT_FEATURES = ("", "index", "unnamed:_0", "step", "t", "timestep")
FLAGS = ("terminals", "timeouts", "dones", "starts")


def read_table(path: Path) -> Arrays:
    from atari_dqn.plumbing.tables import Table  # pandas is slow to load

    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES // 10**6} MB. Save it as an .npz file.")
    table = Table(path, path.read_bytes(), _lacks, "Correct it.")
    names = {usual: name for usual, name in usual_names(table.header).items() if "observations" not in usual}
    features = _features(
        path, [name for name in table.header if name not in (*names.values(), *NOT_FEATURES)]
    )
    following = [f"next_{name}" for name in features]
    if 0 < len(lacking := [name for name in following if name not in table.header]) < len(following):
        raise InputError(f"{path} lacks the column {lacking[0]}. Give every next_ column, or none.")

    episodes = names.pop("episodes", None)
    arrays = {usual: table.numbers(name, 0 if usual in FLAGS else None) for usual, name in names.items()}
    arrays["observations"] = np.column_stack([table.numbers(name) for name in features])
    if not lacking:
        arrays["next_observations"] = np.column_stack([table.numbers(name) for name in following])
    if episodes:
        labels = table.texts(episodes)
        table.refuse(labels == "", "the episode is empty")
        arrays["episodes"] = _ranks(labels.tolist())
    return arrays


def _lacks(header: list[str]) -> list[str]:
    return [name for name in ("action", "reward") if f"{name}s" not in usual_names(header)]


def _features(path: Path, columns: list[str]) -> list[str]:
    """Numbered columns are taken by their numbers. For any others, the file's order is all there is."""
    features = [name for name in columns if not name.startswith("next_")]
    if named := [name for name in features if FEATURE.match(name)]:
        features = named
    elif features:
        log.warning("The observation is taken from the columns %s.", ", ".join(features))
    else:
        raise InputError(f"{path} has no column for the observation. Name them obs_0, obs_1 and so on.")
    numbered = len({re.sub(r"\d+", "0", name) for name in features}) == 1
    return sorted(features, key=_naturally) if numbered else features


def _ranks(labels: list[str]) -> np.ndarray:
    ranks = {label: rank for rank, label in enumerate(sorted(set(labels), key=_naturally))}
    return np.array([ranks[label] for label in labels])


def _naturally(name: str) -> list[str | int]:
    """Puts obs_2 before obs_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,30})", name))]
