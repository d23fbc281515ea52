"""Turns ticks into rows of episodes.csv and metrics.csv."""

import statistics
import time
from collections import deque
from typing import Any

from atari_dqn.config.values import crossings
from atari_dqn.runs.logs import Logs
from atari_dqn.state import State
from atari_dqn.training.loop import Loop

RECENT_EPISODES = 10
SOLVED_EPISODES = 100


class Recorder:
    def __init__(self, loop: Loop, logs: Logs, log_every: int) -> None:
        self._loop, self._logs, self._log_every = loop, logs, log_every
        self.episodes = 0
        self._scores: deque[float] = deque(maxlen=SOLVED_EPISODES)
        self._started = time.monotonic()
        self._open_row(0.0)

    def _open_row(self, seconds: float) -> None:
        self._row = {"step": self._loop.step, "seconds": seconds, "ticks": 0, "loss": 0.0, "mean_q": 0.0}

    @property
    def seconds(self) -> float:
        """Wall clock over all launches, less the time that a kill threw away."""
        return round(time.monotonic() - self._started, 3)

    @property
    def recent_score(self) -> float | None:
        return statistics.fmean(list(self._scores)[-RECENT_EPISODES:]) if self._scores else None

    @property
    def training_score(self) -> float | None:
        return statistics.fmean(self._scores) if len(self._scores) == SOLVED_EPISODES else None

    def after_tick(self) -> None:
        loop = self._loop
        for episode in loop.experience.finished:
            self.episodes += 1
            self._scores.append(episode.score)
            row = episode._asdict() | {"truncated": int(episode.truncated)}
            self._logs.add("episodes", step=loop.step, seconds=self.seconds, **row)
        if loop.update:
            self._row["ticks"] += 1
            self._row["loss"] += loop.update.loss
            self._row["mean_q"] += loop.update.mean_q
        if crossings(loop.step - loop.experience.steps_per_tick, loop.step, self._log_every):
            self._logs.add("metrics", **self._metrics())
            self._logs.flush()
            self._open_row(self.seconds)

    def _metrics(self) -> dict[str, Any]:
        loop, row, seconds = self._loop, self._row, self.seconds
        replay = loop.experience.replay
        return {
            "step": loop.step,
            "seconds": seconds,
            "steps_per_second": round((loop.step - row["step"]) / max(seconds - row["seconds"], 1e-3), 1),
            "updates": loop.agent.updates,
            "episodes": self.episodes,
            "exploration": None if replay is None else loop.agent.exploration_level(loop.step),
            "loss": row["loss"] / row["ticks"] if row["ticks"] else None,
            "mean_q": row["mean_q"] / row["ticks"] if row["ticks"] else None,
            "recent_score": self.recent_score,
            "replay_size": None if replay is None else len(replay),
        }

    def save(self) -> State:
        return {
            "episodes": self.episodes,
            "scores": list(self._scores),
            "seconds": self.seconds,
            "row": dict(self._row),
        }

    def restore(self, state: State) -> None:
        self.episodes, self._row = state["episodes"], dict(state["row"])
        self._scores = deque(state["scores"], SOLVED_EPISODES)
        self._started = time.monotonic() - state["seconds"]
