"""Solves small control problems with the presets that `train` picks. Prints a JSON line per run.

    control.py [--seeds 1 2 3 4 5] [--no-action-masks] [ENV...]

A run stops when a periodic evaluation passes the pass mark with some margin, and is then scored on 100
fresh episodes. `seconds` is the whole training command, start-up and evaluations included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from typing import Any

import atari_dqn
from atari_dqn.runs.status import run_info

MARK_AND_TARGET = {
    "CartPole-v1": (475, 495),
    "Pendulum-v1": (-200, -180),
    "Acrobot-v1": (-100, -90),
    "LunarLander-v3": (200, 235),
    "Taxi-v4": (7, 7),
}


def solve(env: str, seed: int, masks: bool) -> dict[str, Any]:
    mark, target = MARK_AND_TARGET[env]
    unmasked = [] if masks else ["--no-action-masks"]
    with tempfile.TemporaryDirectory() as run:
        flags = f"--seed={seed}", f"--target-score={target}", "--final-episodes=0", f"--run={run}"
        start = time.monotonic()
        subprocess.check_output([sys.executable, "-m", "atari_dqn", "train", env, *flags, *unmasked])
        seconds = round(time.monotonic() - start, 1)
        score = atari_dqn.evaluate(run, episodes=100).mean
        row = {"env": env, "seed": seed, "step": run_info(run)["step"], "seconds": seconds}
        row |= {"score": round(score, 1), "passed": score >= mark} | ({} if masks else {"masks": False})
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=list(MARK_AND_TARGET))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--no-action-masks", dest="masks", action="store_false")
    arguments = parser.parse_args()
    for env in arguments.envs:
        for seed in arguments.seeds:
            print(json.dumps(solve(env, seed, arguments.masks)), flush=True)
