"""Steps per second on Pong, in paired rounds. Prints a JSON line per run, then the median ratios.

    throughput.py [--sb3 PYTHON] [--rounds 3] VARIANT[@TREE]...

Ratios are to the first variant, or to Stable-Baselines3 (see sb3.py). Times per part are milliseconds
per step; ours overlap, so they add up to more than the whole. With @TREE, a variant runs on the checkout of
another version in that folder. Run it on an idle machine.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import atari_dqn

WARMUP, STEPS = 416, 1_600
CLASSIC = {"preset": "classic", "epsilon": 0.05, "replay_size": "100k"}
VARIANTS: dict[str, dict[str, Any]] = {
    "classic": CLASSIC,
    "classic-single": CLASSIC | {"double": False},
    "classic-bfloat16": CLASSIC | {"bfloat16": True},
    "long": {"preset": "long"},
    "fast": {"preset": "fast"},
    "fast-wide": {"preset": "fast", "envs": 32, "batch_size": 256, "update_every": 32},
    "uniform": {"preset": "fast", "replay_size": "1M", "prioritized": False},
    "prioritized": {"preset": "fast", "replay_size": "1M", "prioritized": True},
}


def measure(variant: str) -> dict[str, float]:
    from atari_dqn.agents.agent import Agent

    seconds: Counter[str] = Counter()

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            seconds[part] += time.perf_counter() - start  # type: ignore[assignment]
            return result

        return call

    for part, owner, method in [
        ("emulator", atari_dqn.Environments, "step"),
        ("acting", Agent, "_act_by" if hasattr(Agent, "_act_by") else "act"),
        ("sampling", atari_dqn.ReplayBuffer, "sample"),
        ("storing", atari_dqn.ReplayBuffer, "add"),
    ]:
        setattr(owner, method, timed(part, getattr(owner, method)))
    stage = timed("sampling", Agent.stage)
    Agent.stage = lambda *arguments: timed("update", stage(*arguments))  # type: ignore[method-assign]

    marks = {}

    def mark(progress: Any) -> None:
        marks[progress.step] = time.perf_counter()
        if progress.step == 2 * WARMUP:  # tracing is over
            seconds.clear()

    steps = STEPS if variant.startswith(("classic", "long")) else 4 * STEPS
    last = 2 * WARMUP + steps
    settings = VARIANTS[variant] | {"warmup_steps": WARMUP, "steps": last, "final_episodes": 0}
    with tempfile.TemporaryDirectory() as folder:
        atari_dqn.train(atari_dqn.Config(env="pong", **settings), folder, callbacks=[mark], quiet=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    speed = steps / (marks[last] - marks[2 * WARMUP])
    return {"steps_per_second": speed, "peak_mb": peak} | {
        f"{p}_ms": 1000 * s / steps for p, s in seconds.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="+", help=", ".join(VARIANTS))
    parser.add_argument("--sb3", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        print(json.dumps(measure(arguments.variants[0])))
        return
    commands = {
        name: [sys.executable, __file__, "--here", name.partition("@")[0]] for name in arguments.variants
    }
    if arguments.sb3:
        theirs = [
            arguments.sb3,
            str(Path(__file__).with_name("sb3.py")),
            "throughput",
            f"[{WARMUP}, {STEPS // 2}]",
        ]
        commands = {"sb3": theirs} | commands
    speeds: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(arguments.rounds):
        for name, command in commands.items():
            tree = {"PYTHONPATH": name.partition("@")[2]} if "@" in name else {}
            figures = json.loads(subprocess.check_output(command, env=os.environ | tree))
            speeds[name].append(figures["steps_per_second"])
            print(
                json.dumps({"round": number, "run": name} | {k: round(v, 2) for k, v in figures.items()}),
                flush=True,
            )
    first, *others = speeds
    for name in others:
        ratio = statistics.median(ours / base for ours, base in zip(speeds[name], speeds[first], strict=True))
        print(json.dumps({"run": name, "against": first, "median_ratio": round(ratio, 2)}))


if __name__ == "__main__":
    main()
