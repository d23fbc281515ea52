"""The `train` and `resume` jobs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.config.config import Config
from atari_dqn.envs import names
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.evaluation.screens import require_display
from atari_dqn.runs.checkpoints import Checkpoint, Checkpoints
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import is_finished
from atari_dqn.training.observers import Callback
from atari_dqn.training.plan import Extras, Plan, checked_metadata, plan_continuation, plan_training
from atari_dqn.training.stopping import StopRequests

if TYPE_CHECKING:
    from atari_dqn.agents.exploration import Exploration
    from atari_dqn.agents.networks import NetworkFactory


@dataclass(frozen=True)
class Result:
    """`status` is "finished", "paused" (by `max_time`) or "stopped" (by `signal`, or else a callback)."""

    run: Path
    status: str
    step: int
    metadata: dict[str, Any]
    signal: int | None = None


def train(
    config: Config,
    run: str | Path | None = None,
    *,
    callbacks: Sequence[Callback] = (),
    metadata: dict[str, Any] | None = None,
    init_from: str | Path | None = None,
    env_factory: EnvFactory | None = None,
    network: NetworkFactory | None = None,
    exploration: Exploration | None = None,
    window: bool = False,
    quiet: bool = False,
) -> Result:
    """Trains in the folder `run`. The same call again continues the run, or leaves it alone if finished.

    `metadata` and `init_from` apply when the run starts. See docs/python.md for the rest.
    """
    metadata = checked_metadata(metadata or {})
    extras = Extras(env_factory, network, exploration, callbacks, metadata, init_from, window, quiet)
    return launch(lambda: plan_training(config, run, extras), extras)


def resume(
    run: str | Path,
    *,
    callbacks: Sequence[Callback] = (),
    env_factory: EnvFactory | None = None,
    network: NetworkFactory | None = None,
    exploration: Exploration | None = None,
    window: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Continues a run with its saved settings. `settings` may change the free ones, such as `steps`."""
    given = Config(**settings).given()
    extras = Extras(env_factory, network, exploration, callbacks, window=window, quiet=quiet)
    return launch(lambda: plan_continuation(RunFolder(run), names.canonical(given), extras), extras)


def launch(make_plan: Callable[[], Plan], extras: Extras) -> Result:
    with StopRequests(extras.launched) as stop:
        plan = make_plan()
        stop.max_seconds = plan.config.max_time
        plan.folder.require_free()
        if extras.window:
            require_display()
        last = None if plan.new else _finished_checkpoint(plan)
        if not last:
            from atari_dqn.training.wiring import run_session

            run_session(plan, extras, stop)
            last = Checkpoints(plan.folder.path).newest(verify=False)
        finished = is_finished(plan.folder, plan.config, last.summary)
        status = "finished" if finished else "stopped" if stop.signal or stop.callback_asked else "paused"
        return Result(plan.folder.path, status, last.summary["step"], last.summary["metadata"], stop.signal)


def _finished_checkpoint(plan: Plan) -> Checkpoint | None:
    """The last checkpoint of a run that has nothing left to do, found without loading TensorFlow."""
    folder, config, checkpoints = plan.folder, plan.config, Checkpoints(plan.folder.path)
    last = checkpoints.newest(verify=False)
    if not is_finished(folder, config, last.summary) or (config.drop_replay and last.has_replay):
        return None
    whole = not checkpoints.newest(with_replay=False).passed_over
    return last if whole and folder.model_file.exists() else None
