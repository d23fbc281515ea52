"""Settings that are each in range can still ask for more memory together than a machine has."""

import math

from atari_dqn.config.config import Config
from atari_dqn.config.parts import HEADS, TORSOS
from atari_dqn.plumbing.errors import InputError
from atari_dqn.spaces import Spaces

MOST_BATCH_BYTES = 2 * 10**9
MOST_WEIGHTS = 200_000_000


def refuse_oversized(config: Config, spaces: Spaces) -> None:
    inputs = math.prod(spaces.observation_shape)
    samples = math.ceil(config.envs / config.update_every) * config.batch_size
    observation_bytes = (2 + config.window_length) * samples * inputs * (1 if spaces.frames else 4)
    quantile_bytes = 16 * config.batch_size * _per_action(config) ** 2  # each against each, a few times over
    if (needed := observation_bytes + quantile_bytes) > MOST_BATCH_BYTES:
        raise InputError(
            f"One tick's batches would take {needed / 1e9:,.1f} GB, and the limit is "
            f"{MOST_BATCH_BYTES / 1e9:g}. Lower --batch-size, --envs or --quantiles, or raise --update-every."
        )
    if (weights := dense_weights(config, spaces)) > MOST_WEIGHTS:
        raise InputError(
            f"The dense layers would have about {weights:,} weights, and the limit is {MOST_WEIGHTS:,}. "
            "Give --hidden fewer or narrower layers."
        )


def dense_weights(config: Config, spaces: Spaces) -> int:
    """Roughly, since the torso has not been built."""
    inputs = math.prod(spaces.observation_shape)
    first = TORSOS[config.architecture].features or inputs * (16 if config.architecture == "board" else 1)
    first *= 1 if config.architecture == "mlp" else config.width
    widths = [first, *config.hidden, spaces.outputs * _per_action(config)]
    return sum(map(math.prod, zip(widths, widths[1:], strict=False)))


def _per_action(config: Config) -> int:
    return getattr(config, HEADS[config.head_name], 1)
