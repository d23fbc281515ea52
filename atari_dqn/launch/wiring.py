"""The one place that builds a run from its parts."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache, partial

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.ddpg import DDPG
from atari_dqn.agents.dqn import DQN
from atari_dqn.agents.networks import build_custom, stock_network
from atari_dqn.agents.runtime import device_model, on_device, refuse_inexact_xla, start_tensorflow
from atari_dqn.envs.environments import Environments
from atari_dqn.evaluation.arena import Arena
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.own_parts import with_hyperparameters
from atari_dqn.launch.plan import Plan
from atari_dqn.launch.warm_start import settle_in, take_fitting_layers, take_weights
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import arithmetic, usable_cores
from atari_dqn.plumbing.terminal import StatusLine, in_notebook
from atari_dqn.runs.clock import Clock
from atari_dqn.training.loop import Loop
from atari_dqn.training.observers import LiveCurve, LiveGame, ReplayForecast
from atari_dqn.training.online import OnlineLoop
from atari_dqn.training.session import Session
from atari_dqn.training.stopping import StopRequests

log = logging.getLogger("atari_dqn")


def run_session(
    plan: Plan, extras: Extras, envs: Environments | None, stop: StopRequests, clock: Clock
) -> None:
    config, env_factory = plan.config, extras.env_factory
    with built_loop(plan, extras, envs) as (loop, machine), ExitStack() as stack:
        arena = cache(lambda: stack.enter_context(Arena(config, env_factory)))
        status, callbacks = StatusLine(extras.quiet), list(extras.callbacks)
        if loop.replay is not None:
            callbacks.append(ReplayForecast(config, loop.replay, plan.folder.path, status.say))
        if in_notebook() and not extras.quiet and envs:
            callbacks.append(stack.enter_context(closing(LiveCurve(plan.folder.path))))
        if extras.window:
            callbacks.append(stack.enter_context(closing(LiveGame(config, env_factory, loop))))
        session = Session(plan, loop, arena, stop, clock, machine, status, callbacks)
        with plan.folder.locked():
            session.run(extras.metadata or {}, plan.remarks)


@contextmanager
def built_loop(
    plan: Plan, extras: Extras, envs: Environments | None
) -> Iterator[tuple[Loop, dict[str, str]]]:
    """With a description of the machine that it computes on."""
    config, spaces, parts = plan.config, plan.identity.spaces, extras.parts
    own_graph = parts.keys() & {"network", "loss", "agent"}
    overlap = not own_graph and (config.threads > 1 or spaces.frames)
    threads, device = start_tensorflow(config.threads, config.device, overlap)
    threads = threads or usable_cores()
    if plan.new and threads != config.threads:
        log.warning("TensorFlow has already started with %d threads, so this run uses that many.", threads)
    if plan.saved and plan.saved.threads != config.threads != threads:
        raise InputError(
            f"TensorFlow has already started with {threads} threads. Steer them in a new process."
        )

    with ExitStack() as stack, on_device(device):
        agent = _build_agent(plan, extras, device, 0)
        if extras.offline_loop:
            loop = extras.offline_loop(config, agent)
        else:
            assert envs
            if not envs.spaces.fits(spaces):
                raise InputError(
                    f"The run has {spaces.describe()}, but its environment now has "
                    f"{envs.spaces.describe()}. Use the environment that it was started with."
                )
            envs.keeps_infos = bool(extras.callbacks)
            reward = with_hyperparameters(parts.get("reward"), config.own)
            reward = reward(config, spaces) if isinstance(reward, type) else reward
            make_agent = partial(_build_agent, replace(plan, donor=None), extras, device)
            loop = OnlineLoop(config, agent, envs, make_agent, reward)
            if plan.donor and not plan.donor.other_game:
                settle_in(plan.donor, loop, config)
        stack.enter_context(closing(loop))
        machine = arithmetic(device, threads) | device_model(device)
        machine["arithmetic"] = loop.agent.policy.source.arithmetic
        yield loop, machine


def _build_agent(plan: Plan, extras: Extras, device: str, step: int) -> Agent:
    config, spaces, parts = plan.config.grown(step), plan.identity.spaces, extras.parts
    factory = parts.get("network")
    network = build_custom(factory, config, spaces) if factory else stock_network(config, spaces)
    if config.xla:
        refuse_inexact_xla(network.model, device)
    if plan.donor and plan.donor.other_game:
        plan.remarks.append(take_fitting_layers(plan.donor, network.model, factory))
    elif plan.donor:
        take_weights(plan.donor, network.model, factory)
    loss = {"loss": with_hyperparameters(parts["loss"], config.own)} if "loss" in parts else {}
    kind = parts.get("agent", DQN if spaces.discrete else DDPG)
    agent = kind(config, spaces, network, with_hyperparameters(parts.get("exploration"), config.own), **loss)
    if not isinstance(agent, Agent):
        raise InputError(f"`agent` must make a DQN, a DDPG or a subclass of one, not {type(agent).__name__}.")
    return agent
