"""Logged trajectories. They stay in a replay's store, so frames stay compressed and subsets copy nothing."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from atari_dqn.config.config import plain_config
from atari_dqn.plumbing.errors import InputError
from atari_dqn.replay.returns import assemble
from atari_dqn.replay.store import StepStore
from atari_dqn.seeds import Stream, generator
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch

ENV_SETTINGS = {"env", "env_args", "sticky", "noops", "max_episode_steps", "observe", "action_masks"}
ENV_SETTINGS |= {"full_action_space", "mode", "difficulty", "auto_serve", "isolate"}
ENV_SETTINGS |= {"frame_skip", "frame_pool", "rom_sha256", "wrapped"}
_single_steps = cache(lambda gamma: plain_config(gamma=gamma))


@dataclass(frozen=True, eq=False)
class Dataset:
    """`len` counts trajectories. Each is an array of the store's rows."""

    store: StepStore = field(repr=False)
    trajectories: list[np.ndarray] = field(repr=False)
    env_settings: dict[str, Any]  # of the environment that it came from, if that is known
    after_gaps: Sequence[int] = field(default=(), repr=False)  # rows that follow missing steps

    def __len__(self) -> int:
        return len(self.trajectories)

    @property
    def spaces(self) -> Spaces:
        return self.store.spaces

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.trajectories)

    @property
    def first_rows(self) -> np.ndarray:
        return np.array([rows[0] for rows in self.trajectories])

    @property
    def start_rows(self) -> np.ndarray:
        """Real starts only: a replay's oldest trajectories have lost theirs."""
        firsts = self.first_rows
        return firsts[(self.store.column("ages", firsts) == 0) & ~np.isin(firsts, self.after_gaps)]

    def returns(self, gamma: float = 1.0) -> np.ndarray:
        """Of each trajectory."""
        rewards = (self.store.column("rewards", rows) for rows in self.trajectories)
        return np.array([each @ gamma ** np.arange(len(each)) for each in rewards])

    @cached_property
    def learnable_spaces(self) -> Spaces:
        """Nothing corrects the value of an action that the data never shows, so it is never chosen."""
        unseen = np.setdiff1d(range(self.spaces.outputs), self.store.column("actions", self.rows))
        return replace(self.spaces, unseen=tuple(unseen.tolist()))

    def _fragments(self) -> np.ndarray:
        column, lasts = self.store.column, np.array([rows[-1] for rows in self.trajectories])
        ended = column("terminated", lasts) | column("truncated", lasts)
        return ~(np.isin(self.first_rows, self.start_rows) & ended)

    def batch(self, rows: np.ndarray, gamma: float) -> Batch:
        """Single steps, raw rewards and true terminals, whatever the run that logged them learned from."""
        return assemble(self.store, _single_steps(gamma), rows, np.ones(len(rows), np.float32))

    def chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Rows in pieces that are small enough to unpack."""
        size = 128 if self.spaces.frames else 8192
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def apply(
        self, function: Callable[[Any], np.ndarray], rows: np.ndarray, after: bool = False
    ) -> np.ndarray:
        """A function of the observations before these steps, or after them."""
        return np.concatenate([function(self.store.observations(part, after)) for part in self.chunks(rows)])

    def take(self, indices: Iterable[int]) -> Dataset:
        return replace(self, trajectories=[self.trajectories[index] for index in sorted(indices)])

    def subset(self, count: int, pick: str = "random", seed: int = 0) -> Dataset:
        """`count` whole trajectories: "random" ones, or the "best" by their sum of rewards."""
        if pick not in ("random", "best"):
            raise InputError(f"--pick is random or best, not {pick!r}.")
        if not 1 <= count <= len(self):
            raise InputError(f"--trajectories must be from 1 to the data's {len(self):,}, not {count}.")
        order = generator(seed, Stream.DATA_SPLITS).permutation(len(self))
        if pick == "best":
            # A replay begins and ends with parts of episodes, whose sums say little.
            order = order[np.lexsort((-self.returns()[order], self._fragments()[order]))]
        return self.take(order[:count])

    def folds(self, count: int, seed: int) -> list[tuple[Dataset, Dataset]]:
        """For each fold, the trajectories outside it and those in it."""
        if not 2 <= count <= len(self):
            raise InputError(
                f"Cannot split {len(self):,} trajectories into {count} folds. "
                "Use at least 2 folds, and more trajectories than folds."
            )
        order = generator(seed, Stream.DATA_SPLITS).permutation(len(self))
        return [
            (self.take(np.setdiff1d(order, fold)), self.take(fold)) for fold in np.array_split(order, count)
        ]

    @cached_property
    def sha256(self) -> str:
        """Tells whether a run is being continued on the same data. Frames are only spot-checked."""
        digest = hashlib.sha256()
        for name in ("actions", "rewards", "terminated", "ages"):
            digest.update(self.store.column(name, self.rows).tobytes())
        stride = 1 + len(self.rows) // 256 if self.spaces.frames else 1
        for part in self.chunks(self.rows[::stride]):
            digest.update(self.store.observations(part, after=True).tobytes())
        return digest.hexdigest()
