"""Fitted Q evaluation (Le et al., 2019): a policy's value, from data that another policy logged."""

import math

import numpy as np

from atari_dqn.agents.agent import Agent, Trained
from atari_dqn.agents.losses import of_actions
from atari_dqn.agents.networks import build_network
from atari_dqn.agents.policy import Policy
from atari_dqn.config.config import Config
from atari_dqn.offline.dataset import Dataset
from atari_dqn.offline.dqn import offline_preset
from atari_dqn.seeds import Stream, generator
from atari_dqn.transitions import Batch

import tensorflow as tf  # isort: skip  (after `agents`, which loads it quietly)

UPDATES = 20  # per iteration
MOST_STARTS = 2_048


class FittedQ(Agent):
    """Judges one policy after another on the same data, compiling only once."""

    def __init__(self, dataset: Dataset, gamma: float, iterations: int, seed: int) -> None:
        self._dataset, self._gamma, self._iterations, self._seed = dataset, gamma, iterations, seed
        frames = dataset.spaces.frames
        rate = 5e-4 if frames else 3e-3
        config = Config(
            preset=offline_preset(dataset),
            seed=seed,
            warmup_steps=0,
            batch_size=32 if frames else 256,
            learning_rate=[(0, rate), (math.ceil(iterations / 2), rate), (iterations + 1, rate / 30)],
        )
        network = build_network(config, dataset.spaces)
        self._q = Trained(network, config)
        super().__init__(config, dataset.spaces, network, {"q": self._q}, lambda q, *_: q.argmax(axis=1))
        self._untrained = self.save()
        self._first_row = int(dataset.rows.min())
        self._next_actions = tf.Variable(np.zeros(dataset.rows.max() - self._first_row + 1, np.int32))
        # The network learns values of about 1, whatever the size of the rewards.
        rewards = dataset.store.column("rewards", dataset.rows)
        self.scale = max(float(np.abs(dataset.returns(gamma)).mean()), float(np.abs(rewards).mean())) or 1.0

    def _gradient_step(
        self, batch: Batch, learning_rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        next_actions = tf.gather(self._next_actions, batch.rows - self._first_row)
        next_values = of_actions(self._q.target(batch.next_observations), next_actions)
        targets = batch.returns / self.scale + batch.discounts * next_values
        with tf.GradientTape() as tape:
            q = of_actions(self._q.online(batch.observations), batch.actions)
            loss = tf.reduce_mean(tf.square(targets - q))  # not Huber: a value is a mean, not a median
        self._q.descend(tape, loss, learning_rate)
        return loss, targets - q, tf.reduce_mean(q)

    def curve(self, policy: Policy) -> list[float]:
        """The mean of Q(s0, policy(s0)) after each iteration."""
        dataset, rng = self._dataset, generator(self._seed, Stream.SAMPLING)
        self.restore(self._untrained)
        next_actions = np.zeros(self._next_actions.shape, np.int32)
        next_actions[dataset.rows - self._first_row] = dataset.apply(policy.act, dataset.rows, after=True)
        self._next_actions.assign(next_actions)
        starts = dataset.store.observations(rng.permutation(dataset.start_rows)[:MOST_STARTS])
        first_actions = np.arange(len(starts)), policy.act(starts)

        curve = []
        for iteration in range(self._iterations):
            rows = rng.choice(dataset.rows, UPDATES * self._settings.batch_size)
            self.learn(dataset.batch(rows, self._gamma), iteration, UPDATES)
            self.sync_target()
            curve.append(self.scale * float(self.policy.q_values(starts)[first_actions].mean()))
        return curve
