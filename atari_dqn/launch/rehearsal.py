"""A few seconds of real training that are thrown away, to show a machine's speed and what limits it."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from atari_dqn.envs.environments import Environments
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.plan import Plan
from atari_dqn.launch.wiring import built_loop
from atari_dqn.plumbing.machine import usable_cores
from atari_dqn.training.online import OnlineLoop

SECONDS, PART_SECONDS = 4, 0.5
START_SECONDS = 8  # loading TensorFlow and compiling
WARMUP = 500  # steps
SETTLED = 20  # updates, by which the hooks that run often have been compiled


class Rehearsal(NamedTuple):
    device: str
    cores: int
    threads: int
    workers: int
    steps_per_second: float
    parts: dict[str, float]  # seconds per step, each with nothing beside it

    @property
    def slowest(self) -> str:
        """Of the parts that run side by side."""
        playing = ["acting", "environments"] + ["sampling"] * (not self.workers or self.cores <= 2)
        lanes = [playing, ["sampling"], ["learning"]] if self.cores > 1 else [[name] for name in self.parts]
        *others, last = max(lanes, key=lambda lane: sum(self.parts[name] for name in lane))
        return f"{', '.join(others)} and {last}" if others else last

    def steps_in(self, seconds: float) -> int:
        return round(max(0, seconds - START_SECONDS) * self.steps_per_second)

    def describe(self) -> list[str]:
        parts = ", ".join(f"{name} {1000 * seconds:.2f}" for name, seconds in self.parts.items())
        return [
            f"Measured on {self.device}.",
            f"Usable cores: {self.cores}. TensorFlow's threads: {self.threads}. Workers: {self.workers}.",
            f"It makes {self.steps_per_second:,.0f} steps a second. The pace is set by {self.slowest}.",
            f"Milliseconds a step, for each part alone: {parts}.",
        ]


def rehearse(plan: Plan, extras: Extras) -> Rehearsal:
    config = plan.config.replace(warmup_steps=min(plan.config.warmup_steps, WARMUP))
    with (
        Environments(config, extras.env_factory) as envs,
        built_loop(replace(plan, config=config), extras, envs) as (loop, machine),
    ):
        assert isinstance(loop, OnlineLoop)
        agent = loop.agent
        while agent.updates < SETTLED:
            loop.tick()
        started, first_step = time.perf_counter(), loop.step
        while (spent := time.perf_counter() - started) < SECONDS:
            loop.tick()
        speed = (loop.step - first_step) / spent
        actions = agent.act(envs.observations, loop.step)

        def sample() -> Callable[[], object]:
            return agent.stage(loop.sample(config.batch_size, loop.step), loop.step, 1)

        parts = {
            "acting": _seconds(lambda: agent.act(envs.observations, loop.step)) / config.envs,
            "environments": _seconds(lambda: envs.step(actions)) / config.envs,
            "sampling": _seconds(sample) / config.update_every,
            "learning": _seconds(sample()) / config.update_every,
        }
        device = f"{machine['device']} ({machine.get('gpu', machine['cpu'])})"
        return Rehearsal(device, usable_cores(), int(machine["threads"]), envs.workers, speed, parts)


def _seconds(work: Callable[[], object]) -> float:
    """The median, since a few calls compile something."""
    times = [time.perf_counter()]
    while len(times) < 4 or times[-1] - times[0] < PART_SECONDS:
        work()
        times.append(time.perf_counter())
    return float(np.median(np.diff(times)))
