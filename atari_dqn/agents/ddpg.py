"""Deep deterministic policy gradient (Lillicrap et al., 2016), for continuous actions."""

import keras
import tensorflow as tf

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.exploration import Exploration, GaussianNoise
from atari_dqn.agents.heads.scalar import ScalarHead
from atari_dqn.agents.learner import Learner
from atari_dqn.agents.losses import Losses, Networks
from atari_dqn.agents.networks import build_critic
from atari_dqn.agents.objective import Objective
from atari_dqn.agents.policy import Policy
from atari_dqn.agents.views import View
from atari_dqn.config.config import Config
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch


class DDPG(Agent):
    """Trains `network`, the actor, which maps observations to actions within the bounds."""

    def __init__(
        self, config: Config, spaces: Spaces, network: keras.Model, exploration: Exploration | None = None
    ) -> None:
        critic = build_critic(config, spaces)
        self._critic = Objective(config, critic, View(critic), self._critic_loss)
        self._actor = Objective(config, network, View(network), self._actor_loss, weighted=False)
        learner = Learner(config, {"critic": self._critic, "actor": self._actor})
        default = GaussianNoise(spaces, config.noise, config.warmup_steps, config.decay == "exponential")
        policy = Policy(network, spaces, config.xla, learner.device)
        super().__init__(policy, exploration or default, learner, config.seed)

    def _critic_loss(self, critic: Networks, batch: Batch, key: tf.Tensor) -> Losses:
        """Q-learning, with the actor's choice in place of a maximum over actions."""
        next_actions = self._actor.target(batch.next_observations)
        next_values = critic.target([batch.next_observations, next_actions])[:, 0]
        q = critic.online([batch.observations, batch.actions], training=True)[:, 0]
        return Losses(*ScalarHead().loss(q, batch.returns, batch.discounts, next_values), q)

    def _actor_loss(self, actor: Networks, batch: Batch, key: tf.Tensor) -> Losses:
        """The actor climbs the critic's Q."""
        actions = actor.online(batch.observations, training=True)
        q = self._critic.networks.online([batch.observations, actions])[:, 0]
        return Losses(-q, tf.zeros_like(q), q)
