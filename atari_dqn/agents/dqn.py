"""Double DQN, put together from its parts. docs/dqn.md explains each."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.conservative import conservative_penalty
from atari_dqn.agents.exploration import EpsilonGreedy, Exploration
from atari_dqn.agents.held_actions import HeldEpsilonGreedy
from atari_dqn.agents.learner import Learner, Transform
from atari_dqn.agents.losses import Loss
from atari_dqn.agents.networks import choose_head, learning_view, playing_view
from atari_dqn.agents.objective import Objective
from atari_dqn.agents.policy import FrozenPolicy, Policy
from atari_dqn.agents.targets import TargetRule
from atari_dqn.agents.targets.greedy import greedy
from atari_dqn.agents.targets.munchausen import munchausen
from atari_dqn.agents.td import TDLoss
from atari_dqn.agents.transforms.shift import shift
from atari_dqn.config.config import Config
from atari_dqn.config.groups import LearningSettings
from atari_dqn.config.parts import TORSOS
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
        penalty = partial(conservative_penalty, weight=config.conservative) if config.conservative else None
        loss = loss or TDLoss(choose_head(config), choose_target_rule(config), config.double, penalty)
        transform = transform or (partial(shift, pixels=config.shift) if config.shift else None)
        learner = Learner(config, {"q": Objective(config, network, view, loss)}, view.pack, transform)
        rule = HeldEpsilonGreedy if config.hold_actions else EpsilonGreedy
        default = rule(spaces, config.epsilon, config.warmup_steps, config.decay == "exponential")
        playing = playing_view(view, config)
        policy = Policy(network, spaces, config.xla, learner.device, playing)
        super().__init__(policy, exploration or default, learner, config.seed)
        self.arithmetic = view.arithmetic
        # Worth it where the learner leaves a core free. A subclass may act on state that learning changes.
        overlaps = spaces.frames and TORSOS[config.architecture].spare_cores and type(self) is DQN
        self._frozen = (
            FrozenPolicy(network, spaces, config.xla, learner.device, playing) if overlaps else None
        )

    def begin_acting(self, observations: np.ndarray, step: int) -> Callable[[], np.ndarray]:
        if not self._frozen:
            return super().begin_acting(observations, step)
        self._frozen.refresh()
        return partial(self._act_by, self._frozen, observations, step)


def choose_target_rule(settings: LearningSettings) -> TargetRule:
    if settings.munchausen:
        return partial(munchausen, scale=settings.munchausen, temperature=settings.munchausen_temperature)
    return greedy
