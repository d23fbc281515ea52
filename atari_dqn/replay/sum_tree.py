"""Draws slots in proportion to their values, a whole batch at a time."""

import math

import numpy as np

FAN_OUT = 16  # wide and shallow, because each level costs a few NumPy calls


class SumTree:
    def __init__(self, size: int) -> None:
        self._levels = []  # the leaves first; a row holds the children of one node
        while True:
            size = math.ceil(size / FAN_OUT)
            self._levels.append(np.zeros((size, FAN_OUT)))
            if size == 1:
                break
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].cumsum()[-1])

    def set(self, slots: np.ndarray, values: np.ndarray | float) -> None:
        self.leaves[slots] = values
        nodes = slots
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            nodes = np.unique(nodes // FAN_OUT)
            # Summed afresh, not adjusted: no error builds up, and the leaves alone fix every bit.
            parents.reshape(-1)[nodes] = children[nodes].cumsum(axis=1)[:, -1]

    def find(self, masses: np.ndarray) -> np.ndarray:
        """For each mass in [0, total), the slot at which the running sum passes it. Never an empty one."""
        nodes = np.zeros(len(masses), np.int64)
        each = np.arange(len(masses))
        for level in reversed(self._levels):
            running = level[nodes].cumsum(axis=1)
            masses = np.minimum(masses, np.nextafter(running[:, -1], 0))  # against rounding
            child = (running <= masses[:, None]).sum(axis=1)
            masses = masses - np.where(child > 0, running[each, child - 1], 0)
            nodes = nodes * FAN_OUT + child
        return nodes
