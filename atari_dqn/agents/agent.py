"""An agent is a policy that explores, and a learner that improves it."""

import hashlib
from collections.abc import Callable
from functools import partial

import numpy as np

from atari_dqn.agents.exploration import Exploration, Scheduled
from atari_dqn.agents.learner import Learner, Update, require_finite
from atari_dqn.agents.policy import Policy
from atari_dqn.seeds import Stream, generator
from atari_dqn.state import State
from atari_dqn.transitions import Batch


class Agent:
    arithmetic = "layers"  # names the view that learns

    def __init__(self, policy: Policy, explore: Exploration, learner: Learner, seed: int) -> None:
        self.policy, self._explore, self._learner = policy, explore, learner
        self._rng = generator(seed, Stream.EXPLORATION)

    @property
    def updates(self) -> int:
        return self._learner.updates

    def act(self, observations: np.ndarray, step: int) -> np.ndarray:
        """An action for each observation, exploring as much as is due at the run's `step`."""
        return self._act_by(self.policy, observations, step)

    def begin_acting(self, observations: np.ndarray, step: int) -> Callable[[], np.ndarray]:
        """`act` in two parts. An update may run beside the second, and does not change its result."""
        actions = self.act(observations, step)
        return lambda: actions

    def _act_by(self, policy: Policy, observations: np.ndarray, step: int) -> np.ndarray:
        outputs = policy.outputs(observations)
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

    def weights_sha256(self) -> str:
        """Of the playing network's arrays: two saves of one model differ in their bytes."""
        return hashlib.sha256(b"".join(w.tobytes() for w in self.policy.network.get_weights())).hexdigest()

    def save(self) -> State:
        state = self._learner.save() | {"rng": self._rng.bit_generator.state}
        return state | ({"exploration": self._explore.save()} if isinstance(self._explore, Scheduled) else {})

    def restore(self, state: State) -> None:
        self._learner.restore(state)
        self._rng.bit_generator.state = state["rng"]
        if isinstance(self._explore, Scheduled):
            self._explore.restore(state.get("exploration", {}))
