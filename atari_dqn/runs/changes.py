"""The record of how a run was steered: which setting changed at which step."""

from typing import TypedDict

from atari_dqn.config.config import Config, flag, steerable_settings
from atari_dqn.config.values import as_typed


class Change(TypedDict):
    step: int
    setting: str
    was: str
    now: str


def changes_between(saved: Config, config: Config, step: int) -> list[Change]:
    return [
        Change(
            step=step, setting=name, was=as_typed(getattr(saved, name)), now=as_typed(getattr(config, name))
        )
        for name in sorted(steerable_settings())
        if getattr(saved, name) != getattr(config, name)
    ]


def describe_change(change: Change) -> str:
    return flag(change["setting"]) + " is {now} from step {step:,} on, and was {was}".format(**change)
