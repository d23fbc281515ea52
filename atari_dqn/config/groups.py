"""Every setting, in the small groups that the parts take. The defaults are an Atari agent, `fast-v3`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from atari_dqn.config.parts import HEADS, TORSOS
from atari_dqn.config.values import (
    Count,
    LowerCase,
    Milestones,
    NoneByName,
    Period,
    PositiveCount,
    Probability,
    Schedule,
    Seconds,
    Table,
    Widths,
    Workers,
    holds_switch,
    one_of,
)


def setting(
    default: Any, meaning: str, *, needs: str = "", free: bool = False, steerable: bool = False, **limits: Any
) -> Any:
    """`needs` lists the traits (see `config.TRAITS`) that a run must have for the setting to apply.

    A `free` setting does not change what is learned, so it may differ when a run is continued.
    A `steerable` one does, and `resume` changes it from that step on.
    """
    extra: dict[str, Any] = {"needs": needs.split(), "free": free, "steerable": steerable}
    return Field(default, description=meaning, json_schema_extra=extra, **limits)


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @field_validator("*", mode="before")
    @classmethod
    def _only_switches_are_true_or_false(cls, value: Any, info: ValidationInfo) -> Any:
        if cls.model_fields[info.field_name or ""].annotation is not bool and holds_switch(value):
            raise ValueError("is no switch, so it needs a value of its own kind")
        return value


class Seeded(Group):
    seed: Count = setting(0, "seed of every random stream", lt=2**30)


class WithOwn(Seeded):
    own: Table = setting({}, "hyperparameters of your own parts, as a JSON object", needs="online")


class Clock(Seeded):
    warmup_steps: Count = setting(5_000, "steps played before learning starts", needs="online")

    def steps_learned(self, step: int) -> int:
        """What every schedule counts in. It is negative during the warm-up."""
        return step - self.warmup_steps


class EnvSettings(WithOwn):
    """environment"""

    env: str = setting("", "Atari game, Gymnasium id, or module:Id-v0")
    env_args: Table = setting({}, "constructor arguments, as a JSON object", needs="gymnasium")
    envs: PositiveCount = setting(48, "environments that step together", needs="online", le=256)
    workers: Workers = setting(
        "auto",
        "processes that run the environments; 0 runs them in this one, and auto uses spare cores",
        needs="online",
        free=True,
    )
    sticky: Probability = setting(0.25, "chance per frame of repeating the last action", needs="atari")
    noops: Count = setting(30, "most frames of no action at the start of a game", needs="atari", le=1000)
    full_action_space: bool = setting(False, "offer all 18 actions, not only the game's own", needs="atari")
    mode: Annotated[Count | None, NoneByName] = setting(
        None, "the game's mode; none is its usual one", needs="atari"
    )
    difficulty: Annotated[Count | None, NoneByName] = setting(
        None, "its difficulty; none is its usual one", needs="atari"
    )
    frame_skip: PositiveCount = setting(4, "frames for which each action is held", needs="atari", le=60)
    frame_pool: PositiveCount = setting(
        2, "last frames whose brightest pixels are seen; a new run on pacman takes 4", needs="atari", le=16
    )
    rom: str = setting("", "a patched copy of the game, given at each launch", needs="atari", free=True)
    rom_sha256: str = setting("", "the hash of that file, which a new run records", needs="atari")
    wrapped: str = setting("", "the game under your wrappers, which a new run finds")
    auto_serve: bool = setting(
        True, "in evaluations, press FIRE at the start and after a lost life", needs="atari"
    )
    observe: Annotated[Literal["auto", "gray", "color", "stack", "ram"], LowerCase] = setting(
        "auto", "auto; gray or color for an image; stack for three grey frames; ram for a game's memory"
    )
    action_masks: bool = setting(
        False, "obey the environment's action masks; a new run does if it finds any", needs="gymnasium"
    )
    max_episode_steps: Count = setting(
        0, "steps after which an episode is truncated; 0 is the environment's own limit"
    )
    isolate: bool = setting(
        False, "give each environment a process; a new run does if it must", needs="gymnasium", free=True
    )
    restore_envs: bool = setting(
        True, "on resume, play open episodes again instead of starting new ones", needs="online", free=True
    )

    @property
    def game(self) -> str:
        """What its scores are compared as."""
        return self.wrapped or self.env


class ReplaySettings(Clock):
    """replay"""

    replay_size: PositiveCount = setting(
        200_000, "steps kept in replay", needs="online", steerable=True, le=10**8
    )
    first_replay_size: Count = setting(
        0,
        "keep only so many, or the newest third of the run if that is more; 0 is off",
        needs="online",
        steerable=True,
    )
    n_step: PositiveCount = setting(6, "rewards summed before bootstrapping", needs="online", le=100)
    gamma: Probability = setting(0.99, "discount per step")
    anneal_steps: Count = setting(
        250_000,
        "steps after warm-up in which the next two move to n_step and gamma; 0 is off",
        needs="online",
    )
    first_n_step: PositiveCount = setting(12, "n_step at the start of that time", needs="online", le=100)
    first_gamma: float = setting(0.97, "gamma at the start of that time", needs="online", ge=0, lt=1)
    discount_scale: Schedule = setting(
        1, "multiplies 1 - gamma, by steps after warm-up; a half looks twice as far ahead", needs="online"
    )
    chain: PositiveCount = setting(
        1, "transitions that are drawn in a row, each from where the last ends", needs="dqn online", le=32
    )
    window_steps: Count = setting(
        0,
        "consecutive steps that come with each transition, for a loss that needs them",
        needs="dqn online",
        le=100,
    )
    td_lambda: Probability = setting(
        1.0, "lambda of returns over those steps, or over n_step; 1 gives n-step returns", needs="dqn online"
    )
    scale_rewards: bool = setting(False, "learn from rewards in units of their mean size")
    clip_rewards: bool = setting(True, "or learn from the sign of each reward", needs="online")
    reward_power: Probability = setting(
        0.5, "multiply that sign by the reward's size, against a typical one, to this power", needs="online"
    )
    reward_limit: float = setting(
        0.0, "learn from rewards that are cut off at plus and minus this; 0 is off", needs="online", ge=0
    )
    life_loss_terminal: bool = setting(True, "learn as if a lost life ended the game", needs="atari online")
    life_loss_discount: Schedule = setting(
        "0:0,100k:0,300k:0.25",
        "but still count this share of the later rewards, by steps after warm-up",
        needs="atari online",
    )
    prioritized: bool = setting(True, "replay steps with large TD errors more often", needs="online")
    priority_exponent: Probability = setting(0.5, "alpha of prioritised replay", needs="online")
    importance_exponent: Schedule = setting(
        0.4, "beta of prioritised replay, by steps after warm-up", needs="online"
    )

    @property
    def window_length(self) -> int:
        return max(self.window_steps, self.n_step if self.td_lambda < 1 else 0)

    @property
    def reach(self) -> int:
        """The most consecutive steps that one transition, or one chain of them, can need."""
        n_step = max(self.n_step, self.first_n_step if self.anneal_steps else 0)
        return (self.chain - 1) * n_step + max(n_step, self.window_steps)


class NetworkSettings(Seeded):
    """network"""

    architecture: Annotated[str, one_of(TORSOS), LowerCase] = setting(
        "pooled", "light, pooled, deep, nature or impala for frames; mlp for vectors; board for small grids"
    )
    width: PositiveCount = setting(1, "multiplies the filters of each convolution", le=8)
    grow_at: Milestones = setting(
        (), "steps at which the pooled network gains a residual block, such as 1M,4M", needs="dqn online"
    )
    hidden: Widths = setting((256,), "widths of the dense layers, such as 256,256")
    dueling: bool = setting(True, "separate the state's value from the advantages", needs="dqn")
    head: Annotated[str, one_of(("auto", *HEADS)), LowerCase] = setting(
        "auto", f"{', '.join(HEADS)}; auto is quantile if there are quantiles, or else scalar", needs="dqn"
    )
    quantiles: Count = setting(
        16, "quantiles of the return to learn per action; 0 learns its mean alone", needs="dqn", le=256
    )
    atoms: Count = setting(51, "returns whose chances a categorical head gives", needs="dqn", ge=2, le=256)
    largest_return: float = setting(10.0, "those lie evenly between minus this and this", needs="dqn", gt=0)
    noisy: bool = setting(False, "explore with learned noise on the dense layers' weights", needs="dqn")
    layer_norm: bool = setting(True, "normalise the output of each dense layer")
    normalize: bool = setting(True, "centre and scale the input by the first batch")
    bfloat16: bool = setting(
        False, "learn with convolutions in bfloat16, at each launch whose processor has instructions for it"
    )

    @property
    def blocks(self) -> int:
        """Those that it has from the start."""
        return self.grow_at.count(0) if self.architecture == "pooled" else 0

    def grown(self, step: int) -> Self:
        """The network of this step, and the growth that is still to come."""
        return self.model_copy(update={"grow_at": tuple(max(0, each - step) for each in self.grow_at)})

    @property
    def head_name(self) -> str:
        return self.head if self.head != "auto" else "quantile" if self.quantiles else "scalar"


class LearningSettings(Clock):
    """learning"""

    batch_size: PositiveCount = setting(128, "transitions per update", le=4096)
    update_every: PositiveCount = setting(48, "steps per update", needs="online")
    learning_rate: Schedule = setting(
        "0:0,1k:4e-3,540k:4e-4,2400k:2e-4,9600k:1e-4",
        "the optimiser's rate: a number, or step:value points after warm-up",
        steerable=True,
    )
    optimizer: Annotated[Literal["adam", "soap", "soap-v2"], LowerCase] = setting(
        "soap-v2", "adam, or soap-v2, which learns more from an update; soap assumes 32 channels"
    )
    weight_decay: float = setting(0.1, "how fast kernels shrink, relative to the learning rate", ge=0, le=1)
    adam_epsilon: float = setting(1e-6, "the optimiser's epsilon", gt=0)
    max_grad_norm: float = setting(0.0, "limit of the gradient's global norm; 0 is off", ge=0)
    double: bool = setting(True, "double Q-learning targets", needs="dqn")
    shared_torso: bool = setting(
        False, "let the target network use the online network's torso, which saves passes", needs="dqn"
    )
    munchausen: Probability = setting(
        0.5, "share of an action's disadvantage that is taken off its reward; 0 is off", needs="dqn"
    )
    munchausen_temperature: float = setting(
        0.0, "softness of the policy in those targets; 0 is greedy", needs="dqn", ge=0
    )
    conservative: float = setting(
        0.0, "weight of a penalty on the Q-values of actions that were not taken", needs="dqn", ge=0
    )
    shift: Count = setting(2, "most pixels by which replayed frames are moved at random", needs="dqn", le=20)
    target_every: PositiveCount = setting(192, "steps between updates of the target network")
    tau: float = setting(0.2, "share of the online weights that such an update copies", gt=0, le=1)
    average: Probability = setting(
        0.1, "share of the updates so far over which the scored and saved policy is averaged; 0 is off"
    )
    reset_every: Count = setting(0, "steps between resets of the network; 0 is off", needs="dqn online")
    xla: bool = setting(False, "compile with XLA: on a CPU, faster for mlp and slower for convolutions")


class ExplorationSettings(Clock):
    """exploration"""

    epsilon: Schedule = setting(
        "0:1,40k:0.01",
        "chance of a random action, by steps after warm-up",
        needs="dqn online",
        steerable=True,
    )
    hold_actions: bool = setting(
        True, "repeat a random action for a random number of steps", needs="dqn online"
    )
    patience: Count = setting(
        0,
        "fewest steps without a reward after which training mixes in random play; 0 is off",
        needs="atari dqn online",
    )
    noise: Schedule = setting(
        "0:0.2,20k:0.05",
        "deviation of action noise, in half-ranges, by steps after warm-up",
        needs="ddpg",
        steerable=True,
    )
    decay: Annotated[Literal["linear", "exponential"], LowerCase] = setting(
        "linear", "linear or exponential: how epsilon or noise moves between points", needs="online"
    )


class EvaluationSettings(Seeded):
    """evaluation"""

    eval_every: Period = setting(
        "auto",
        "steps between evaluations; auto is early and then ever more rarely; 0 is off",
        needs="online",
        free=True,
    )
    eval_episodes: PositiveCount = setting(10, "episodes per evaluation", needs="online", free=True, le=10**5)
    eval_epsilon: Probability = setting(
        0.01, "chance of a random action in evaluations and the final score", needs="online", free=True
    )
    final_episodes: Count = setting(
        10, "episodes of the final score; 0 is off", needs="online", free=True, le=10**5
    )
    target_score: Annotated[float | None, NoneByName] = setting(
        None, "finish once the mean score reaches this; none is off", needs="online", free=True
    )
    target_metric: Annotated[Literal["evaluation", "training"], LowerCase] = setting(
        "evaluation",
        "what must reach the target: evaluation, or training (its last 100 episodes)",
        needs="online",
        free=True,
    )


class RunSettings(WithOwn):
    """run"""

    preset: Annotated[str, LowerCase] = setting("", "named set of defaults; chosen for the environment")
    label: str = setting("", "name of the run in reports and in its default folder", free=True, max_length=80)
    steps: PositiveCount = setting(600_000, "length of the run, in steps", free=True)
    budget: Seconds = setting(
        0, "or its length in time worked, such as 5m or 8h; 0 is off", needs="online", free=True
    )
    max_time: Seconds = setting(0, "pause this launch after so long, such as 8h; 0 is off", free=True)
    device: Annotated[Literal["auto", "cpu", "gpu"], LowerCase] = setting(
        "auto", "auto, cpu or gpu", free=True
    )
    threads: Count = setting(
        0, "TensorFlow's threads; 0 chooses from the usable cores", steerable=True, le=256
    )
    log_every: PositiveCount = setting(10_000, "steps per row of metrics.csv", free=True)
    keep_every: Count = setting(0, "steps between policies kept in policies/; 0 is off", free=True)
    checkpoint_seconds: Seconds = setting(120, "seconds between checkpoints; 0 is off", free=True)
    replay: bool = setting(
        True, "save and restore the replay; without it, resuming is not exact", needs="online", free=True
    )
    drop_replay: bool = setting(False, "delete the replay when the run finishes", needs="online", free=True)


GROUPS = (
    RunSettings,
    EnvSettings,
    NetworkSettings,
    LearningSettings,
    ExplorationSettings,
    ReplaySettings,
    EvaluationSettings,
)
