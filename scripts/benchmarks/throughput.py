"""Steps per second, in interleaved rounds. Prints a JSON line per variant, with medians over rounds.

    throughput.py [--sb3 PYTHON] [--rounds 20] [--game pong] VARIANT[@TREE]...

Each variant trains in a process of its own. They take turns of a second or two, because a shared machine's
speed drifts within a minute. `ratio` is to the first variant, or to Stable-Baselines3 (see sb3.py), within
each round. `cpu_ms` is the CPU time of a step, without any workers. Under `taskset -c 0` there are none.
`atari-N` is the default agent once it has grown N blocks.
With @TREE, a variant runs on the checkout of another version in that folder. Run it on an idle machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from turns import Turns

import atari_dqn

WARMUP = 384  # a whole number of ticks for every variant
SETTLED = 3_072  # steps, by which every variant learns
CLASSIC = {"preset": "classic", "epsilon": 0.05, "replay_size": "100k"}
SLEEPY = {"preset": "fast-v3", "env": "", "update_every": "1e9"}  # it never learns
VARIANTS: dict[str, dict[str, Any]] = {
    "classic": CLASSIC,
    "classic-single": CLASSIC | {"double": False},
    "fast-v3": {"preset": "fast-v3"},
    **{f"atari-{blocks}": {"preset": "atari", "grow_at": [0] * blocks} for blocks in range(7)},
    "long-v3": {"preset": "long-v3"},
    "sleepy-1": SLEEPY | {"workers": 1},
    "sleepy-16": SLEEPY | {"workers": 16},
}


class Sleepy(gymnasium.Env):
    """Takes 2 ms a step without using a core, so that two cores can stand in for many."""

    observation_space = gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return np.zeros((84, 84), np.uint8), {}

    def step(self, action: Any) -> Any:
        time.sleep(0.002)
        frame = np.zeros((84, 84), np.uint8)
        frame[self.np_random.integers(84)] = 255
        return frame, 0.0, False, False, {}


def train_in_turns(variant: str, game: str) -> None:
    turns, steps = Turns(), WARMUP // 2 if variant.startswith(("classic", "long")) else 2 * WARMUP

    def take_turns(progress: Any) -> bool:
        return (
            progress.step >= (SETTLED if steps > WARMUP else 2 * WARMUP)
            and not progress.step % steps
            and not turns.next(steps)
        )

    settings = VARIANTS[variant] | {"warmup_steps": WARMUP, "eval_every": 0, "checkpoint_seconds": 0}
    settings |= {} if "env" in settings else {"env": game, "sticky": 0}
    with tempfile.TemporaryDirectory() as folder:
        config, factory = atari_dqn.Config(**settings), None if settings["env"] else Sleepy
        atari_dqn.train(config, folder, callbacks=[take_turns], env_factory=factory, quiet=True)


def start(command: list[str], tree: str) -> Any:
    variables = os.environ | ({"PYTHONPATH": tree} if tree else {})
    process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables)
    process.stdout.readline()  # its first turn, which holds the start-up
    return process


def turn(process: Any) -> dict[str, float]:
    process.stdin.write(b"go\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="+", help=", ".join(VARIANTS))
    parser.add_argument("--sb3", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--game", default="pong")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        train_in_turns(arguments.variants[0], arguments.game)
        return
    processes = {}
    if arguments.sb3:
        theirs = [arguments.sb3, str(Path(__file__).with_name("sb3.py")), str(WARMUP), "104"]
        processes["sb3"] = start(theirs, "")
    for name in arguments.variants:
        variant, _, tree = name.partition("@")
        name = f"{variant}@{Path(tree).name}" if tree else variant
        options = [f"--game={arguments.game}"]
        processes[name] = start([sys.executable, __file__, "--here", variant, *options], tree)
    rounds = [{name: turn(process) for name, process in processes.items()} for _ in range(arguments.rounds)]
    first = next(iter(processes))
    for name, process in processes.items():
        process.communicate()
        medians = {key: statistics.median(each[name][key] for each in rounds) for key in rounds[0][name]}
        ratios = [each[name]["steps_per_second"] / each[first]["steps_per_second"] for each in rounds]
        medians |= dict(zip(("ratio_q1", "ratio", "ratio_q3"), statistics.quantiles(ratios), strict=True))
        print(json.dumps({"run": name, "against": first} | {k: round(v, 2) for k, v in medians.items()}))


if __name__ == "__main__":
    main()
