"""Which measure of a run tells recipes apart best. It reads the replays, so it needs the sweep's own folder.

    measures.py FOLDER      after `sweep planted.toml`

For each measure it prints the first factor's effect, divided by the margin of its 95% interval.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import atari_dqn
from atari_dqn import offline
from atari_dqn.experiments.results import Run, read_runs
from atari_dqn.experiments.verdicts import verdicts
from atari_dqn.plumbing.state import read_json


def gains(run: Run, folder: Path) -> dict[str, float]:
    scores = np.array(read_json(folder / "final.json")["scores"]) - run.random
    training = atari_dqn.read_logs(folder).episodes.score - run.random
    data = offline.load_data(folder)
    rewards = data.store.column("rewards", np.sort(data.rows))
    found = {
        f"final episodes {start + 1} to {start + 10}": scores[start : start + 10].mean()
        for start in (0, 10, 20)
    }
    found |= {
        "all final episodes": scores.mean(),
        "last quarter of the training episodes": training.tail(len(training) // 4).mean(),
    }
    # The first steps are nearly random play.
    rate = rewards[-len(rewards) // 4 :].mean() - rewards[:10_000].mean()
    return found | {"reward per step in the last quarter": rate}


def clarity(runs: list[Run], values: list[float]) -> float:
    first, *_ = verdicts(
        [replace(run, final_score=value, random=0) for run, value in zip(runs, values, strict=True)]
    )
    return abs(np.log(first.factor)) / np.log(first.interval[1] / first.factor)


if __name__ == "__main__":
    runs = read_runs(sys.argv[1])
    measures = [gains(run, Path(sys.argv[1], run.name)) for run in runs]
    for name in measures[0]:
        print(f"{name}: {clarity(runs, [each[name] for each in measures]):.2f}")
