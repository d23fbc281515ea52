"""Random shifts (Kostrikov et al., 2021): what is learned in one place then holds nearby too."""

import numpy as np

from atari_dqn.spaces import FRAME_SIZE
from atari_dqn.transitions import Batch, map_observations


def shift(batch: Batch, rng: np.random.Generator, pixels: int) -> Batch:
    """Moves all observations of a transition, or of a chain, alike: by up to `pixels` in each direction."""
    count = len(batch.observations if batch.chain_ends is None else batch.chain_ends)
    down, right = rng.integers(-pixels, pixels + 1, (2, count))
    offsets = (down * FRAME_SIZE + right) * batch.observations.shape[-1]
    return map_observations(
        batch, lambda stacks: _rolled(stacks, offsets.repeat(len(stacks) // count).tolist())
    )


def _rolled(stacks: np.ndarray, offsets: list[int]) -> np.ndarray:
    """What leaves at one edge enters at the other, because that takes two plain copies and no padding."""
    flat = stacks.reshape(len(stacks), -1)
    rolled = np.empty_like(flat)
    size = FRAME_SIZE**2 * stacks.shape[-1]
    rolled[:, size:] = flat[:, size:]  # an action mask stays where it is
    for source, target, offset in zip(flat[:, :size], rolled[:, :size], offsets, strict=True):
        cut = -offset % len(source)
        target[: len(source) - cut], target[len(source) - cut :] = source[cut:], source[:cut]
    return rolled.reshape(stacks.shape)
