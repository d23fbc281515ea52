"""Prints the memory and the folder size of a running job as CSV, once a minute, until it ends. Linux only.

python scripts/benchmarks/footprint.py PID FOLDER
"""

import argparse
import time
from contextlib import suppress
from pathlib import Path

from atari_dqn.runs.log_files import read_log

SECONDS = 60


def memory_bytes(pid: int, *, peak: bool = False) -> int:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM" if peak else "VmRSS"].split()[0]) * 1024


def folder_mb(folder: Path) -> int:
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6)


def last_step(folder: Path) -> int:
    return max((row["step"] for row in read_log(folder, "metrics")), default=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pid", type=int)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    print("step,resident_mb,folder_mb")
    while Path(f"/proc/{args.pid}").exists():
        with suppress(FileNotFoundError, KeyError):  # a save removed a file, or the job has just ended
            resident_mb = round(memory_bytes(args.pid) / 1e6)
            print(last_step(args.folder), resident_mb, folder_mb(args.folder), sep=",", flush=True)
        time.sleep(SECONDS)


if __name__ == "__main__":
    main()
