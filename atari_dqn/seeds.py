"""Every consumer of randomness has its own stream, so that none can disturb another."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The numbers are part of the run folder's format."""

    WEIGHTS = 0
    EXPLORATION = 1
    SAMPLING = 2
    STICKY_ACTIONS = 3
    EVALUATION_ACTIONS = 4
    DATA_SPLITS = 5
    LOSS = 6
    TRANSFORM = 7
    ACTING = 8
    STALLS = 9


class Purpose(IntEnum):
    """What an episode is played for. No two purposes share an episode seed."""

    TRAINING = 0
    PERIODIC_EVALUATION = 1
    FINAL_SCORE = 2
    ON_REQUEST = 3


# Episode seeds stay below 2**32, because many environments hand them to `numpy.random.seed`.
SEEDS_PER_PURPOSE = 2**30
# Multiples of the golden ratio are as far apart as can be: runs 0 to 99 get 5 million episodes each.
GOLDEN_STRIDE = 663_608_943


def generator(seed: int, stream: Stream, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *key)))


def episode_seed(seed: int, purpose: Purpose, episode: int) -> int:
    """Never 0, which some environments take for no seed."""
    number = purpose * SEEDS_PER_PURPOSE + (seed * GOLDEN_STRIDE + episode) % SEEDS_PER_PURPOSE
    return number or SEEDS_PER_PURPOSE - 1
