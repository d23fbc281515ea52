"""Deep deterministic policy gradient (Lillicrap et al., 2016), for continuous actions."""

import keras
import numpy as np
import tensorflow as tf

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.exploration import Exploration, GaussianNoise
from atari_dqn.agents.learner import Learner
from atari_dqn.agents.network import Network
from atari_dqn.agents.networks import as_layers, as_network, build_critic
from atari_dqn.agents.objective import Objective
from atari_dqn.agents.terms import Losses, Networks
from atari_dqn.config.config import Config
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch


class DDPG(Agent):
    """Trains `network`, the actor, which maps observations to actions within the bounds."""

    def __init__(
        self,
        config: Config,
        spaces: Spaces,
        network: Network | keras.Model,
        exploration: Exploration | None = None,
    ) -> None:
        # The critic reads the same batches, so the actor's frames get no preparation of their own.
        actor = as_network(network, config, spaces)
        actor = as_layers(actor, actor.model)
        self._critic = Objective(config, build_critic(config, spaces), {"td": self._critic_loss})
        self._actor = Objective(config, actor, {"climb": self._actor_loss}, weighted=False)
        learner = Learner(config, {"critic": self._critic, "actor": self._actor})
        super().__init__(config, learner, exploration or GaussianNoise(spaces, config))

    def take_critic(self, saved: dict[str, np.ndarray] | list[np.ndarray]) -> None:
        """From a checkpoint, since a policy's file holds only the actor."""
        online, target, _ = self._critic.networks
        online.model.set_weights(
            [saved[name] for name in online.variables] if isinstance(saved, dict) else saved
        )
        target.follow(online)

    def _critic_loss(self, critic: Networks, batch: Batch, key: tf.Tensor) -> Losses:
        """Q-learning, with the actor's choice in place of a maximum over actions."""
        next_actions = self._actor.networks.target(batch.next_observations)
        next_values = critic.target([batch.next_observations, next_actions])[:, 0]
        q = critic.online([batch.observations, batch.actions], training=True)[:, 0]
        return Losses(*critic.online.head.loss(q, batch.returns, batch.discounts, next_values, key), q)

    def _actor_loss(self, actor: Networks, batch: Batch, key: tf.Tensor) -> Losses:
        """The actor climbs the critic's Q."""
        actions = actor.online(batch.observations, training=True)
        q = self._critic.networks.online([batch.observations, actions])[:, 0]
        return Losses(-q, tf.zeros_like(q), q)
