"""The pooled torso with two residual blocks, so that a feature can relate things across the whole screen."""

from typing import Any

from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.torsos.pooled import SHORTCUTS, pool, shrink
from atari_dqn.agents.torsos.residual import residual_block

__all__ = ["SHORTCUTS", "build"]


def build(frames: Any, builder: Builder) -> Any:
    x = shrink(frames, builder)
    for name in "block1", "block2":
        x = residual_block(x, builder, name, filters=32)
    return pool(builder.layer("features", layers.ReLU)(x), builder)
