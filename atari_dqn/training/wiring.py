"""The one place that builds a run from its parts."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.ddpg import DDPG
from atari_dqn.agents.dqn import DQN
from atari_dqn.agents.networks import build_custom, build_network
from atari_dqn.agents.runtime import device_model, on_device, start_tensorflow
from atari_dqn.envs.environments import Environments
from atari_dqn.errors import InputError
from atari_dqn.evaluation.arena import Arena
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.machine import arithmetic, usable_cores
from atari_dqn.training.loop import Loop
from atari_dqn.training.observers import LiveGame, ReplayForecast
from atari_dqn.training.online import OnlineLoop
from atari_dqn.training.plan import Extras, Plan
from atari_dqn.training.session import Session
from atari_dqn.training.stopping import StopRequests

log = logging.getLogger("atari_dqn")


def run_session(plan: Plan, extras: Extras, stop: StopRequests) -> None:
    stock = not extras.parts.keys() & {"network", "loss", "agent"}
    overlap = stock and (plan.config.threads > 1 or plan.identity.spaces.frames)
    threads, device = start_tensorflow(plan.config.threads, plan.config.device, overlap)
    threads = threads or usable_cores()
    if plan.new and threads != plan.config.threads:
        log.warning("TensorFlow has already started with %d threads, so this run uses that many.", threads)
        if plan.chose_threads:
            plan = replace(plan, config=plan.config.replace(threads=threads))
    config, env_factory = plan.config, extras.parts.get("env_factory")

    with ExitStack() as stack, on_device(device):
        loop: Loop
        if extras.offline_loop:
            loop = extras.offline_loop(config, _build_agent(plan, extras))
        else:
            envs = stack.enter_context(Environments(config, env_factory))
            if not envs.spaces.fits(plan.identity.spaces):
                raise InputError(
                    f"The run has {plan.identity.spaces.describe()}, but its environment now has "
                    f"{envs.spaces.describe()}. Use the environment that it was started with."
                )
            envs.keeps_infos = bool(extras.callbacks)
            loop = OnlineLoop(config, _build_agent(plan, extras), envs)
        stack.enter_context(closing(loop))
        arena = cache(lambda: stack.enter_context(Arena(config, env_factory)))
        machine = arithmetic(device, threads) | device_model(device) | {"arithmetic": loop.agent.arithmetic}
        session = Session(plan, extras, loop, arena, stop, machine)

        callbacks = list(extras.callbacks)
        if loop.replay is not None:
            callbacks.append(ReplayForecast(config, loop.replay, plan.folder.path, session.status.say))
        if extras.window:
            callbacks.append(stack.enter_context(closing(LiveGame(config, env_factory, loop.agent.policy))))
        with plan.folder.locked():
            session.run(callbacks)


def _build_agent(plan: Plan, extras: Extras) -> Agent:
    config, spaces, parts = plan.config, plan.identity.spaces, extras.parts
    factory = parts.get("network")
    network = build_custom(factory, config, spaces) if factory else build_network(config, spaces)
    if plan.new and extras.init_from:
        donor = SavedPolicy.find(extras.init_from, env=config.env)
        weights = donor.load(factory).network.get_weights()
        if [array.shape for array in weights] != [tuple(weight.shape) for weight in network.weights]:
            raise InputError(
                f"{donor.file} is another network than this run's. "
                "Leave out the network's settings, such as --hidden, and the run takes them from it."
            )
        network.set_weights(weights)
    exploration = parts.get("exploration")
    if "loss" in parts:
        return DQN(config, spaces, network, exploration, partial(parts["loss"], **config.own))
    agent = parts.get("agent", DQN if spaces.discrete else DDPG)(config, spaces, network, exploration)
    if not isinstance(agent, Agent):
        raise InputError(f"`agent` must make a DQN, a DDPG or a subclass of one, not {type(agent).__name__}.")
    return agent
