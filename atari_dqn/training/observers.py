"""Optional watchers of the loop. None of them changes what is learned."""

from __future__ import annotations

import json
import logging
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.config.config import Config
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.vector import Episode
from atari_dqn.evaluation.arena import Arena
from atari_dqn.evaluation.outlook import outlook
from atari_dqn.evaluation.scores import Evaluation
from atari_dqn.evaluation.screens import Window
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import PROCESS_BYTES, usable_memory
from atari_dqn.replay.buffer import ReplayBuffer
from atari_dqn.seeds import Purpose, episode_seed

if TYPE_CHECKING:
    from atari_dqn.agents.policy import Policy
    from atari_dqn.training.loop import Loop

log = logging.getLogger("atari_dqn")

REDRAW_SECONDS = 5


@dataclass(frozen=True)
class Progress:
    """What a callback gets after every tick. Changes to `metadata` are saved with the run."""

    step: int
    updates: int
    loss: float | None
    finished: Sequence[Episode]
    policy: Policy
    metadata: dict[str, Any]
    evaluation: Evaluation | None = None  # if one was played after this tick
    metrics: dict[str, Any] | None = None  # the row of metrics.csv, if this tick wrote one
    infos: Sequence[dict[str, Any]] = ()  # what each environment's last step returned


Callback = Callable[[Progress], object]
"""Returns True to save and stop."""


class ReplayForecast:
    """Says once, after the warm-up, what the full replay will take."""

    needs_scores = False

    def __init__(self, config: Config, replay: ReplayBuffer, run: Path, say: Callable[[str], None]) -> None:
        self._config, self._replay, self._run, self._say = config, replay, run, say
        self._said = False

    def __call__(self, progress: Progress) -> None:
        if self._said or progress.loss is None:
            return
        self._said = True
        config, replay = self._config, self._replay
        per_step = replay.nbytes / len(replay)
        size = config.replay_size if config.budget else replay.room(config.steps)
        memory = per_step * size
        disk = memory * 1.1 if config.replay else 0  # the previous checkpoint keeps a few segments more
        self._say(
            f"The full replay ({size:,} steps) will need about {memory / 1e6:,.0f} MB of "
            f"memory and {disk / 1e6:,.0f} MB of disk ({per_step:,.0f} bytes a step so far)."
        )
        if memory + PROCESS_BYTES > usable_memory():
            log.warning("That will not fit in this machine's memory. Resume with a lower --replay-size.")
        if disk - replay.nbytes > shutil.disk_usage(self._run).free:
            log.warning("That will not fit on the disk. Free some space, or resume with --no-replay.")


class LiveCurve:
    """In a notebook, the run's scores as a picture that is drawn again as they come."""

    needs_scores = False

    def __init__(self, run: Path) -> None:
        from IPython.display import display

        self._run, self._drawn_at, self._changed = run, 0.0, True
        self._cell = display({"text/html": ""}, raw=True, display_id=True)

    def __call__(self, progress: Progress) -> None:
        self._changed |= bool(progress.metrics or progress.evaluation)
        if self._changed and time.monotonic() > self._drawn_at + REDRAW_SECONDS:
            self.close()

    def close(self) -> None:
        with suppress(InputError):  # a log that a user has spoiled must not cost the run
            self._cell.update({"text/html": outlook(self._run).picture()}, raw=True)
        self._drawn_at, self._changed = time.monotonic(), False


class LiveGame:
    """Shows the learning policy play a game of its own, at game speed, without holding training up."""

    needs_scores = False

    def __init__(self, config: Config, factory: EnvFactory | None, loop: Loop) -> None:
        self._arena = Arena(config, factory, rendering=True)
        self._steps = chain.from_iterable(
            self._arena.steps(
                lambda seen: loop.agent.published.play(seen),
                [episode_seed(config.seed, Purpose.ON_REQUEST, episode)],
                config.eval_epsilon,
            )
            for episode in count()
        )
        next(self._steps).env.game.render()  # refuses an environment that cannot
        self._window = Window()
        self._next_step_at = 0.0

    def __call__(self, progress: Progress) -> None:
        if self._window.open and time.monotonic() >= self._next_step_at:
            self._next_step_at = time.monotonic() + 1 / self._arena.game.steps_per_second
            self._window.show(next(self._steps).env.game.render())

    def close(self) -> None:
        self._window.close()
        self._arena.close()


def checked_metadata(metadata: Any) -> dict[str, Any]:
    """A copy, as it will come back after a resume."""
    try:
        return json.loads(json.dumps(dict(metadata), default=lambda numpy_value: numpy_value.tolist()))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"metadata must be a dict of JSON values: {error}.") from error
