"""Deep deterministic policy gradient (Lillicrap et al., 2016), for continuous actions."""

import keras
import tensorflow as tf

from atari_dqn.agents.agent import Agent, Trained
from atari_dqn.agents.exploration import Exploration, GaussianNoise
from atari_dqn.agents.losses import huber
from atari_dqn.agents.networks import build_critic
from atari_dqn.config.config import Config
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch


class DDPG(Agent):
    """Trains `network`, the actor, which maps observations to actions within the bounds."""

    def __init__(
        self, config: Config, spaces: Spaces, network: keras.Model, exploration: Exploration | None = None
    ) -> None:
        self._actor, self._critic = Trained(network, config), Trained(build_critic(config, spaces), config)
        default = GaussianNoise(spaces, config.noise, config.warmup_steps, config.decay == "exponential")
        networks = {"actor": self._actor, "critic": self._critic}
        super().__init__(config, spaces, network, networks, exploration or default)

    def _gradient_step(
        self, batch: Batch, learning_rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        actor, critic = self._actor, self._critic
        next_actions = actor.target(batch.next_observations)
        targets = (
            batch.returns + batch.discounts * critic.target([batch.next_observations, next_actions])[:, 0]
        )

        with tf.GradientTape() as tape:
            q = critic.online([batch.observations, batch.actions], training=True)[:, 0]
            td_errors = targets - q
            loss = tf.reduce_mean(batch.weights * huber(td_errors))
        critic.descend(tape, loss, learning_rate)

        with tf.GradientTape() as tape:
            actions = actor.online(batch.observations, training=True)
            actor_loss = -tf.reduce_mean(critic.online([batch.observations, actions]))
        actor.descend(tape, actor_loss, learning_rate)
        return loss, td_errors, tf.reduce_mean(q)
