"""An agent is a policy that explores, and a learner that improves it."""

import hashlib
from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from atari_dqn.agents.compiled import Compiled
from atari_dqn.agents.exploration import Exploration, Scheduled
from atari_dqn.agents.learner import Learner, Update, require_finite
from atari_dqn.agents.policy import Policy
from atari_dqn.config.config import Config, refuse_retired
from atari_dqn.config.parts import TORSOS
from atari_dqn.plumbing.state import State
from atari_dqn.seeds import Stream, generator
from atari_dqn.transitions import Batch


class Agent:
    """`policy` has the weights that learn and act. `published` is the one that is scored and saved."""

    def __init__(self, config: Config, learner: Learner, explore: Exploration) -> None:
        refuse_retired(config)
        self._explore, self._learner, network = explore, learner, learner.network
        self.policy = self.published = Policy(network, config.xla, learner.device)
        if learner.published is not network:
            self.published = Policy(learner.published, config.xla, learner.device)
        self._rng = generator(config.seed, Stream.EXPLORATION)
        self._seed = int(generator(config.seed, Stream.ACTING).integers(2**63))
        # Where the learner leaves a core free, a copy of the weights can act while they are updated.
        overlaps = network.spaces.frames and TORSOS[config.architecture].spare_cores
        actor = network.copy() if overlaps else network
        self._refresh = Compiled(lambda: actor.follow(network), learner.device, False) if overlaps else None
        key = tf.TensorSpec([2], tf.int64)
        self._outputs = self.policy.compile(lambda x, key: actor(x, key=key), network.pack, key)

    @property
    def updates(self) -> int:
        return self._learner.updates

    def act(self, observations: np.ndarray, step: int) -> np.ndarray:
        """An action for each observation, exploring as much as is due at the run's `step`."""
        if self._refresh:
            self._refresh()
        return self._choose(observations, step)

    def begin_acting(self, observations: np.ndarray, step: int) -> Callable[[], np.ndarray]:
        """`act` in two parts. An update may run beside the second, and does not change its result."""
        if self._refresh and type(self).act is Agent.act:
            self._refresh()
            return partial(self._choose, observations, step)
        actions = self.act(observations, step)
        return lambda: actions

    def _choose(self, observations: np.ndarray, step: int) -> np.ndarray:
        batch, _ = self.policy.as_batch(observations)
        outputs = self._outputs(batch, np.array([self._seed, step], np.int64))
        require_finite(outputs, "network's output", step)
        return self._explore(outputs, step, self._rng)

    def exploration_level(self, step: int) -> float | None:
        return self._explore.level(step) if isinstance(self._explore, Scheduled) else None

    def learn(self, batch: Batch, step: int = 0, updates: int = 1) -> Update:
        """Takes one gradient step, or several on equal parts of the batch. `step` sets the learning rate."""
        return self._learner.stage(batch, step, updates)()

    def stage(self, batch: Batch, step: int, updates: int) -> Callable[[], Update]:
        """`learn` in two parts: calling the result does the one that needs no Python, in any thread."""
        if type(self).learn is not Agent.learn:  # a subclass's own must not be passed by
            return partial(self.learn, batch, step, updates)
        return self._learner.stage(batch, step, updates)

    def logged(self) -> dict[str, float]:
        """Further values for metrics.csv, as of the last update."""
        return dict(self._learner.logged)

    def sync_target(self) -> None:
        """Moves the target networks `tau` of the way to the online ones."""
        self._learner.sync_target()

    def ease_in(self, step: int, steps: int) -> None:
        """Lets the learning rate rise from nothing over so many steps, while an empty replay fills."""
        self._learner.easing = [step, step + steps]

    def weights_sha256(self) -> str:
        """Of the published arrays: two saves of one model differ in their bytes."""
        return hashlib.sha256(b"".join(w.tobytes() for w in self.published.source.weights())).hexdigest()

    def save(self) -> State:
        state = self._learner.save() | {"rng": self._rng.bit_generator.state}
        return state | ({"exploration": self._explore.save()} if isinstance(self._explore, Scheduled) else {})

    def inherit(self, smaller: Agent) -> None:
        """Takes over its state. The layers that it lacks keep their first weights."""
        self._learner.inheriting = True  # a flag, since a subclass may wrap the state in its own
        self.restore(smaller.save())
        self._learner.inheriting = False

    def restore(self, state: State) -> None:
        self._learner.restore(state)
        self._rng.bit_generator.state = state["rng"]
        if isinstance(self._explore, Scheduled):
            self._explore.restore(state.get("exploration", {}))
