"""What a million real steps in replay cost: memory, sampling, saving, stopping and resuming.

    million_steps.py FOLDER [--game GAME] [--fill-only]

Fills a run with random play (the slow part, which can be stopped and continued), keeping copies at
2,000 and 100,000 steps, and measures each of the three in a process of its own. Linux only.
"""

import argparse
import json
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import atari_dqn
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import RunFolder

SIZES = (2_000, 100_000, 1_000_000)
SETTINGS = {"envs": 32, "replay_size": "1M", "warmup_steps": "1M", "eval_every": 0, "final_episodes": 0}
# Prints when each tick ends, which shows the time to the first tick and every pause.
TRAINER = """
import sys, time, atari_dqn
tick = lambda progress: print(time.monotonic(), flush=True)
atari_dqn.resume(sys.argv[1], steps="2M", checkpoint_seconds=0, callbacks=[tick], quiet=True)
"""


def fill(folder: Path, game: str) -> None:
    for size in SIZES:
        if not (folder / str(size)).exists():
            config = atari_dqn.Config(env=game, steps=size, **SETTINGS)
            if atari_dqn.train(config, folder / "filling").status != "finished":
                sys.exit("Stopped. Run the same command to go on.")
            shutil.copytree(folder / "filling", folder / str(size))


def sampling_ms(run: Path) -> float:
    config = atari_dqn.Config(env=RunFolder(run).config().env, preset="fast", **SETTINGS)
    replay = atari_dqn.ReplayBuffer(config, RunFolder(run).identity().spaces)
    replay.restore(Checkpoints(run).newest().replay_state() or {})
    times = []
    for _ in range(300):
        start = time.perf_counter()
        replay.sample(64)
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times), 2)


def measure(original: Path) -> dict[str, float]:
    run = original.with_name("measured")
    shutil.rmtree(run, ignore_errors=True)
    shutil.copytree(original, run)
    started = time.monotonic()
    with subprocess.Popen([sys.executable, "-c", TRAINER, run], stdout=subprocess.PIPE, text=True) as trainer:

        def ticks(count: int) -> list[float]:
            assert trainer.stdout
            return [float(trainer.stdout.readline()) for _ in range(count)]

        first_tick = ticks(20)[0]
        pauses = []
        for _ in range(5):
            times = ticks(10)
            trainer.send_signal(signal.SIGUSR1)
            times += ticks(10)
            gaps = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]
            pauses.append(max(gaps) - statistics.median(gaps))
        status = dict(
            line.split(":") for line in Path(f"/proc/{trainer.pid}/status").read_text().splitlines()
        )
        asked = time.monotonic()
        trainer.terminate()
        trainer.communicate()
    return {
        "stop_seconds": round(time.monotonic() - asked, 2),
        "resume_seconds": round(first_tick - started, 1),
        "save_seconds": round(statistics.median(pauses), 2),
        "longest_save_seconds": round(max(pauses), 2),
        "peak_memory_mb": round(int(status["VmHWM"].split()[0]) * 1024 / 1e6),
        "folder_mb": round(sum(file.stat().st_size for file in run.rglob("*")) / 1e6),
        "sampling_ms": sampling_ms(original),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--game", default="space_invaders")
    parser.add_argument("--fill-only", action="store_true")
    arguments = parser.parse_args()
    fill(arguments.folder, arguments.game)
    for size in () if arguments.fill_only else SIZES:
        print(json.dumps({"steps": size} | measure(arguments.folder / str(size))), flush=True)
