"""Seconds to the first step, for a new run and for one with 48 open episodes of 5,000 steps each.

    quick_resume.py FOLDER [--rounds 5]

The run in FOLDER is made once. It plays Breakout and never serves, so that no episode ends.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import atari_dqn
from atari_dqn.runs.status import run_info

STEPS = 48 * 5_000
SETTINGS = {"env": "breakout", "replay_size": STEPS, "warmup_steps": STEPS - 1000, "eval_every": 0}


def never_serve(q_values: Any, step: int, rng: Any) -> Any:
    return rng.choice([0, 2, 3], len(q_values))


def train(run: str, steps: int, *callbacks: Any) -> None:
    config = atari_dqn.Config(**SETTINGS, steps=steps, final_episodes=0)
    atari_dqn.train(config, run, exploration=never_serve, callbacks=callbacks, quiet=True)


def seconds_to_a_step(run: str) -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, __file__, run, "--here"], check=True)
    return round(time.monotonic() - started, 1)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--here", action="store_true", help="end at the first step, and save nothing")
    arguments = parser.parse_args()
    if arguments.here:
        train(arguments.folder, 2 * STEPS, lambda progress: os._exit(0))
    if not Path(arguments.folder).exists():
        train(arguments.folder, STEPS)
    assert run_info(arguments.folder)["episodes"] == 0
    new, resumed = [], []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            new.append(seconds_to_a_step(folder))
        resumed.append(seconds_to_a_step(arguments.folder))
    ratio = statistics.median(b / a for a, b in zip(new, resumed, strict=True))
    print(json.dumps({"new": new, "resumed": resumed, "ratio": round(ratio, 2)}))


if __name__ == "__main__":
    main()
