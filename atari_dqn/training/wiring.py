"""The one place that builds a run from its parts."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.ddpg import DDPG
from atari_dqn.agents.dqn import DQN
from atari_dqn.agents.networks import build_custom, build_network
from atari_dqn.agents.runtime import on_device, start_tensorflow
from atari_dqn.envs.environments import Environments
from atari_dqn.errors import InputError
from atari_dqn.evaluation.arena import Arena
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.machine import arithmetic, usable_cores
from atari_dqn.training.experience import Experience, LivePlay
from atari_dqn.training.loop import Loop
from atari_dqn.training.observers import LiveGame, ReplayForecast
from atari_dqn.training.plan import Extras, Plan
from atari_dqn.training.session import Session
from atari_dqn.training.stopping import StopRequests

log = logging.getLogger("atari_dqn")


def run_session(plan: Plan, extras: Extras, stop: StopRequests) -> None:
    threads, device = start_tensorflow(plan.config.threads, plan.config.device, overlap=not extras.network)
    threads = threads or usable_cores()
    if plan.new and threads != plan.config.threads:
        log.warning("TensorFlow has already started with %d threads, so this run uses that many.", threads)
        if plan.chose_threads:
            plan = replace(plan, config=plan.config.replace(threads=threads))
    config = plan.config
    machine = arithmetic(device, threads)

    with ExitStack() as stack, on_device(device):
        experience: Experience
        if extras.logged_data:
            experience = extras.logged_data(config)
        else:
            experience = LivePlay(config, stack.enter_context(Environments(config, extras.env_factory)))
        if not experience.spaces.fits(plan.identity.spaces):
            raise InputError(
                f"The run has {plan.identity.spaces.describe()}, but its environment now has "
                f"{experience.spaces.describe()}. Use the environment that it was started with."
            )
        agent = _build_agent(plan, extras)
        loop = stack.enter_context(closing(Loop(config, agent, experience)))
        arena = cache(lambda: stack.enter_context(Arena(config, extras.env_factory)))
        session = Session(plan, extras, loop, arena, stop, machine)

        callbacks = list(extras.callbacks)
        if experience.replay is not None:
            callbacks.append(ReplayForecast(config, experience.replay, plan.folder.path, session.display.say))
        if extras.window:
            callbacks.append(stack.enter_context(closing(LiveGame(config, extras.env_factory, agent.policy))))
        with plan.folder.locked():
            session.run(callbacks)


def _build_agent(plan: Plan, extras: Extras) -> Agent:
    config, spaces = plan.config, plan.identity.spaces
    network = (
        build_custom(extras.network, config, spaces) if extras.network else build_network(config, spaces)
    )
    if plan.new and extras.init_from:
        donor = SavedPolicy.find(extras.init_from)
        weights = donor.load(extras.network).network.get_weights()
        if [array.shape for array in weights] != [tuple(weight.shape) for weight in network.weights]:
            raise InputError(
                f"{donor.file} is another network than this run's. Use the same --architecture, --hidden, "
                f"--dueling, --layer-norm and --normalize as it (preset {donor.config.preset})."
            )
        network.set_weights(weights)
    return (DQN if spaces.discrete else DDPG)(config, spaces, network, extras.exploration)
