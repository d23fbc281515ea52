"""From what a user gave to the settings of a new run. No run folder is looked at."""

from collections.abc import Collection
from typing import Any

from atari_dqn.config.config import Config, flag, refuse_inapplicable
from atari_dqn.config.files import newest_preset
from atari_dqn.config.limits import refuse_oversized
from atari_dqn.config.parts import HEADS, TORSOS
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import possible_threads
from atari_dqn.spaces import Spaces

PRESET_BY_ENV = {"cartpole": "cartpole", "merton": "merton"}


def resolve(
    given: dict[str, Any],
    spaces: Spaces,
    traits: Collection[str],
    cores: int,
    inherited: dict[str, Any] | None = None,
    own_network: bool = False,
) -> Config:
    """What is given beats what is `inherited` from a donor or from data, and that beats the preset."""
    preset = newest_preset(choose_preset_family(given.get("env", ""), spaces, traits))
    config = Config(**{"preset": preset} | (inherited or {}) | given)
    torso = TORSOS[config.architecture]
    if "online" in traits and config.preset.startswith("offline"):
        raise InputError(f"The preset {config.preset} is for `offline train`. Leave out --preset.")
    refuse_inapplicable(given, traits)
    if "online" in traits:
        refuse_conflicts(config)
        _refuse_clashing_parts(config)
    refuse_oversized(config, spaces)
    if config.shift and not spaces.frames:
        raise InputError(f"--shift moves frames, and does not fit {spaces.describe()}. Use --shift 0.")
    if HEADS[config.head_name] == "quantiles" and not config.quantiles:
        raise InputError(f"--head {config.head} needs a number of quantiles. Add --quantiles, such as 16.")
    if not torso.fits(spaces) and not own_network:
        fitting = next(name for name in TORSOS if TORSOS[name].fits(spaces))
        raise InputError(
            f"--architecture {config.architecture} (preset {config.preset}) does not fit "
            f"{spaces.describe()}. Leave out --preset and --architecture, or use --architecture {fitting}."
        )
    # The presets for vectors use XLA, which slows convolutions down.
    xla = config.xla and (not torso.board or "xla" in given)
    return config.replace(xla=xla, threads=config.threads or possible_threads(torso.threads(cores)))


def _refuse_clashing_parts(config: Config) -> None:
    if config.reset_every and config.average:
        raise InputError("An average would mix the weights from before and after a reset. Add --average 0.")
    if config.td_lambda < 1 and config.anneal_steps and config.first_n_step != config.n_step:
        raise InputError(
            f"--td-lambda mixes a fixed number of steps, so n cannot be annealed. "
            f"Add --first-n-step {config.n_step}."
        )


def choose_preset_family(env: str, spaces: Spaces, traits: Collection[str]) -> str:
    if "online" not in traits:
        return "offline-frames" if spaces.frames else "offline"
    if "atari" in traits and spaces.discrete:
        return "fast" if spaces.frames else "ram"
    if spaces.frames:
        return "pixels"
    if not spaces.discrete:
        return "continuous"
    return PRESET_BY_ENV.get(env.lower().rpartition("-v")[0], "vector")


def refuse_conflicts(config: Config) -> None:
    """Rules for training in an environment. They hold between resolved settings only."""
    smallest = max(config.warmup_steps, config.batch_size, (config.reach + 1) * config.envs)
    if config.replay_size < smallest:
        raise InputError(
            f"--replay-size {config.replay_size} cannot hold the warm-up ({config.warmup_steps}), a batch "
            f"({config.batch_size}) and --n-step + 1 steps of every environment. "
            f"Raise it to {smallest}, or lower --warmup-steps or the others."
        )
    if config.td_lambda < 1 and config.window_length < 2:
        raise InputError("--td-lambda mixes the returns of several steps. Raise --n-step above 1.")
    if config.workers != "auto" and config.workers > config.envs:
        raise InputError(f"--workers {config.workers} exceeds --envs {config.envs}. Lower --workers.")
    if config.target_score is not None and config.target_metric == "evaluation" and not config.eval_every:
        raise InputError("--target-score needs evaluations. Set --eval-every, or --target-metric training.")
    if config.decay == "exponential":
        for name in ("epsilon", "noise"):
            if any(level == 0 for _, level in getattr(config, name)):
                raise InputError(f"--decay exponential never reaches 0. Keep {flag(name)} above it.")
