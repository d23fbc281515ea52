"""Fitted Q evaluation (Le et al., 2019): a policy's value, from data that another policy logged."""

import math
from typing import NamedTuple

import numpy as np

from atari_dqn.agents.learner import Learner
from atari_dqn.agents.losses import of_actions, td_targets
from atari_dqn.agents.networks import stock_network
from atari_dqn.agents.objective import Objective
from atari_dqn.agents.policy import Policy
from atari_dqn.agents.terms import Losses, Networks
from atari_dqn.config.config import Config, plain_config
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.seeds import Stream, generator

import tensorflow as tf  # isort: skip  (after `agents`, which loads it quietly)

UPDATES = 20  # per iteration
MOST_STARTS = 2_048


class PolicyBatch(NamedTuple):
    """Transitions, with the action that the judged policy would take next."""

    observations: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_observations: np.ndarray
    weights: np.ndarray
    next_actions: np.ndarray


def policy_loss(networks: Networks, batch: PolicyBatch, key: tf.Tensor) -> Losses:
    next_values = of_actions(networks.target(batch.next_observations), batch.next_actions)
    q = of_actions(networks.online(batch.observations, training=True), batch.actions)
    td_errors = td_targets(batch.returns, batch.discounts, next_values) - q
    return Losses(tf.square(td_errors), td_errors, q)  # not Huber: a value is a mean


class FittedQ:
    """Judges one policy after another on the same data, compiling only once."""

    def __init__(self, dataset: Dataset, gamma: float, iterations: int, seed: int) -> None:
        self._dataset, self._gamma, self._iterations, self._seed = dataset, gamma, iterations, seed
        spaces = dataset.spaces
        self._learning = _recipe(spaces.frames, iterations, seed)
        network = stock_network(self._learning, spaces)
        self._learner = Learner(
            self._learning, {"q": Objective(self._learning, network, {"td": policy_loss})}
        )
        self._q = Policy(network, self._learning.xla, self._learner.device)
        self._untrained = self._learner.save()
        # The network learns values of about 1, whatever the size of the rewards.
        rewards = dataset.store.column("rewards", dataset.rows)
        self.scale = max(float(np.abs(dataset.returns(gamma)).mean()), float(np.abs(rewards).mean())) or 1.0

    def curve(self, policy: Policy) -> list[float]:
        """The mean of Q(s0, policy(s0)) after each iteration."""
        dataset, rng = self._dataset, generator(self._seed, Stream.SAMPLING)
        self._learner.restore(self._untrained)
        next_actions = dataset.apply(policy.act, dataset.rows, after=True).astype(np.int32)
        starts = dataset.store.observations(rng.permutation(dataset.start_rows)[:MOST_STARTS])
        first_actions = np.arange(len(starts)), policy.act(starts)

        curve = []
        for iteration in range(self._iterations):
            drawn = rng.choice(len(dataset.rows), UPDATES * self._learning.batch_size)
            batch = dataset.batch(dataset.rows[drawn], self._gamma)
            batch = batch._replace(returns=batch.returns / self.scale)
            self._learner.stage(PolicyBatch(*batch[:6], next_actions[drawn]), iteration, UPDATES)()
            self._learner.sync_target()
            curve.append(self.scale * float(self._q.q_values(starts)[first_actions].mean()))
        return curve


def _recipe(frames: bool, iterations: int, seed: int) -> Config:
    rate = 5e-4 if frames else 3e-3
    return plain_config(
        seed=seed,
        architecture="light" if frames else "mlp",
        hidden=(256,) if frames else (64, 64),
        dueling=True,
        layer_norm=True,
        normalize=True,
        warmup_steps=0,
        batch_size=32 if frames else 256,
        learning_rate=((0, rate), (math.ceil(iterations / 2), rate), (iterations + 1, rate / 30)),
        adam_epsilon=1.5e-4 if frames else 1e-8,
        max_grad_norm=0 if frames else 10,
        xla=not frames,
    )
