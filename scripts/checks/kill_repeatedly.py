"""Kills a run again and again, and checks that it ends as an uninterrupted one does.

    kill_repeatedly.py [--kills 60] [--seed 0] [SETTING=VALUE ...]

Of six kills, two SIGKILLs aim inside a save, two come at a random moment after new progress, and one comes
at a random moment of the start-up. The sixth is a SIGHUP, as from a closed terminal, on which the run must
save and report that signal. Every launch is a new process, forked after TensorFlow's slow import.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np

import atari_dqn
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.log_files import COLUMNS, read_log

SETTINGS = {"env": "breakout", "envs": 2, "sticky": 0.25, "threads": 1, "hidden": 32, "batch_size": 8}
SETTINGS |= {"replay_size": 400, "warmup_steps": 40, "update_every": 2, "target_every": 50, "log_every": 30}
SETTINGS |= {"eval_every": 300, "eval_episodes": 1, "final_episodes": 1, "max_episode_steps": 70}
AIMS = ("save", "progress", "hang-up", "save", "progress", "start-up")


def train(run: Path, settings: dict[str, Any], steps: int, checkpoint_seconds: float) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, the run would ignore it
    config = atari_dqn.Config(**settings, steps=steps, checkpoint_seconds=checkpoint_seconds)
    result = atari_dqn.train(config, run, quiet=True)
    sys.exit(result.signal or 0)


def launch(*arguments: Any) -> BaseProcess:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["atari_dqn.launch.wiring"])
    process = context.Process(target=train, args=arguments)
    process.start()
    return process


def saved_step(run: Path) -> int:
    return max((int(path.name) for path in run.glob("checkpoints/*") if path.name.isdecimal()), default=0)


def wait_for(condition: Callable[[], bool], process: BaseProcess) -> None:
    while not condition():
        if not process.is_alive():
            sys.exit("The run ended by itself.")
        time.sleep(0.001)


def kill_once(run: Path, settings: dict[str, Any], aim: str, rng: random.Random) -> list[str]:
    """Returns what turned out to be true of the kill."""
    before, saving = saved_step(run), run / "checkpoints" / "next.partial"
    process = launch(run, settings, 10**6, 0.2)
    if aim != "start-up":
        wait_for(lambda: saved_step(run) > before, process)
    if aim == "save":
        wait_for(saving.exists, process)
    time.sleep(rng.uniform(0, {"save": 0.012, "progress": 0.8, "hang-up": 0.8, "start-up": 4}[aim]))
    if aim == "hang-up":
        os.kill(process.pid or 0, signal.SIGHUP)
        process.join()
        if process.exitcode != signal.SIGHUP or saving.exists():
            sys.exit(f"After SIGHUP the run ended with {process.exitcode}, and not with a whole save.")
        return ["kills", "after new progress", "by SIGHUP"]
    process.kill()
    process.join()
    progressed = saved_step(run) > before
    return (
        ["kills"] + ["after new progress"] * progressed + ["inside a save"] * (progressed and saving.exists())
    )


def outcome(run: Path) -> dict[str, Any]:
    """Everything that a run holds, except wall-clock times."""
    checkpoint = Checkpoints(run).newest()
    state, replay = checkpoint.state(), checkpoint.replay_state() or {}
    logs = {
        name: [
            {key: value for key, value in row.items() if "second" not in key} for row in read_log(run, name)
        ]
        for name in COLUMNS
    }
    parts = {name: state[name] for name in ("agent", "loop", "evaluator")}
    final = (run / "final.json").read_text()
    return parts | logs | {"replay": replay | {"sealed": list(replay["sealed"])}, "final": final}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("settings", nargs="*", metavar="SETTING=VALUE")
    arguments = parser.parse_args()
    settings = SETTINGS | dict(word.split("=") for word in arguments.settings)
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        killed, straight = Path(folder, "killed"), Path(folder, "straight")
        counts = Counter(
            fact
            for n in range(arguments.kills)
            for fact in kill_once(killed, settings, AIMS[n % len(AIMS)], rng)
        )
        steps = saved_step(killed) + 400
        for process in [launch(run, settings, steps, 0) for run in (killed, straight)]:
            process.join()
        np.testing.assert_equal(outcome(killed), outcome(straight))
    print(
        f"Equal to an uninterrupted run at step {steps}:",
        ", ".join(f"{n} {fact}" for fact, n in counts.items()),
    )


if __name__ == "__main__":
    main()
