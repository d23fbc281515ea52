"""Solves small control problems with the presets that `train` picks. Prints a JSON line per run.

    control.py [--sb3 PYTHON] [--seeds 1 2 3 4 5] [--no-action-masks] [ENV...]

A run stops when a periodic evaluation passes the pass mark with some margin, and is then scored on 100
fresh episodes. `seconds` is the whole training command, start-up and evaluations included. With --sb3
(see sb3.py), Stable-Baselines3 runs to the same target right after each run; use an idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import atari_dqn
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info

MARK_AND_TARGET = {
    "CartPole-v1": (475, 495),
    "Pendulum-v1": (-200, -180),
    "Acrobot-v1": (-100, -90),
    "LunarLander-v3": (200, 235),
    "Taxi-v4": (7, 7),
}


def timed(*command: Any) -> tuple[float, bytes]:
    start = time.monotonic()
    output = subprocess.check_output(list(map(str, command)))
    return round(time.monotonic() - start, 1), output


def solve(env: str, seed: int, sb3: str | None, masks: bool) -> dict[str, Any]:
    mark, target = MARK_AND_TARGET[env]
    unmasked = [] if masks else ["--no-action-masks"]
    with tempfile.TemporaryDirectory() as run:
        flags = f"--seed={seed}", f"--target-score={target}", "--final-episodes=0", f"--run={run}"
        seconds, _ = timed(sys.executable, "-m", "atari_dqn", "train", env, *flags, *unmasked)
        score = atari_dqn.evaluate(run, episodes=100).mean
        row = {"env": env, "seed": seed, "step": run_info(run)["step"], "seconds": seconds}
        row |= {"score": round(score, 1), "passed": score >= mark} | ({} if masks else {"masks": False})
        if sb3 and env in ("CartPole-v1", "Pendulum-v1"):
            job = json.dumps([env, seed, target, RunFolder(run).config().eval_every])
            seconds, output = timed(sb3, Path(__file__).with_name("sb3.py"), "time_to_score", job)
            row["sb3"] = json.loads(output) | {"seconds": seconds}
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=list(MARK_AND_TARGET))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--sb3", metavar="PYTHON")
    parser.add_argument("--no-action-masks", dest="masks", action="store_false")
    arguments = parser.parse_args()
    for env in arguments.envs:
        for seed in arguments.seeds:
            print(json.dumps(solve(env, seed, arguments.sb3, arguments.masks)), flush=True)
