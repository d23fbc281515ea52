"""What a launch takes besides settings. None of it is stored, except the metadata."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from atari_dqn.envs.atari.wrapped import own_env
from atari_dqn.training.marks import mark
from atari_dqn.training.observers import Callback


@dataclass(frozen=True)
class Extras:
    parts: dict[str, Any] = field(default_factory=dict)  # the user's own, by kind
    callbacks: Sequence[Callback] = ()
    metadata: dict[str, Any] | None = None
    init_from: str | Path | None = None
    window: bool = False
    quiet: bool = False
    offline_loop: Callable[..., Any] | None = None  # from the settings and the agent
    launched: float = field(default_factory=time.monotonic)  # `max_time` counts from here

    @property
    def env_factory(self) -> Any:
        return own_env(self.parts.get("env_factory"), self.parts.get("wrapper"))

    @property
    def marks(self) -> dict[str, dict[str, str]]:
        return {kind: mark(part) for kind, part in self.parts.items()}
