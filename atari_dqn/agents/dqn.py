"""Double DQN."""

import keras
import tensorflow as tf

from atari_dqn.agents.agent import Agent, Trained
from atari_dqn.agents.exploration import EpsilonGreedy, Exploration
from atari_dqn.agents.halving import after_halving, halve
from atari_dqn.agents.losses import double_q_values, huber, of_actions
from atari_dqn.config.config import Config
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch


class DQN(Agent):
    """Trains `network`, which maps observations to one Q-value per action."""

    def __init__(
        self, config: Config, spaces: Spaces, network: keras.Model, exploration: Exploration | None = None
    ) -> None:
        self._after_halving = after_halving(network)
        self._q = Trained(self._after_halving or network, config)
        default = EpsilonGreedy(spaces, config.epsilon, config.warmup_steps, config.decay == "exponential")
        super().__init__(config, spaces, network, {"q": self._q}, exploration or default)

    def _prepare(self, batch: Batch) -> Batch:
        if self._after_halving is None:
            return batch
        return batch._replace(
            observations=halve(batch.observations), next_observations=halve(batch.next_observations)
        )

    def _gradient_step(
        self, batch: Batch, learning_rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        online, target = self._q.online, self._q.target
        judge_q = target(batch.next_observations)
        chooser_q = online(batch.next_observations) if self._settings.double else judge_q
        targets = batch.returns + batch.discounts * double_q_values(chooser_q, judge_q)

        with tf.GradientTape() as tape:
            q = of_actions(online(batch.observations, training=True), batch.actions)
            td_errors = targets - q
            loss = tf.reduce_mean(batch.weights * huber(td_errors))
        self._q.descend(tape, loss, learning_rate)
        return loss, td_errors, tf.reduce_mean(q)
