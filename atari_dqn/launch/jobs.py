"""The `train` and `resume` jobs."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.config.config import Config
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.environments import Environments
from atari_dqn.evaluation.outlook import outlook
from atari_dqn.evaluation.screens import require_display
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.own_parts import KINDS, load_callbacks, load_parts
from atari_dqn.launch.plan import Plan, plan_resume, plan_training
from atari_dqn.plumbing.startup import load_tensorflow
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.clock import Clock
from atari_dqn.runs.status import final_score, work_left
from atari_dqn.training.observers import Callback, checked_metadata
from atari_dqn.training.stopping import StopRequests

if TYPE_CHECKING:
    from atari_dqn.agents.agent import Agent
    from atari_dqn.agents.exploration import Exploration
    from atari_dqn.agents.networks import NetworkFactory

log = logging.getLogger("atari_dqn")

Loss = Callable[..., Any] | Mapping[str, Any] | str  # one term, or several by name


@dataclass(frozen=True)
class Result:
    """`status` is "finished", "paused" (by `max_time`) or "stopped" (by `signal`, or else a callback)."""

    run: Path
    status: str
    step: int
    metadata: dict[str, Any]
    signal: int | None = None
    final_score: float | None = None
    best_score: float | None = None  # of the periodic evaluations

    def _repr_html_(self) -> str:
        return f"<p>{self.status.capitalize()} at step {self.step:,}.</p>{outlook(self.run).html()}"


def train(
    config: Config,
    run: str | Path | None = None,
    *,
    callbacks: Sequence[Callback | str] = (),
    metadata: dict[str, Any] | None = None,
    init_from: str | Path | None = None,
    env_factory: EnvFactory | str | None = None,
    network: NetworkFactory | str | None = None,
    exploration: Exploration | str | None = None,
    window: bool = False,
    quiet: bool = False,
    loss: Loss | None = None,
    agent: Callable[..., Agent] | str | None = None,
    reward: Callable[..., Any] | str | None = None,
    wrapper: Callable[..., Any] | str | None = None,
) -> Result:
    """Trains in the folder `run`. The same call again continues the run, or leaves it alone if finished.

    `metadata` and `init_from` apply when the run starts. See docs/python.md for the rest.
    """
    metadata = checked_metadata(metadata or {})
    parts = _parts(env_factory, network, exploration, loss, agent, reward, wrapper)
    extras = Extras(parts, load_callbacks(callbacks), metadata, init_from, window, quiet)
    return launch(lambda: plan_training(config, run, extras), extras)


def resume(
    run: str | Path,
    *,
    callbacks: Sequence[Callback | str] = (),
    env_factory: EnvFactory | str | None = None,
    network: NetworkFactory | str | None = None,
    exploration: Exploration | str | None = None,
    window: bool = False,
    quiet: bool = False,
    loss: Loss | None = None,
    agent: Callable[..., Agent] | str | None = None,
    reward: Callable[..., Any] | str | None = None,
    wrapper: Callable[..., Any] | str | None = None,
    **settings: Any,
) -> Result:
    """Continues a run with its saved settings. `settings` may change the free ones, or steer it."""
    parts = _parts(env_factory, network, exploration, loss, agent, reward, wrapper)
    extras = Extras(parts, load_callbacks(callbacks), window=window, quiet=quiet)
    return launch(lambda: plan_resume(Config(**settings), run, extras), extras)


def _parts(*parts: Any) -> dict[str, Any]:
    return load_parts(**dict(zip(KINDS, parts, strict=True)))


def launch(make_plan: Callable[[], Plan], extras: Extras) -> Result:
    with StopRequests(extras.launched) as stop, Clock() as clock:
        plan = make_plan()
        folder, stop.max_seconds = plan.folder, plan.config.max_time
        folder.require_free()
        if extras.window:
            require_display()
        if plan.changed_parts:
            log.warning(
                "%s is not the run that this call would make: %s.", folder.path, "; ".join(plan.changed_parts)
            )
        if plan.new or _has_work(plan):
            with (
                nullcontext()
                if extras.offline_loop
                else Environments(plan.config, extras.env_factory) as envs
            ):
                load_tensorflow(plan.config.device)
                from atari_dqn.launch.wiring import run_session

                run_session(plan, extras, envs, stop, clock)
        summary = Checkpoints(folder.path).newest(verify=False).summary
        status = "finished"
        if work_left(folder, folder.config() if plan.config.budget else plan.config, summary).unfinished:
            status = "stopped" if stop.signal or stop.callback_asked else "paused"
        final = final_score(folder, summary)
        scores = final["mean"] if final else None, summary["best_score"]
        return Result(folder.path, status, summary["step"], summary["metadata"], stop.signal, *scores)


def _has_work(plan: Plan) -> bool:
    """Found without loading TensorFlow."""
    newest = Checkpoints(plan.folder.path).newest(with_replay=False)
    return bool(newest.passed_over or work_left(plan.folder, plan.config, newest.summary))
