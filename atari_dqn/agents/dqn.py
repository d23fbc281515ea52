"""Double DQN, put together from its parts. docs/dqn.md explains each."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.exploration import EpsilonGreedy, Exploration
from atari_dqn.agents.held_actions import HeldEpsilonGreedy
from atari_dqn.agents.hooks import Hook
from atari_dqn.agents.hooks.reset import reset
from atari_dqn.agents.learner import Learner, Transform, each_array
from atari_dqn.agents.network import Network
from atari_dqn.agents.networks import as_network
from atari_dqn.agents.objective import Objective
from atari_dqn.agents.td import td_loss
from atari_dqn.agents.terms import Term
from atari_dqn.agents.transforms.shift import shift
from atari_dqn.config.config import Config
from atari_dqn.seeds import Stream, generator
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import empty_batch, map_observations


class DQN(Agent):
    """Trains `network`, which maps observations to one Q-value per action. See docs/own-parts.md."""

    def __init__(
        self,
        config: Config,
        spaces: Spaces,
        network: Network | keras.Model,
        exploration: Exploration | None = None,
        loss: Term | Mapping[str, Any] | None = None,
        transform: Transform | None = None,
        hooks: Mapping[str, Callable[[Objective], Hook]] | None = None,
    ) -> None:
        learning = as_network(network, config, spaces)
        terms = dict(loss) if isinstance(loss, Mapping) else {"td": loss or td_loss}
        if any(isinstance(term, type) for term in terms.values()):  # their layers draw from global seeds
            keras.utils.set_random_seed(int(generator(config.seed, Stream.LOSS, 1).integers(2**31)))
        terms = {
            name: each(config, spaces) if isinstance(each, type) else each for name, each in terms.items()
        }
        example = loss and empty_batch(spaces, config.batch_size, config.window_length)
        example = example and each_array(tf.constant, map_observations(example, learning.pack))
        objective = Objective(config, learning, terms, example)
        if config.reset_every:
            objective.hooks["reset"] = reset(objective, max(1, config.reset_every // config.update_every))
        objective.hooks |= {f"hook {name}": make(objective) for name, make in (hooks or {}).items()}
        transform = transform or (
            partial(shift, pixels=config.shift) if config.shift and spaces.frames else None
        )
        rule = HeldEpsilonGreedy if config.hold_actions else EpsilonGreedy
        super().__init__(
            config, Learner(config, {"q": objective}, transform), exploration or rule(spaces, config)
        )
