"""The recipe that suits a new run's length."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.config.files import newest_preset
from atari_dqn.config.limits import dense_weights
from atari_dqn.config.parts import TORSOS
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.processes.spreading import spare_workers, spreads
from atari_dqn.plumbing.machine import PROCESS_BYTES, usable_cores, usable_memory
from atari_dqn.spaces import Spaces

LONG_FROM = 1_200_000  # steps, from which the larger Atari recipe is ahead (docs/performance.md)
FRAME_BYTES, SMALLEST_REPLAY = 700, 50_000  # a step of the busiest game that was measured; steps
TIMING_SECONDS = 0.2
START_SECONDS = 8  # loading TensorFlow and compiling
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
                    env.start(1)

            env.start(1)
            return cls(
                _seconds(step), _seconds(lambda: matrix @ matrix) / len(matrix) ** 3, spreads(config, factory)
            )

    def steps_in(self, seconds: float, config: Config, spaces: Spaces) -> int:
        """A guess, which only chooses between the two Atari presets."""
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


def recipe_for_length(
    given: dict[str, Any], found: dict[str, Any], family: str, spaces: Spaces, factory: EnvFactory | None
) -> dict[str, Any]:
    """The preset that suits the length, and a replay that fits the memory."""
    budget = given.get("budget")

    def under(family: str) -> Config:
        return Config(**{"preset": newest_preset(family)} | found | given)

    def steps(config: Config) -> int:
        return (
            Speeds.measure(config, factory).steps_in(budget, config, spaces)
            if budget
            else given.get("steps", 0)
        )

    free_choice = family == "fast" and "preset" not in found | given
    long = free_choice and steps(under("long")) >= LONG_FROM
    if not long and not budget:
        return {}
    config = under("long" if long else family)
    step_bytes = FRAME_BYTES * spaces.channels if spaces.frames else 8 * spaces.observation_shape[0] + 50
    room = max(SMALLEST_REPLAY, (usable_memory() - PROCESS_BYTES) // 2 // step_bytes)
    return {"preset": config.preset, "replay_size": min(config.replay_size, room)}
