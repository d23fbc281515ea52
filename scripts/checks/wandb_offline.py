"""Checks that examples/with_wandb.py logs a resumed run as one. It sends nothing. `pip install wandb`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "PYTHONPATH": str(EXAMPLES)}

with tempfile.TemporaryDirectory() as folder:
    for words in ("train CartPole-v1 --run run --steps 2k", "resume run --steps 4k"):
        command = [sys.executable, "-m", "atari_dqn", *words.split(), "--log-every=1k"]
        subprocess.run(
            [*command, "--part=callback=with_wandb:log"], cwd=folder, env=os.environ | OFFLINE, check=True
        )
    files = sorted(Path(folder).glob("wandb/offline-run-*/run-*.wandb"))
    logged = [
        [step for step in (1008, 2000, 3008, 4000) if b"\x04%d" % step in file.read_bytes()] for file in files
    ]
    print(f"{len(files)} launches wrote {len({file.name for file in files})} run, with the steps {logged}.")
    sys.exit(files[0].name != files[1].name or logged != [[1008, 2000], [3008, 4000]])
