"""Rules between settings, and between settings and an environment."""

import math
from itertools import pairwise

from atari_dqn.config.config import Config, flag
from atari_dqn.config.parts import HEADS, TORSOS
from atari_dqn.plumbing.errors import InputError
from atari_dqn.spaces import Spaces

MOST_BATCH_BYTES, MOST_WEIGHTS = 2 * 10**9, 200_000_000


def refuse_unfit(config: Config, spaces: Spaces, online: bool, own_network: bool) -> None:
    """For a new run."""
    if online and config.preset.startswith("offline"):
        raise InputError(f"The preset {config.preset} is for `offline train`. Leave out --preset.")
    if online:
        refuse_conflicts(config)
        _refuse_clashing_parts(config)
    _refuse_oversized(config, spaces)
    if not TORSOS[config.architecture].fits(spaces) and not own_network:
        fitting = next(name for name in TORSOS if TORSOS[name].fits(spaces))
        raise InputError(
            f"--architecture {config.architecture} (preset {config.preset}) does not fit "
            f"{spaces.describe()}. Leave out --preset and --architecture, or use --architecture {fitting}."
        )
    if any(config.grow_at) and (own_network or config.architecture != "pooled"):
        raise InputError("Only the stock pooled network grows. Give --grow-at none.")
    if config.shift and not spaces.frames:
        raise InputError(f"--shift moves frames, and does not fit {spaces.describe()}. Use --shift 0.")
    if HEADS[config.head_name] == "quantiles" and not config.quantiles:
        raise InputError(f"--head {config.head} needs a number of quantiles. Add --quantiles, such as 16.")


def _refuse_clashing_parts(config: Config) -> None:
    if config.reset_every and config.average:
        raise InputError("An average would mix the weights from before and after a reset. Add --average 0.")
    if config.patience and config.action_masks:
        raise InputError("The random play of --patience would ignore the action masks. Give --patience 0.")
    if config.batch_size % config.chain:
        raise InputError(
            f"--chain {config.chain} must divide --batch-size {config.batch_size}. Change either."
        )
    if config.td_lambda < 1 and config.chain > 1:
        raise InputError("--td-lambda does not end its returns where a chain goes on. Add --chain 1.")
    if config.td_lambda < 1 and config.anneal_steps and config.first_n_step != config.n_step:
        raise InputError(
            f"--td-lambda mixes a fixed number of steps, so n cannot be annealed. "
            f"Add --first-n-step {config.n_step}."
        )


def smallest_replay(config: Config) -> int:
    return max(config.warmup_steps, config.batch_size, (config.reach + 1) * config.envs)


def refuse_conflicts(config: Config) -> None:
    """Rules for training in an environment. They hold between resolved settings only."""
    smallest = smallest_replay(config)
    if config.replay_size < smallest:
        raise InputError(
            f"--replay-size {config.replay_size} cannot hold the warm-up ({config.warmup_steps}), a batch "
            f"({config.batch_size}) and {config.reach + 1} steps of every environment. "
            f"Raise it to {smallest}, or lower --warmup-steps or the others."
        )
    if 0 < config.first_replay_size < smallest:
        raise InputError(f"--first-replay-size must hold the warm-up too. Raise it to {smallest}, or give 0.")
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


def _refuse_oversized(config: Config, spaces: Spaces) -> None:
    """Settings that are each in range can still ask for more memory together than a machine has."""
    inputs, per_action = math.prod(spaces.observation_shape), getattr(config, HEADS[config.head_name], 1)
    samples = math.ceil(config.envs / config.update_every) * config.batch_size
    observation_bytes = (2 + config.window_length) * samples * inputs * (1 if spaces.frames else 4)
    quantile_bytes = 16 * config.batch_size * per_action**2  # each against each, a few times over
    if (needed := observation_bytes + quantile_bytes) > MOST_BATCH_BYTES:
        raise InputError(
            f"One tick's batches would take {needed / 1e9:,.1f} GB, and the limit is "
            f"{MOST_BATCH_BYTES / 1e9:g}. Lower --batch-size, --envs or --quantiles, or raise --update-every."
        )
    first = TORSOS[config.architecture].features or inputs * (16 if config.architecture == "board" else 1)
    first *= 1 if config.architecture == "mlp" else config.width
    widths = [first, *config.hidden, spaces.outputs * per_action]
    if (weights := sum(map(math.prod, pairwise(widths)))) > MOST_WEIGHTS:
        raise InputError(
            f"The dense layers would have about {weights:,} weights, and the limit is {MOST_WEIGHTS:,}. "
            "Give --hidden fewer or narrower layers."
        )
