"""What a run's replay costs: memory, sampling, saving, stopping and resuming. Linux only.

    replay_costs.py RUN_FOLDER...

Each run goes on for a moment, in a copy and a process of its own. Give runs that differ only in length.
"""

import json
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from footprint import folder_mb, memory_bytes

import atari_dqn
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info

# Prints when each tick ends, which shows the time to the first tick and every pause.
TRAINER = """
import sys, time, atari_dqn
tick = lambda progress: print(time.monotonic(), flush=True)
atari_dqn.resume(sys.argv[1], steps="1e9", checkpoint_seconds=0, callbacks=[tick], quiet=True)
"""


def sampling_ms(run: Path) -> float:
    replay = atari_dqn.ReplayBuffer(RunFolder(run).config(), RunFolder(run).identity().spaces)
    replay.restore(Checkpoints(run).newest().replay_state() or {})
    times = []
    for _ in range(300):
        start = time.perf_counter()
        replay.sample(64)
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times), 2)


def measure(original: Path, run: Path) -> dict[str, float]:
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
        peak_bytes = memory_bytes(trainer.pid, peak=True)
        asked = time.monotonic()
        trainer.terminate()
        trainer.communicate()
    stopped = time.monotonic()
    return {
        "replay_size": run_info(original)["replay_size"],
        "stop_seconds": round(stopped - asked, 2),
        "resume_seconds": round(first_tick - started, 1),
        "save_seconds": round(statistics.median(pauses), 2),
        "longest_save_seconds": round(max(pauses), 2),
        "peak_memory_mb": round(peak_bytes / 1e6),
        "folder_mb": folder_mb(run),
        "sampling_ms": sampling_ms(original),
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(measure(Path(name), Path(scratch, "run"))), flush=True)
