"""Offline DQN against advantage learning on LunarLander. Run it again to continue.

    lunar_lander_study.py FOLDER

Trains one online DQN at epsilon 0.1. Each of five seeds draws 180 trajectories from that training and runs
`offline compare` on them. Prints a Markdown table of real returns, so fitted Q evaluation is cut short.
"""

import csv
import multiprocessing
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import atari_dqn
from atari_dqn import offline
from atari_dqn.plumbing.machine import usable_cores

ENV, SEEDS = "LunarLander-v3", range(5)
ONLINE = {"steps": "120k", "replay_size": "120k", "epsilon": 0.1}
STUDY = {"steps": "50k", "keep_every": "20k", "episodes": 40, "iterations": 10}


def study(folder: Path, seed: int) -> list[dict[str, str]]:
    data, out = offline.load_data(folder / "online").subset(180, seed=seed), folder / f"seed-{seed}"
    offline.compare(data, out, env=ENV, seed=seed, quiet=True, **STUDY)
    return list(csv.DictReader((out / "compare.csv").read_text().splitlines()))


def main(folder: Path) -> None:
    config = atari_dqn.Config(env=ENV, eval_every=0, final_episodes=0, **ONLINE)
    if atari_dqn.train(config, folder / "online", quiet=True).status != "finished":
        return
    logged = offline.load_data(folder / "online")
    print(f"{len(logged)} trajectories logged, with a mean return of {logged.returns().mean():.0f}.\n")
    with multiprocessing.get_context("spawn").Pool(min(len(SEEDS), usable_cores())) as pool:
        tables = pool.starmap(study, [(folder, seed) for seed in SEEDS], chunksize=1)

    print("| updates | method | real return, by seed | mean |\n|---|---|---|---|")
    by_method = defaultdict(list)
    for rows in zip(*tables, strict=True):
        returns = [float(row["return_mean"]) for row in rows]
        by_method[rows[0]["method"]].append(returns)
        print_row(f"{int(rows[0]['step']):,}", rows[0]["method"], returns)
    for method, checkpoints in by_method.items():
        print_row("all", method, [statistics.fmean(seed) for seed in zip(*checkpoints, strict=True)])


def print_row(updates: str, method: str, returns: list[float]) -> None:
    by_seed = ", ".join(f"{each:.0f}" for each in returns)
    print(f"| {updates} | {method} | {by_seed} | {statistics.fmean(returns):.0f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
