"""Trains one run up a ladder of lengths, and adds a JSON line for each to FOLDER/ladder.jsonl. Linux only.

    ladder.py GAME PRESET FOLDER [--seed N] [--units 8]

A unit is the CPU time of a whole run of `fast-v3`. Each length is a launch of its own, so the run is stopped
and resumed between them, and the same command goes on after any stop. ladder_report.py makes the table and
the picture.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from footprint import folder_mb

from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import final_score, run_info

STEPS = {  # by units; each line has the CPU time that was really taken
    "fast-v3": {0.5: "300k", 1: "600k"},
    "long-v3": {1: "400k", 2: "800k", 4: "1600k", 8: "3200k"},
    "atari": {0.5: "280k", 1: "500k", 2: "930k", 4: "1800k", 8: "3250k", 16: "5800k", 32: "9800k"},
}
# Evaluations do not change a run. One episode is enough to get the diagnostics.
SETTINGS = "--threads 1 --final-episodes 30 --eval-every 200k --eval-episodes 1"


def climb(game: str, preset: str, run: Path, units: float, seed: int) -> dict[str, Any]:
    start = ["train", game, "--preset", preset, "--run", run, "--seed", str(seed), *SETTINGS.split()]
    words = ["resume", run] if run.exists() else start
    words += ["--steps", STEPS[preset][units]]
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-m", "atari_dqn", *words]).pid, 0)
    info = run_info(run)
    if status or info["final_score"] is None:
        sys.exit(f"{run} has stopped early. The same command goes on with it.")
    final, stalls = final_score(RunFolder(run)), Checkpoints(run).newest().state()["loop"]["stalls"]
    return (
        {"game": game, "preset": preset, "units": units, "step": info["step"], "exact": info["exact"]}
        | {"mean": final["mean"], "interval": final["interval"], "capped": info["final_capped"]}
        | {
            "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
            "peak_mb": round(usage.ru_maxrss * 1.024e-3),
        }
        | {"folder_mb": folder_mb(run), "stalled_steps": stalls["stalled_steps"], "scores": final["scores"]}
    )


def read_rungs(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("preset", choices=STEPS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=300)
    parser.add_argument("--units", type=float, default=8)
    game, preset, folder, seed, most = vars(parser.parse_args()).values()
    folder.mkdir(parents=True, exist_ok=True)
    (log := folder / "ladder.jsonl").touch()
    done = {rung["units"] for rung in read_rungs(log) if (rung["game"], rung["preset"]) == (game, preset)}
    for units in STEPS[preset]:
        if units not in done and units <= most:
            rung = climb(game, preset, folder / f"{game}-{preset}", units, seed)
            with log.open("a") as file:
                print(json.dumps(rung), file=file)


if __name__ == "__main__":
    main()
