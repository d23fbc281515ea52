"""Gives a new agent the weights of its donor."""

import logging

import keras
import numpy as np

from atari_dqn.agents.ddpg import DDPG
from atari_dqn.agents.networks import NetworkFactory, as_taken
from atari_dqn.agents.variables import variable_names
from atari_dqn.config.config import Config
from atari_dqn.launch.donors import Donor
from atari_dqn.plumbing.errors import InputError
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.spaces import Spaces
from atari_dqn.training.online import OnlineLoop

log = logging.getLogger("atari_dqn")


def take_weights(donor: Donor, model: keras.Model, factory: NetworkFactory | None) -> None:
    theirs = donor.policy.load(factory).network
    weights = theirs.get_weights()
    if len(weights) != len(model.weights):  # a plain head becomes a dueling one's advantages
        named = zip(variable_names(theirs), weights, strict=False)
        by_name = {name.replace("q_values/", "advantages/"): array for name, array in named}
        ours = dict(zip(variable_names(model), model.get_weights(), strict=False))
        lacking = {name.partition("/")[0] for name in ours.keys() - by_name.keys()}
        if lacking == {"value"} and by_name.keys() < ours.keys():
            weights = list((ours | by_name).values())
    if fits := [np.shape(array) for array in weights] == [tuple(weight.shape) for weight in model.weights]:
        model.set_weights(weights)
    if not (fits and _rank_alike(model, theirs, donor.policy.identity.spaces)):
        remedy = "Leave out the network's settings, such as --hidden, and the run takes them from it."
        if donor.policy.bare:
            remedy = "It does not say which. Give the --preset or the network's settings that made it."
            remedy += " If it has grown, give --grow-at a 0 for each residual block."
        raise InputError(
            f"{donor.policy.file} is another network than this run's. {remedy} "
            "For a network of your own, pass that again."
        )


def _rank_alike(one: keras.Model, other: keras.Model, spaces: Spaces) -> bool:
    """Weights of the right shapes may still mean something else, as logits do in place of quantiles."""
    rng, shape = np.random.default_rng(0), (2, *spaces.input_shape)
    seen = (rng.random(shape) * (255 if spaces.frames else 1)).astype(spaces.observation_dtype)
    ours, theirs = (np.asarray(model(as_taken(model, seen)), np.float32) for model in (one, other))
    # A dueling head may move all actions alike, and bfloat16 rounds.
    return bool(np.ptp(ours - theirs, axis=1).max() <= 0.05 * np.abs(theirs).max() + 1e-6)


def take_fitting_layers(donor: Donor, model: keras.Model, factory: NetworkFactory | None) -> str:
    """From another game, whose values say nothing here, so the outputs start afresh. Says what it took."""
    theirs = {layer.name: layer.get_weights() for layer in donor.policy.load(factory).network.layers}
    *hidden, last = [layer for layer in model.layers if layer.weights]
    taken, fresh = [], []
    for layer in hidden:
        is_output = isinstance(layer, keras.layers.Dense) and isinstance(
            layer.kernel_initializer, keras.initializers.Zeros
        )
        shapes = [array.shape for array in theirs.get(layer.name, ())]
        if not is_output and shapes == [tuple(weight.shape) for weight in layer.weights]:
            layer.set_weights(theirs[layer.name])
            taken += [layer.name] * bool(layer.trainable_weights)
        else:
            fresh += [layer.name] * bool(layer.trainable_weights)
    if not taken:
        raise InputError(
            f"No layer of {donor.policy.file} fits this network. Leave out the network's settings."
        )
    return (
        f"That is a policy for {donor.policy.config.game}. The run takes its layers {', '.join(taken)}, "
        f"and starts afresh with {', '.join([*fresh, last.name])}."
    )


def settle_in(donor: Donor, loop: OnlineLoop, config: Config) -> None:
    loop.replay.typical_reward.restore(donor.policy.origin.typical_reward)  # its Q-values are in this unit
    # The replay is empty, and at its full rate the agent would forget all that is not in it yet.
    agent, room = loop.agent, loop.replay.room(0)
    agent.ease_in(config.warmup_steps, min(room, donor.step or room))
    folder = donor.policy.folder
    if isinstance(agent, DDPG) and folder:
        try:
            saved = Checkpoints(folder.path).newest(with_replay=False).state()["agent"]["variables"]
        except InputError:
            log.warning("%s has no usable checkpoint, so the critic starts afresh.", folder.path)
        else:
            agent.take_critic(saved["critic online"])
