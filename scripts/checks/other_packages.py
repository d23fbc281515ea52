"""Trains, resumes and films environments from three other packages, through the command line.

    pip install minigrid minatar highway-env
    other_packages.py FOLDER

Prints a JSON line each, and fails if a resumed run differs from a straight one or a video is blank.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

EXAMPLES = Path(__file__).absolute().parent.parent / "examples"
RUNS = {  # the steps, and the flags
    "other_envs:MiniGrid-Empty-View-v0": (6_400, "--architecture board --epsilon 0:1,3k:0.05"),
    "other_envs:MinAtar/Breakout-v1": (4_800, "--architecture board --epsilon 0:1,3k:0.05"),
    "highway_env:highway-fast-v0": (320, "--envs 2 --warmup-steps 100"),
}


def command(*words: object) -> str:
    words = (sys.executable, "-m", "atari_dqn", *words)
    return subprocess.check_output(list(map(str, words)), cwd=EXAMPLES, text=True)


def check(env: str, folder: Path) -> dict[str, Any]:
    steps, flags = RUNS[env]
    straight, resumed, video = folder / "straight", folder / "resumed", folder / "play.gif"
    for run, length in (straight, steps), (resumed, steps // 2):
        command("train", env, "--run", run, "--steps", length, "--final-episodes", 0, *flags.split())
    command("resume", resumed, "--env", env, "--steps", steps)
    weights = {json.loads(command("info", run, "--json"))["weights_sha256"] for run in (straight, resumed)}
    played = json.loads(command("evaluate", resumed, "--env", env, "--video", video, "--json"))
    with Image.open(video) as film:
        visible = bool(np.ptp(np.array(film.convert("L"))) > 50)
    return {"env": env, "exact": len(weights) == 1, "visible": visible, "score": played["mean"]}


if __name__ == "__main__":
    for number, env in enumerate(RUNS):
        result = check(env, Path(sys.argv[1]).absolute() / str(number))
        print(json.dumps(result), flush=True)
        if not (result["exact"] and result["visible"]):
            sys.exit(1)
