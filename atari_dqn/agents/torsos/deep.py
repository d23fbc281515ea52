"""The pooled torso with two residual blocks, so that a feature can relate things across the whole screen."""

from typing import Any

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.torsos.pooled import SHORTCUTS, with_blocks

__all__ = ["SHORTCUTS", "build"]


def build(frames: Any, builder: Builder) -> Any:
    return with_blocks(frames, builder, 2, joins=False)
