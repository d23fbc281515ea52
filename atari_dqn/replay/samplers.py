"""Which stored steps are replayed. `ready` is the range of rows that can start a transition."""

import numpy as np

from atari_dqn.config.groups import ReplaySettings
from atari_dqn.config.values import value_at
from atari_dqn.plumbing.state import State
from atari_dqn.replay.sum_tree import SumTree
from atari_dqn.seeds import Stream, generator

SMALLEST_ERROR = 1e-3  # so that a perfectly fitted step still comes up


class UniformSampler:
    def __init__(self, settings: ReplaySettings) -> None:
        self._rng = generator(settings.seed, Stream.SAMPLING)

    def move(self, was_ready: range, ready: range) -> None:
        """Told whenever new rows have become ready and old ones have left."""

    def draw(self, ready: range, size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their importance weights."""
        return self._rng.integers(ready.start, ready.stop, size), np.ones(size, np.float32)

    def update(self, rows: np.ndarray, td_errors: np.ndarray) -> None:
        """Told the TD errors of rows that were drawn."""

    def save(self) -> State:
        return {"rng": self._rng.bit_generator.state}

    def restore(self, state: State, ready: range = range(0), size: int = 1) -> None:
        """`size` is that of the replay that was saved."""
        self._rng.bit_generator.state = state["rng"]


class PrioritizedSampler(UniformSampler):
    """Proportional prioritised replay (Schaul et al., 2016)."""

    def __init__(self, settings: ReplaySettings) -> None:
        super().__init__(settings)
        self._settings = settings
        self._size = settings.replay_size
        self._tree = SumTree(self._size)
        self._highest = 1.0

    def move(self, was_ready: range, ready: range) -> None:
        left, entered = np.arange(was_ready.start, ready.start), np.arange(was_ready.stop, ready.stop)
        self._tree.set(left % self._size, 0.0)
        self._tree.set(entered % self._size, self._highest)

    def draw(self, ready: range, size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        slots = self._tree.find(self._rng.random(size) * self._tree.total)
        beta = value_at(self._settings.importance_exponent, self._settings.steps_learned(step))
        weights = self._tree.leaves[slots] ** -beta
        rows = ready.start + (slots - ready.start) % self._size
        # The paper divides by the largest weight, which lets one rare step shrink a whole update.
        return rows, (weights / weights.mean()).astype(np.float32)

    def update(self, rows: np.ndarray, td_errors: np.ndarray) -> None:
        priorities = (
            np.abs(td_errors, dtype=np.float64) + SMALLEST_ERROR
        ) ** self._settings.priority_exponent
        self._tree.set(rows % self._size, priorities)
        self._highest = float(priorities.max(initial=self._highest))

    def save(self) -> State:
        return super().save() | {"priorities": self._tree.leaves.copy(), "highest": self._highest}

    def restore(self, state: State, ready: range = range(0), size: int = 1) -> None:
        super().restore(state)
        rows, self._tree = np.arange(ready.start, ready.stop), SumTree(self._size)
        self._tree.set(rows % self._size, state["priorities"][rows % size])
        self._highest = state["highest"]
