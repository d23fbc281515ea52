"""Times Pong to a score of 18 without sticky actions, and scores it. Prints JSON lines by seed and phase.

    time_to_policy.py FOLDER --sb3 PYTHON [--preset fast] [--seeds 1 2 3]

After each run, Stable-Baselines3 (see sb3.py) is timed on Pong, and its speed is turned into the seconds
that it would need for 45,000 steps. Keep the machine idle until the scoring begins.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import atari_dqn
from atari_dqn.runs.status import run_info

SB3_STEPS = 45_000


def time_training(run: Path, preset: str, seed: int, sb3: str) -> dict[str, float]:
    start = time.monotonic()
    flags = "--sticky=0", "--target-score=18", f"--preset={preset}", f"--seed={seed}", f"--run={run}"
    subprocess.run(
        [sys.executable, "-m", "atari_dqn", "train", "pong", *flags], check=True, stdout=sys.stderr
    )
    seconds = time.monotonic() - start
    command = [sb3, str(Path(__file__).with_name("sb3.py")), "throughput", "[200, 1200]"]
    theirs = subprocess.check_output(command, input=b"go\n").splitlines()[-1]
    budget = SB3_STEPS / json.loads(theirs)["steps_per_second"]
    info = run_info(run)
    figures = {"step": info["step"], "best_evaluation": info["best_score"]}
    return figures | {"seconds": round(seconds), "sb3_seconds": round(budget)}


def score(run: Path, sticky: float) -> dict[str, object]:
    result = atari_dqn.evaluate(run, episodes=30, epsilon=0.01, sticky=sticky)
    return {"sticky": sticky, "mean": round(result.mean, 1), "scores": result.scores}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sb3", metavar="PYTHON", required=True)
    parser.add_argument("--preset", default="fast-v2")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    runs = {seed: arguments.folder / f"pong-{seed}" for seed in arguments.seeds}
    if any(run.exists() for run in runs.values()):
        sys.exit(f"{arguments.folder} holds earlier runs, which cannot be timed. Choose another folder.")
    for seed, run in runs.items():
        figures = time_training(run, arguments.preset, seed, arguments.sb3)
        print(json.dumps({"seed": seed} | figures), flush=True)
    for seed, run in runs.items():
        for sticky in (0, 0.25):
            print(json.dumps({"seed": seed} | score(run, sticky)), flush=True)
