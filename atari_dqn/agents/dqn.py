"""Double DQN, put together from its parts. docs/dqn.md explains each."""

from functools import partial

import keras

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.exploration import EpsilonGreedy, Exploration
from atari_dqn.agents.learner import Learner, Transform
from atari_dqn.agents.losses import Loss
from atari_dqn.agents.networks import choose_head, learning_view
from atari_dqn.agents.objective import Objective
from atari_dqn.agents.policy import Policy
from atari_dqn.agents.targets import TargetRule
from atari_dqn.agents.targets.greedy import greedy
from atari_dqn.agents.targets.munchausen import munchausen
from atari_dqn.agents.td import TDLoss
from atari_dqn.config.config import Config
from atari_dqn.config.groups import LearningSettings
from atari_dqn.spaces import Spaces


class DQN(Agent):
    """Trains `network`, which maps observations to one Q-value per action."""

    def __init__(
        self,
        config: Config,
        spaces: Spaces,
        network: keras.Model,
        exploration: Exploration | None = None,
        loss: Loss | None = None,
        transform: Transform | None = None,
    ) -> None:
        view = learning_view(network, config, spaces)
        loss = loss or TDLoss(choose_head(config), choose_target_rule(config), config.double)
        learner = Learner(config, {"q": Objective(config, network, view, loss)}, view.pack, transform)
        default = EpsilonGreedy(spaces, config.epsilon, config.warmup_steps, config.decay == "exponential")
        policy = Policy(network, spaces, config.xla, learner.device)
        super().__init__(policy, exploration or default, learner, config.seed)
        self.arithmetic = view.arithmetic


def choose_target_rule(settings: LearningSettings) -> TargetRule:
    if settings.munchausen:
        return partial(munchausen, scale=settings.munchausen, temperature=settings.munchausen_temperature)
    return greedy
