"""A run's logs as pandas tables."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from atari_dqn.evaluation.pretrained import located
from atari_dqn.runs.folder import PolicyFolder
from atari_dqn.runs.log_files import COUNTS, log_content, parse_log


class Logs(NamedTuple):
    episodes: pd.DataFrame
    metrics: pd.DataFrame
    evaluations: pd.DataFrame


def read_logs(run: str | Path) -> Logs:
    """Of a run, also a live one, or of a game's pretrained agent. docs/long-jobs.md explains the columns."""
    (folder := PolicyFolder(located(run))).require_whole()
    tables = (
        pd.DataFrame(parse_log(log_content(folder.path, name), name, folder.path)) for name in Logs._fields
    )
    return Logs(
        *(
            table.astype({name: int for name in COUNTS & {*table} if table[name].notna().all()})
            for table in tables
        )
    )
