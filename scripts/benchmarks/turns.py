"""A trainer's side of throughput.py: it reports on a turn, and waits for its next one."""

import json
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any


class Turns:
    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._start, self._cpu = time.perf_counter(), time.process_time()

    def timed(self, part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            self._seconds[part] += time.perf_counter() - start
            return result

        return call

    def next(self, steps: int, **more: float) -> bool:
        """Ends a turn of so many steps. Says whether there is another."""
        figures = more | {
            "steps_per_second": steps / (time.perf_counter() - self._start),
            "cpu_ms": 1000 * (time.process_time() - self._cpu) / steps,
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000,
        }
        figures |= {f"{part}_ms": 1000 * seconds / steps for part, seconds in self._seconds.items()}
        print(json.dumps(figures), flush=True)
        another = bool(sys.stdin.readline())
        self._seconds.clear()
        self._start, self._cpu = time.perf_counter(), time.process_time()
        return another
