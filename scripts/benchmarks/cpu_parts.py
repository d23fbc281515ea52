"""Where a step's CPU time goes, for throughput.py. Waiting costs nothing here, unlike on a wall clock."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from atari_dqn.agents.compiled import Compiled
from atari_dqn.envs.atari import emulator as atari


class CpuParts:
    """Make it before the run. The emulator's own part is known only where there are no workers."""

    def __init__(self) -> None:
        self._spent: dict[Any, float] = Counter()  # type: ignore[assignment]
        Compiled.__call__ = self._timed("tensorflow", Compiled.__call__)  # type: ignore[method-assign]
        real = atari.ALEInterface
        calls = ("act", "getScreenGrayscale", "reset_game", "restoreState", "cloneState")
        timed = {name: self._timed("emulator", getattr(real, name)) for name in calls}
        atari.ALEInterface = type("Timed", (real,), timed)  # type: ignore[misc, assignment]
        self._before = self._totals()

    def _timed(self, part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.thread_time()
            result = function(*arguments, **options)
            self._spent[part, threading.get_ident()] += time.thread_time() - start
            return result

        return call

    def _totals(self) -> dict[str, float]:
        main = threading.get_ident()
        python = sum(
            time.clock_gettime(time.pthread_getcpuclockid(t.ident or 0)) for t in threading.enumerate()
        )
        children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        workers = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in children) / 1e9
        inside = sum(seconds for (part, _), seconds in self._spent.items() if part == "tensorflow")
        emulator = self._spent["emulator", main]
        return {
            "whole": time.process_time() + workers,
            "tensorflow": time.process_time() - python + inside,
            "emulator": emulator,
            "workers": workers,
            "other": python - inside - emulator,
            "main_outside_tensorflow": time.thread_time() - self._spent["tensorflow", main],
        }

    def since_last(self, steps: int) -> dict[str, float]:
        before, now = self._before, self._totals()
        self._before = now
        return {f"cpu_{part}_us": 1e6 * (now[part] - before[part]) / steps for part in now}
