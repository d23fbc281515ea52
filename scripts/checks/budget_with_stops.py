"""Gives Breakout a budget of three minutes, kills it twice and freezes it once, and adds up its time."""

import signal
import subprocess
import sys
import tempfile
import time

BUDGET, KILLS_AFTER, FREEZE_AFTER, FROZEN = 180, (35, 50), 30, 45  # seconds

with tempfile.TemporaryDirectory() as run:
    command = [sys.executable, "-m", "atari_dqn", "train", "breakout", f"--budget={BUDGET}s", f"--run={run}"]
    for seconds in KILLS_AFTER:
        with subprocess.Popen(command) as trainer:
            time.sleep(seconds)
            trainer.kill()
    started = time.monotonic()
    with subprocess.Popen(command) as trainer:
        time.sleep(FREEZE_AFTER)
        trainer.send_signal(signal.SIGSTOP)
        time.sleep(FROZEN)
        trainer.send_signal(signal.SIGCONT)
    worked = sum(KILLS_AFTER) + time.monotonic() - started - FROZEN
    subprocess.run([*command[:3], "info", run], check=True)
print(f"It worked for {worked:.0f} of {BUDGET} seconds.")
sys.exit(trainer.returncode or abs(worked / BUDGET - 1) > 0.1)
