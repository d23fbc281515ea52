"""The protocol of the Atari 100k benchmark (Kaiser et al., 2020), scored as by Agarwal et al. (2021)."""

from collections.abc import Callable

from atari_dqn.config.config import Config
from atari_dqn.plumbing.errors import InputError

STEPS = 100_000
FIXED = {"steps": STEPS, "budget": 0, "sticky": 0}
SCORING = {"final_episodes": 100, "eval_epsilon": 0.001, "auto_serve": False}  # these give way to a sweep's


def under_protocol(config: Config, resolve: Callable[[Config], Config]) -> Config:
    given = config.given()
    if broken := [name for name, value in FIXED.items() if given.get(name, value) != value]:
        raise InputError(
            f"The Atari 100k protocol is {STEPS:,} steps without sticky actions. "
            f'Remove `{broken[0]}`, or add protocol = "none" beside `games` to take only its games.'
        )
    config = Config(**SCORING | given | {"steps": STEPS, "sticky": 0})
    # A run ends with a whole tick, so only these numbers of environments make exactly that many steps.
    envs = max(count for count in range(1, resolve(config).envs + 1) if STEPS % count == 0)
    if given.get("envs", envs) != envs:
        raise InputError(
            f"{config.envs} environments cannot make exactly {STEPS:,} steps. Use envs = {envs}."
        )
    return Config(**config.given() | {"envs": envs})
