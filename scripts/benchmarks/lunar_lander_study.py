"""Offline DQN against advantage learning on LunarLander. Run it again to continue.

    lunar_lander_study.py FOLDER

Trains one online DQN at epsilon 0.1. Each of three seeds draws 200 trajectories from that training and
runs `offline compare` on them, in a process of its own. Prints a Markdown table.
"""

import csv
import multiprocessing
import statistics
import sys
from pathlib import Path

import atari_dqn
from atari_dqn import offline

ENV, SEEDS = "LunarLander-v3", (0, 1, 2)
ONLINE = {"steps": "120k", "replay_size": "120k", "epsilon": 0.1, "eval_every": 0, "final_episodes": 0}


def study(folder: Path, seed: int) -> None:
    data = offline.load_data(folder / "online").subset(200, seed=seed)
    offline.compare(data, folder / f"seed-{seed}", env=ENV, seed=seed, folds=2, steps="50k", keep_every="20k")


def main(folder: Path) -> None:
    if atari_dqn.train(atari_dqn.Config(env=ENV, **ONLINE), folder / "online").status != "finished":
        return
    logged = offline.load_data(folder / "online")
    print(f"{len(logged)} trajectories logged, with a mean return of {logged.returns().mean():.0f}.")
    with multiprocessing.get_context("spawn").Pool(len(SEEDS)) as pool:
        pool.starmap(study, [(folder, seed) for seed in SEEDS])

    tables = [
        csv.DictReader((folder / f"seed-{seed}/compare.csv").read_text().splitlines()) for seed in SEEDS
    ]
    print("| updates | method | real return, by seed | mean | fitted Q value |\n|---|---|---|---|---|")
    for rows in zip(*tables, strict=True):
        returns, values = ([float(row[column]) for row in rows] for column in ("return_mean", "value"))
        cells = [f"{int(rows[0]['step']):,}", rows[0]["method"], ", ".join(f"{each:.0f}" for each in returns)]
        print(
            "|",
            " | ".join([*cells, f"{statistics.fmean(returns):.0f}", f"{statistics.fmean(values):.1f}"]),
            "|",
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
