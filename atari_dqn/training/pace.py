"""Ends the training of a run with a budget early enough for its last scores to fit."""

import statistics
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from atari_dqn.plumbing.state import State
from atari_dqn.runs.clock import Clock
from atari_dqn.runs.folder import Run
from atari_dqn.training.loop import Loop

SETTLING_SECONDS = 3  # of learning, before its speed is believed
RECENT_EPISODES = 20


class Cost(NamedTuple):
    """Of an evaluation."""

    seconds_per_step: float
    steps_per_episode: float


class Pace:
    """It only says when to stop. No step depends on the time, so the run is that of as many `steps`."""

    def __init__(self, run: Run, loop: Loop, clock: Clock, say: Callable[[str], None]) -> None:
        self._config, self._loop, self.clock, self._say = run.config, loop, clock, say
        self._most_for_scoring = (run.identity.added or run.config.budget) / 2
        self.evaluation: Cost | None = None  # the last one
        self._lengths: deque[int] = deque(maxlen=RECENT_EPISODES)
        self._learning_since: tuple[float, int] | None = None
        self._said = False

    def budget_is_spent(self) -> bool:
        """Asked after every tick. However small the budget, a run makes one update."""
        loop, budget = self._loop, self._config.budget
        self._lengths.extend(episode.length for episode in loop.finished)
        if not (budget and loop.agent.updates):
            return False
        now = self.clock.seconds
        since, first_step = self._learning_since = self._learning_since or (now, loop.step)
        if now - since < min(SETTLING_SECONDS, (budget - since) / 4):
            return False
        if loop.step == first_step:
            return now >= budget
        per_step = (now - since) / (loop.step - first_step)
        left = budget - now - min(self._scoring_seconds(per_step), self._most_for_scoring)
        if left > 0 and not self._said:
            self._say(
                f"At this speed, the budget lasts until about step {loop.step + int(left / per_step):,}."
            )
        self._said = True
        return left <= 0

    def _scoring_seconds(self, per_training_step: float) -> float:
        """For the last policy's contest with the best, and for the final score."""
        config, step = self._config, self._loop.step
        per_step, length = self.evaluation or (per_training_step, 0)
        in_training = statistics.fmean(self._lengths) if self._lengths else step / config.envs
        competes = self.evaluation is not None
        return (config.final_episodes + competes * config.eval_episodes) * max(length, in_training) * per_step

    def save(self) -> State:
        return {"evaluation": self.evaluation, "lengths": list(self._lengths)}

    def restore(self, state: State) -> None:
        self.evaluation = state["evaluation"] and Cost(*state["evaluation"])
        self._lengths = deque(state["lengths"], RECENT_EPISODES)
