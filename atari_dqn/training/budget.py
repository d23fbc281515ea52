"""A run's length: the recipe that suits it, and the steps that fit into a budget of time."""

from __future__ import annotations

import statistics
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.config.files import newest_preset
from atari_dqn.config.limits import dense_weights
from atari_dqn.config.parts import TORSOS
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.spreading import spare_workers, spreads
from atari_dqn.machine import PROCESS_BYTES, usable_cores, usable_memory
from atari_dqn.spaces import Spaces

if TYPE_CHECKING:
    from atari_dqn.training.loop import Loop

LONG_FROM = 1_200_000  # steps, from which the larger Atari recipe is ahead (docs/performance.md)
FRAME_BYTES, SMALLEST_REPLAY = 700, 50_000  # a step of the busiest game that was measured; steps
TIMING_SECONDS = 0.2
START_SECONDS = 8  # loading TensorFlow and compiling
SETTLING_SECONDS = 3  # of learning, before its speed is believed
# An update is three passes forwards and one backwards, at about half the speed of a large matrix product.
COST_OF_A_SAMPLE = 10
HANDLING = 1.6  # acting, storing and sampling, as a factor on the environment's time


class Speeds(NamedTuple):
    """Seconds on one core of this machine."""

    env_step: float
    multiplication: float
    portable: bool = False  # whether the environment goes to workers without being asked

    @classmethod
    def measure(cls, config: Config, factory: EnvFactory | None) -> Speeds:
        rng, matrix = np.random.default_rng(0), np.ones((64, 64), np.float32)  # too small to be shared out
        with closing(Environment(config, factory)) as env:

            def step() -> None:
                feedback = env.step(env.game.spaces.random_action(rng, env.observation))
                if feedback.terminated or feedback.truncated:
                    env.start(0)

            env.start(0)
            return cls(
                _seconds(step), _seconds(lambda: matrix @ matrix) / len(matrix) ** 3, spreads(config, factory)
            )

    def steps_in(self, seconds: float, config: Config, spaces: Spaces) -> int:
        """A first guess, which `Pace` corrects."""
        torso, cores = TORSOS[config.architecture], usable_cores()
        sample = torso.multiplications * config.width**1.7 + dense_weights(config, spaces)
        learning = COST_OF_A_SAMPLE * sample * self.multiplication * config.batch_size / config.update_every
        workers = config.workers if config.workers != "auto" else self.portable and spare_workers()
        playing = (HANDLING - 1 + 1 / max(1, min(workers, config.envs, cores))) * self.env_step
        step = (
            max(playing, learning / (config.threads or torso.threads(cores)))
            if cores > 1
            else playing + learning
        )
        return max(2 * config.warmup_steps, config.envs, round((seconds - START_SECONDS) / step))


def _seconds(work: Callable[[], object]) -> float:
    started, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < TIMING_SECONDS:
        work()
        calls += 1
    return spent / calls


class Budget(NamedTuple):
    seconds: float
    speeds: Speeds
    steps_owed: int = 0  # what the run had left before the budget was added
    adds_to: int = 0  # the length that it had then


def recipe_for_length(
    given: dict[str, Any], found: dict[str, Any], family: str, spaces: Spaces, budget: Budget | None
) -> dict[str, Any]:
    """The preset that suits the length, a replay that fits the memory, and the steps of a budget."""

    def under(family: str) -> Config:
        return Config(**{"preset": newest_preset(family)} | found | given)

    def steps(config: Config) -> int:
        return budget.speeds.steps_in(budget.seconds, config, spaces) if budget else given.get("steps", 0)

    free_choice = family == "fast" and "preset" not in found | given
    long = free_choice and steps(under("long")) >= LONG_FROM
    if not long and not budget:
        return {}
    config = under("long" if long else family)
    step_bytes = FRAME_BYTES * spaces.channels if spaces.frames else 8 * spaces.observation_shape[0] + 50
    room = max(SMALLEST_REPLAY, (usable_memory() - PROCESS_BYTES) // 2 // step_bytes)
    return {"preset": config.preset, "replay_size": min(config.replay_size, room), "steps": steps(config)}


class Cost(NamedTuple):
    """Of an evaluation."""

    seconds_per_step: float
    steps_per_episode: float


class Pace:
    """Corrects the length as the real speed shows. No step depends on the length, so that is harmless."""

    def __init__(self, budget: Budget, launched: float, config: Config, say: Callable[[str], None]) -> None:
        self._budget, self._deadline, self._config, self._say = budget, launched + budget.seconds, config, say
        self._learning_since: tuple[float, int] | None = None
        self._lengths: deque[int] = deque(maxlen=20)
        self._said = self._spent = False

    def after_tick(self, loop: Loop, evaluation: Cost | None) -> int | None:
        """The steps of the run, if there is news."""
        now = time.monotonic()
        self._lengths.extend(episode.length for episode in loop.finished)
        if self._spent or not loop.update:
            return None
        since, first_step = self._learning_since = self._learning_since or (now, loop.step)
        left = self._deadline - now - min(self._scoring_seconds(loop, evaluation), self._budget.seconds / 2)
        if now - since < min(SETTLING_SECONDS, left):
            return None
        self._spent = left <= 0
        ahead = 0 if self._spent else 1 + int(left * (loop.step - first_step) / (now - since))
        steps = loop.step + ahead + self._budget.steps_owed
        if not self._said:
            self._say(f"At the speed so far, the budget lasts until about step {steps:,}.")
        self._said = True
        return steps

    def _scoring_seconds(self, loop: Loop, evaluation: Cost | None) -> float:
        """For the last policy's contest with the best, and for the final score."""
        config = self._config
        per_step, length = evaluation or (HANDLING * self._budget.speeds.env_step, 0)
        in_training = statistics.fmean(self._lengths) if self._lengths else loop.step / config.envs
        competes = 0 < config.eval_every <= loop.step
        return (config.final_episodes + competes * config.eval_episodes) * max(length, in_training) * per_step
