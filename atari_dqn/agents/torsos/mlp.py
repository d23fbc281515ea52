"""For vectors: the dense layers read the observation itself."""

from typing import Any

from atari_dqn.agents.builder import Builder


def build(observations: Any, builder: Builder) -> Any:
    return builder.normalized(observations)
