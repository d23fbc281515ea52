"""Turns ticks and evaluations into rows of the logs."""

import re
import statistics
import time
from collections import deque
from typing import Any

from atari_dqn.config.values import crossings
from atari_dqn.evaluation.scores import Evaluation
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State
from atari_dqn.runs.clock import Clock
from atari_dqn.runs.log_files import OWN
from atari_dqn.runs.logs import Logs
from atari_dqn.training.diagnosis import diagnose
from atari_dqn.training.loop import Loop

RECENT_EPISODES = 10
SOLVED_EPISODES = 100


class Recorder:
    def __init__(self, loop: Loop, logs: Logs, clock: Clock, log_every: int) -> None:
        self._loop, self._logs, self._clock, self._log_every = loop, logs, clock, log_every
        self.episodes = 0
        self.new_row: dict[str, Any] | None = None  # of metrics.csv, if the last tick wrote one
        self._scores: deque[float] = deque(maxlen=SOLVED_EPISODES)
        self._cpu_offset: float | None = -clock.first_cpu  # None if an earlier launch did not count it
        self._open_row(self.seconds)

    def _open_row(self, seconds: float) -> None:
        self._row: dict[str, Any] = {
            "step": self._loop.step,
            "seconds": seconds,
            "ticks": 0,
            "loss": 0.0,
            "mean_q": 0.0,
        }
        self._row["own"] = {}  # the sum and the count of each of the user's values

    @property
    def seconds(self) -> float:
        return self._clock.seconds

    @property
    def cpu_seconds(self) -> float | None:
        """Of this process and the environments' workers over all launches, less what a kill threw away."""
        if self._cpu_offset is None:
            return None
        return round(self._cpu_offset + time.process_time() + self._loop.workers_cpu_seconds(), 1)

    @property
    def recent_score(self) -> float | None:
        return statistics.fmean(list(self._scores)[-RECENT_EPISODES:]) if self._scores else None

    @property
    def training_score(self) -> float | None:
        return statistics.fmean(self._scores) if len(self._scores) == SOLVED_EPISODES else None

    def after_tick(self) -> None:
        loop = self._loop
        for episode in loop.finished:
            self.episodes += 1
            self._scores.append(episode.score)
            row = episode._asdict() | {"truncated": int(episode.truncated)}
            self._logs.add("episodes", step=loop.step, seconds=self.seconds, **row)
        if loop.update:
            self._row["ticks"] += 1
            self._row["loss"] += loop.update.loss
            self._row["mean_q"] += loop.update.mean_q
            self._add_own(loop.agent.logged())
        self.new_row = None
        if crossings(loop.step - loop.steps_per_tick, loop.step, self._log_every):
            self.new_row = self._metrics()
            self._logs.add("metrics", **self.new_row)
            self._logs.flush()
            self._open_row(self.seconds)

    def moment(self) -> State:
        """The part of an evaluation's row that must be taken when it falls due."""
        loop = self._loop
        diagnosis = diagnose(loop.agent.published, loop.replay, loop.step)
        return {"step": loop.step, "seconds": self.seconds, **diagnosis._asdict()}

    def after_evaluation(self, result: Evaluation, moment: State) -> None:
        self._logs.add(
            "evaluations",
            mean=result.mean,
            std=result.std,
            episodes=len(result.scores),
            distinct=result.distinct,
            capped=sum(result.capped),
            epsilon=result.protocol.epsilon,
            **moment,
        )
        self._logs.flush()

    def _add_own(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            if not re.fullmatch(r"[a-z0-9_]+", str(name)):
                raise InputError(f"Name a logged value with a-z, digits and _ only, unlike {name!r}.")
            total, count = self._row["own"].get(name, (0.0, 0))
            self._row["own"][name] = [total + float(value), count + 1]

    def _metrics(self) -> dict[str, Any]:
        loop, row, seconds = self._loop, self._row, self.seconds
        replay = loop.replay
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
        } | {OWN + name: total / count for name, (total, count) in row["own"].items()}

    def save(self) -> State:
        return {
            "episodes": self.episodes,
            "scores": list(self._scores),
            "seconds": self.seconds,
            "cpu_seconds": self.cpu_seconds,
            "row": dict(self._row),
        }

    def restore(self, state: State) -> None:
        self.episodes, self._row = state["episodes"], dict(state["row"])
        self._scores = deque(state["scores"], SOLVED_EPISODES)
        earlier = state["cpu_seconds"]
        self._cpu_offset = None if earlier is None else earlier - self._clock.first_cpu
        self._row["seconds"] += self.seconds - state["seconds"]  # a restart is no part of the speed
