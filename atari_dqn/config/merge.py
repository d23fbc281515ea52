"""The one merge that settles a new run: defaults < preset < environment < donor < machine < user."""

from collections.abc import Collection
from typing import Any, NamedTuple

from atari_dqn.config.checks import refuse_unfit, smallest_replay
from atari_dqn.config.config import Config, refuse_inapplicable, refuse_retired, saved_config
from atari_dqn.config.files import read_preset
from atari_dqn.config.parts import TORSOS
from atari_dqn.plumbing.machine import PROCESS_BYTES, possible_threads, usable_cores, usable_memory
from atari_dqn.spaces import Spaces

Layer = dict[str, Any]
PRESET_BY_ENV = {"cartpole": "cartpole-v3", "merton": "merton-v2"}
LONG_REPLAYS = ("atari", "long-v3")  # presets whose replay yields to the memory at any length
FRAME_BYTES, SMALLEST_REPLAY = 700, 50_000  # a step of the busiest game that was measured; steps


class Settled(NamedTuple):
    config: Config
    sources: dict[str, str]  # the layer that gave each setting, unless it has its default


def merge(
    preset: str,
    environment: Layer,
    donor: Layer,
    user: Layer,
    spaces: Spaces,
    traits: Collection[str],
    own_network: bool = False,
) -> Settled:
    """`preset` is the usual one for this job, which the donor and the user may replace too."""
    refuse_retired(Config(**user))
    refuse_inapplicable(user, traits)
    user = {name: value for name, value in user.items() if value or name not in ("threads", "preset")}
    name = user.get("preset") or donor.get("preset") or preset
    layers = {"preset": read_preset(name) | {"preset": name}, "environment": environment, "donor": donor}
    unfit = _giving_way(saved_config(_flat(layers | {"user": user})), user, traits)
    for source in "preset", "donor":
        layers[source] = {name: value for name, value in layers[source].items() if name not in unfit}
    machine = machine_layer(_flat(layers | {"user": user}), spaces)
    layers |= {"machine": machine, "user": user}
    config = saved_config(_flat(layers))
    refuse_unfit(config, spaces, "online" in traits, own_network)
    return Settled(config, {setting: source for source, layer in layers.items() for setting in layer})


def _giving_way(config: Config, user: Layer, traits: Collection[str]) -> set[str]:
    """Parts of a recipe that do not fit the environment or the user's settings, or would undo those."""
    clashes = {
        "grow_at": config.architecture != "pooled",
        "chain": config.batch_size % config.chain or config.td_lambda < 1,
        "first_replay_size": "replay_size" in user or config.first_replay_size < smallest_replay(config),
        "discount_scale": "gamma" in user,
        "patience": "atari" not in traits or config.action_masks,
    }
    return {name for name, clash in clashes.items() if clash}


def _flat(layers: dict[str, Layer]) -> Layer:
    return {name: value for layer in layers.values() for name, value in layer.items()}


def usual_preset(env: str, spaces: Spaces, traits: Collection[str]) -> str:
    if "online" not in traits:
        return "offline-frames" if spaces.frames else "offline"
    if "atari" in traits and spaces.discrete:
        return "atari" if spaces.frames else "ram-v2"
    if spaces.frames:
        return "pixels-v2"
    if not spaces.discrete:
        return "continuous-v2"
    return PRESET_BY_ENV.get(env.lower().rpartition("-v")[0], "vector-v2")


def machine_layer(chosen: Layer, spaces: Spaces) -> Layer:
    """What suits this machine, given all that the other layers have chosen."""
    config = saved_config(chosen)
    torso = TORSOS[config.architecture]
    layer: Layer = {"threads": config.threads or possible_threads(torso.threads(usable_cores()))}
    step_bytes = FRAME_BYTES * spaces.channels if spaces.frames else 8 * spaces.observation_shape[0] + 50
    room = max(SMALLEST_REPLAY, config.warmup_steps, (usable_memory() - PROCESS_BYTES) // 2 // step_bytes)
    if (config.budget or config.preset in LONG_REPLAYS) and room < config.replay_size:
        layer["replay_size"] = room
    # The presets for vectors use XLA, which slows convolutions down.
    return layer | ({"xla": False} if torso.board else {})
