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


def measures_of(run: Run, folder: Path) -> dict[str, tuple[float, float | None]]:
    """Each with its value under random play."""
    scores = np.array(read_json(folder / "final.json")["scores"])
    episodes = atari_dqn.read_logs(folder).episodes.score
    training = episodes.tail(len(episodes) // 4).mean()
    found = {f"final episodes {n + 1} to {n + 10}": scores[n : n + 10].mean() for n in (0, 10, 20)}
    found |= {"all final episodes": scores.mean(), "the last quarter of the training episodes": training}
    found["the mean of those two"] = (scores.mean() + training) / 2
    data = offline.load_data(folder)
    rewards = data.store.column("rewards", np.sort(data.rows))
    rate = rewards[-len(rewards) // 4 :].mean(), rewards[:10_000].mean()  # the first steps are nearly random
    return {name: (each, run.random) for name, each in found.items()} | {"late reward per step": rate}


def clarity(runs: list[Run], values: list[tuple[float, float | None]]) -> float:
    pairs = zip(runs, values, strict=True)
    first, *_ = verdicts([replace(run, final_score=score, random=random) for run, (score, random) in pairs])
    return abs(np.log(first.factor)) / np.log(first.interval[1] / first.factor)


if __name__ == "__main__":
    runs = read_runs(sys.argv[1])
    measures = [measures_of(run, Path(sys.argv[1], run.name)) for run in runs]
    for name in measures[0]:
        print(f"{name}: {clarity(runs, [each[name] for each in measures]):.2f}")
