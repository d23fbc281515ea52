"""The steps as they happened, in a ring of segments.

Rows count all steps ever stored, tick by tick, so the step after `row` in its environment is
`row + envs`. A full segment never changes, and the oldest leaves whole.
"""

import math

import numpy as np

from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State
from atari_dqn.replay.observations import FrameStore, ObservationStore, VectorStore
from atari_dqn.replay.rewards import TypicalReward
from atari_dqn.spaces import STACK_SIZE, Spaces
from atari_dqn.transitions import Steps

LONGEST_SEGMENT = 16_384  # steps: bounds what a checkpoint writes again


class StepStore:
    def __init__(self, spaces: Spaces, capacity: int, envs: int, first_capacity: int = 0) -> None:
        self.spaces, self.capacity, self.envs = spaces, capacity, envs
        self._first_capacity = first_capacity or capacity
        self.typical_reward = TypicalReward()
        try:
            self._clear(math.ceil(min(LONGEST_SEGMENT, capacity / 4) / envs) * envs)
        except MemoryError as error:
            raise InputError(f"A replay of {capacity:,} steps does not fit. Lower --replay-size.") from error

    def _clear(self, segment_rows: int) -> None:
        # The oldest step needs the frames before it, and may have been drawn one tick ago.
        self.segment_rows, self._margin = segment_rows, (STACK_SIZE + 1) * self.envs
        self._slots = (math.ceil((self.capacity + self._margin) / segment_rows) + 1) * segment_rows
        spaces, slots = self.spaces, self._slots
        self.count = self._lost = 0  # the latter are the rows that had left before the store last grew
        self._next_ages = np.zeros(self.envs, np.int32)
        self._columns = {
            "actions": np.zeros((slots, *spaces.action_shape), spaces.action_dtype),
            "rewards": np.zeros(slots, np.float32),
            "terminated": np.zeros(slots, bool),
            "truncated": np.zeros(slots, bool),
            "life_lost": np.zeros(slots, bool),
            "ages": np.zeros(slots, np.int32),  # steps of the same episode before this one
        }
        self._observations: ObservationStore = (
            FrameStore(slots, self.segment_rows, spaces.channels)
            if spaces.frames
            else VectorStore(slots, *spaces.observation_shape)
        )

    @property
    def oldest(self) -> int:
        return max(self._lost, self.count - self.room(self.count))

    def room(self, count: int) -> int:
        """How many steps it keeps of a run that has made so many."""
        return min(self.capacity, max(self._first_capacity, count // 3))

    @property
    def _first_segment(self) -> int:
        return max(0, self.oldest - self._margin) // self.segment_rows

    @property
    def nbytes(self) -> int:
        rows = self.count - self._first_segment * self.segment_rows
        return self._observations.bytes_for(rows) + sum(c[:rows].nbytes for c in self._columns.values())

    @property
    def shaped(self) -> bool:
        """Whether it also holds the rewards that a user's own part made of the real ones."""
        return "shaped" in self._columns

    def keep_shaped(self, keep: bool) -> None:
        if not keep:
            self._columns.pop("shaped", None)
        elif not self.shaped:
            self._columns["shaped"] = np.zeros(self._slots, np.float32)

    def add(self, steps: Steps, shaped: np.ndarray | None = None) -> None:
        if self.shaped != (shaped is not None):
            if self.count:
                raise InputError("Give the replay its own `rewards` at every step, or at none.")
            self.keep_shaped(True)
        rows = np.arange(self.count, self.count + self.envs)
        self._observations.put(rows, self._next_ages == 0, steps.observations, steps.next_observations)
        facts = steps._asdict() | {"ages": self._next_ages, "shaped": shaped}
        slot = self.count % self._slots
        for name, column in self._columns.items():
            column[slot : slot + self.envs] = facts[name]
        self._next_ages = np.where(steps.terminated | steps.truncated, 0, self._next_ages + 1)
        self.count += self.envs
        self.typical_reward.observe(steps.rewards)
        self._observations.forget_before(self._first_segment)

    def cut(self, envs: list[int]) -> None:
        """The next steps of these environments start new episodes, as after a truncation."""
        self._next_ages[envs] = 0

    def column(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self._columns[name][rows % self._slots]

    def observations(self, rows: np.ndarray, after: np.ndarray | bool = False) -> np.ndarray:
        """What the agent saw before each step, or after it. An episode's first frame fills a short stack."""
        ages = self.column("ages", rows).astype(np.int64)
        first_rows = rows - ages * self.envs
        lags = np.arange(self._observations.history)[::-1, None]
        steps_taken = ages + after - lags
        reached = 2 * (first_rows + (steps_taken - 1) * self.envs) + 1
        return self._observations.get(np.where(steps_taken > 0, reached, 2 * first_rows))

    def save(self) -> State:
        """The arrays are views of the store: write them before adding more steps."""
        size = self.segment_rows
        starts = range(self._first_segment * size, self.count, size)
        segments = [self._save_segment(range(start, min(start + size, self.count))) for start in starts]
        tail = segments.pop() if self.count % size else None
        return {
            "layout": [self.capacity, self.envs, self.segment_rows],
            "count": self.count,
            "oldest": self.oldest,
            "next_ages": self._next_ages.astype(np.int32),
            "typical_reward": self.typical_reward.save(),
            "sealed": segments,
            "tail": tail,
        }

    def _columns_of(self, rows: range) -> dict[str, np.ndarray]:
        slot = rows.start % self._slots
        return {name: column[slot : slot + len(rows)] for name, column in self._columns.items()}

    def _save_segment(self, rows: range) -> State:
        columns = self._columns_of(rows)
        observations = self._observations.save_segment(rows, columns["ages"] == 0)
        return {"first_row": rows.start, "columns": columns, "observations": observations}

    def restore(self, state: State) -> None:
        """From a store of any capacity. `state["sealed"]` may be an iterator, which saves memory."""
        capacity, envs, segment_rows = state["layout"]
        if envs != self.envs:
            raise InputError(f"This replay was saved with envs={envs}. Use that.")
        self._clear(segment_rows)
        self.count, self._next_ages = state["count"], state["next_ages"].copy()
        self._lost = state.get("oldest", max(0, self.count - capacity))
        self.typical_reward.restore(state.get("typical_reward"))
        for segment in state["sealed"]:
            if segment["first_row"] >= self._first_segment * segment_rows:
                self._restore_segment(segment)
        if state["tail"]:
            self._restore_segment(state["tail"])

    def _restore_segment(self, segment: State) -> None:
        self.keep_shaped("shaped" in segment["columns"])
        ages = segment["columns"]["ages"]
        rows = range(segment["first_row"], segment["first_row"] + len(ages))
        for name, column in self._columns_of(rows).items():
            column[:] = segment["columns"][name]
        self._observations.restore_segment(rows, ages == 0, segment["observations"])
