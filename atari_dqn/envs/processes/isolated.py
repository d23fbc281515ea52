"""A Gymnasium environment in a process of its own, for simulators that allow only one in each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium

from atari_dqn.envs.game import Game
from atari_dqn.envs.processes.worker import Worker

METHODS = (
    "reset",
    "step",
    "observe",
    "fingerprint",
    "render",
    "shots",
    "offered_mask",
    "outside_space",
    "picture",
)


class IsolatedGame:
    """Stands in for the `GymGame` that `make` returns there."""

    atari = None

    def __init__(self, make: Callable[[], Game], name: str) -> None:
        self._worker = Worker(partial(_registered, make, gymnasium.registry.get(name)))
        self.spaces = self._call("__getattribute__", "spaces")  # asked for at every step

    def _call(self, method: str, *arguments: Any) -> Any:
        self._worker.ask(method, *arguments)
        return self._worker.answer()

    def __getattr__(self, name: str) -> Any:
        return partial(self._call, name) if name in METHODS else self._call("__getattribute__", name)

    def close(self) -> None:
        self._worker.close()


def _registered(make: Callable[[], Game], spec: Any) -> Game:
    """The user's script may have registered the id, and a worker does not run that."""
    if spec:
        gymnasium.registry.setdefault(spec.id, spec)
    return make()
