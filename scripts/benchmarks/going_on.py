"""How much of its skill a policy keeps when it trains on with an empty replay. Prints a JSON line per score.

    going_on.py FOLDER [--steps 240k] [--at 9600 30k 60k 120k 180k] [--episodes 20]

A policy's folder is given to --init-from. A run's folder is copied, and resumed with --no-replay. Every
policy plays the same episodes, at epsilon 0.01. `steps` counts from the start, whose policy comes first.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import atari_dqn
from atari_dqn.config.values import parse_count
from atari_dqn.evaluation.arena import Arena
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=parse_count, default=240_000)
    parser.add_argument("--at", type=parse_count, nargs="+", default=[9600, 30_000, 60_000, 120_000, 180_000])
    parser.add_argument("--episodes", type=int, default=20)
    arguments = parser.parse_args()
    folder = RunFolder(arguments.folder)
    config, resumed = folder.config(), folder.can_resume()
    start = run_info(folder.path)["step"] if resumed else 0
    waiting = [0, *(at for at in arguments.at if at < arguments.steps), arguments.steps]

    def score(progress: Any) -> None:
        if progress.step - start >= waiting[0]:
            result = arena.evaluate(progress.policy.act, range(arguments.episodes), 0.01)
            row = {
                "game": config.env,
                "how": "no replay" if resumed else "init from",
                "steps": waiting.pop(0),
            }
            interval = [round(end, 1) for end in result.interval or ()]
            print(json.dumps(row | {"score": round(result.mean, 1), "interval": interval}), flush=True)

    options: dict[str, Any] = {"callbacks": [score], "quiet": True}
    settings = {"steps": start + arguments.steps, "eval_every": 0, "final_episodes": 0}
    with tempfile.TemporaryDirectory() as run, Arena(config) as arena:
        if resumed:
            shutil.copytree(folder.path, run, dirs_exist_ok=True)
            atari_dqn.resume(run, replay=False, **settings, **options)
        else:
            new = atari_dqn.Config(env=config.env, threads=1, **settings)
            atari_dqn.train(new, run, init_from=folder.path, **options)


if __name__ == "__main__":
    main()
