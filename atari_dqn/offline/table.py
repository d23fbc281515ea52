"""Logged steps as a CSV table: one row per step, in order, under named columns."""

import csv
import logging
import re
from pathlib import Path

import numpy as np

from atari_dqn.errors import InputError
from atari_dqn.offline.arrays import Arrays, usual_names

log = logging.getLogger("atari_dqn")

MOST_BYTES = 200 * 10**6
FEATURE = re.compile(r"obs|state")
COUNTERS = ("step", "t", "timestep")
NOT_FEATURES = ("", "index", "unnamed:_0", *COUNTERS)
WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
FLAGS = ("terminals", "timeouts", "dones")


def read_table(path: Path) -> Arrays:
    header, rows = _rows(path)
    names = {usual: name for usual, name in usual_names(header).items() if "observations" not in usual}
    if lacking := [name for name in ("actions", "rewards") if name not in names]:
        raise InputError(
            f"{path} has no column '{lacking[0][:-1]}'. Its first row must name the columns, with commas "
            f"between them, but it reads: {','.join(header)[:200]}"
        )
    others = [name for name in header if name not in (*names.values(), *NOT_FEATURES)]
    features = [name for name in others if not name.startswith("next_")]
    if named := [name for name in features if FEATURE.match(name)]:
        features = named
    elif features:
        log.warning("The observation is taken from the columns %s.", ", ".join(features))
    else:
        raise InputError(f"{path} has no column for the observation. Name them obs_0, obs_1 and so on.")
    following = [f"next_{name}" for name in features]
    if 0 < len(lacking := [name for name in following if name not in header]) < len(following):
        raise InputError(f"{path} lacks the column {lacking[0]}. Give every next_ column, or none.")

    def numbers(name: str) -> np.ndarray:
        column, flag = header.index(name), name in map(names.get, FLAGS)
        return np.array([_number(cells[column], flag, f"{path}, row {row}: {name}") for row, cells in rows])

    arrays = {usual: numbers(name) for usual, name in names.items() if usual != "episodes"}
    arrays["observations"] = np.column_stack([numbers(name) for name in features])
    if not lacking:
        arrays["next_observations"] = np.column_stack([numbers(name) for name in following])
    if "episodes" in names:
        labels = [cells[header.index(names["episodes"])].strip().removesuffix(".0") for _, cells in rows]
        if "" in labels:
            raise InputError(f"{path}, row {rows[labels.index('')][0]}: the episode is empty. Fill it in.")
        arrays["episodes"] = np.unique(labels, return_inverse=True)[1]
    return arrays


def _rows(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The columns' names, and each row that is not empty with its number."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES // 10**6} MB. Save it as an .npz file.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [(row, cells) for row, cells in enumerate(csv.reader(file), 1) if "".join(cells).strip()]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a CSV file in UTF-8. Save it as one.") from error
    if len(rows) < 2:
        raise InputError(f"{path} is empty.")
    header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in rows[0][1]]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}. Rename one.")
    if len(header) > 2:  # or else the missing columns are the better clue
        for row, cells in rows[1:]:
            if "".join(cells[len(header) :]).strip():
                raise InputError(f"{path}, row {row}: there are more cells than columns. Check its commas.")
            cells += [""] * (len(header) - len(cells))
    return header, rows[1:]


def _number(cell: str, flag: bool, where: str) -> float:
    text = cell.strip().lower()
    try:
        return WORDS[text] if text in WORDS else float(text or ("0" if flag else ""))
    except ValueError:
        raise InputError(f"{where} is '{cell}', which is not a number such as 1234.5. Correct it.") from None
