"""Offline DQN's loop: sample and learn. A step is one update."""

import math

import numpy as np

from atari_dqn.agents.agent import Agent
from atari_dqn.config.config import Config
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.plumbing.state import State
from atari_dqn.replay.rewards import TypicalReward
from atari_dqn.replay.samplers import UniformSampler
from atari_dqn.training.loop import Loop
from atari_dqn.transitions import Batch

VECTOR_STEPS_PER_TICK = 50


class OfflineLoop(Loop):
    def __init__(self, config: Config, agent: Agent, dataset: Dataset) -> None:
        self._dataset, self._gamma, self._sampler = dataset, config.gamma, UniformSampler(config)
        rewards = dataset.store.column("rewards", dataset.rows)
        self._unit = TypicalReward().including(rewards).mean if config.scale_rewards else 1.0
        steps_per_tick = 1 if dataset.spaces.frames else math.gcd(VECTOR_STEPS_PER_TICK, config.target_every)
        super().__init__(config, agent, steps_per_tick, warmup=0)

    def tick(self) -> None:
        learning = self._start_learning(self._staged or self._draw(self._sample, self.step))
        self._staged = self._draw(self._sample, self.step + self.steps_per_tick)
        self.update = learning.result() if learning else None
        self._end_tick()

    def _sample(self, size: int, step: int) -> Batch:
        positions, weights = self._sampler.draw(range(len(self._dataset.rows)), size, step)
        return self._gather(self._dataset.rows[positions], weights)

    def _gather(self, rows: np.ndarray, weights: np.ndarray) -> Batch:
        batch = self._dataset.batch(rows, self._gamma)
        return batch._replace(returns=batch.returns / self._unit)

    def save(self) -> State:
        return super().save() | self._sampler.save()

    def restore(self, state: State, replay_state: State | None, current: bool = True) -> bool:
        self.step = state["step"]
        self._sampler.restore(state)
        self._restore_batch(state, self._gather)
        return True
