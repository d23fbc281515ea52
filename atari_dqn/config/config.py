"""All the settings of a run under their flat names, and the rules between them."""

import reprlib
from collections.abc import Collection
from typing import Any, cast

from pydantic import ValidationError

from atari_dqn.config import groups
from atari_dqn.config.files import plain_keys, plain_settings, read_preset
from atari_dqn.config.migration import MISSING, RETIRED
from atari_dqn.config.values import as_typed
from atari_dqn.plumbing.errors import InputError, suggest

LENGTHS = ("steps", "budget")
TRAITS = {
    "atari": "Atari games",
    "gymnasium": "Gymnasium environments other than Atari games",
    "dqn": "DQN, which is chosen for discrete actions",
    "ddpg": "DDPG, which is chosen for continuous actions",
    "online": "training in an environment",
}


class Config(
    groups.EvaluationSettings,
    groups.ReplaySettings,
    groups.ExplorationSettings,
    groups.LearningSettings,
    groups.NetworkSettings,
    groups.EnvSettings,
    groups.RunSettings,
):
    """The settings of a run, such as `Config(env="pong", steps="1M")`. See docs/settings.md.

    A named `preset` fills in what is not given. Without one, `train` picks it for the environment.
    """

    def __init__(self, **given: Any) -> None:
        given = plain_keys(given)
        preset = str(given.get("preset", "")).strip().lower()
        try:
            super().__init__(**(read_preset(preset) if preset and preset not in RETIRED else {}) | given)
        except ValidationError as error:
            raise InputError(_explain(error)) from None
        self.model_fields_set.intersection_update(given)

    def given(self) -> dict[str, Any]:
        """The settings that were named, as opposed to those from the preset and the defaults."""
        return self.model_dump(exclude_unset=True)

    def replace(self, **changes: Any) -> Config:
        """A validated copy in which these settings count as given too."""
        changes = plain_keys(changes)
        if changes.get("preset", self.preset) != self.preset:
            return Config(**overlaid(self.given(), changes))
        copy = saved_config({"steps": self.steps} | overlaid(self.model_dump(), changes))
        copy.model_fields_set.intersection_update(overlaid(dict.fromkeys(self.model_fields_set), changes))
        return copy


def overlaid(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """`upper` wins. Steps and a budget are two ways to give the length, so either replaces the other."""
    has_length = "steps" in upper or upper.get("budget") not in (None, 0, "0")
    return {name: each for name, each in lower.items() if not (has_length and name in LENGTHS)} | upper


def saved_config(values: dict[str, Any]) -> Config:
    """Settings as they were resolved once. The preset is only a label here, and is not read again."""
    label = str(values.get("preset", ""))
    return Config(**values | {"preset": ""}).model_copy(update={"preset": label})


def stored_config(values: dict[str, Any]) -> Config:
    """From a folder or a policy's file. A ROM is a program, so it is never loaded on their word."""
    return saved_config(MISSING | values | {"rom": ""})


def plain_config(**settings: Any) -> Config:
    """With none of the parts that the default agent adds."""
    return Config(**plain_settings() | settings)


def refuse_retired(config: Config) -> None:
    """Such a name is only good for finding a run that has all its settings."""
    if config.preset in RETIRED and not config.model_fields_set >= MISSING.keys():
        raise InputError(
            f"The preset {config.preset} has been retired. Use {RETIRED[config.preset]} or, to repeat "
            "a run that had it, give that run's config.toml to --config."
        )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def free_settings() -> set[str]:
    """Those that may differ when a run is continued."""
    return {name for name in Config.model_fields if _extra(name)["free"]}


def steerable_settings() -> set[str]:
    return {name for name in Config.model_fields if _extra(name)["steerable"]}


def missing_traits(name: str, traits: Collection[str]) -> list[str]:
    return [trait for trait in _extra(name)["needs"] if trait not in traits]


def applicable(config: Config, traits: Collection[str]) -> dict[str, Any]:
    """The settings that apply to a run with these traits, as TOML can hold them."""
    unused = {"rom", "steps"} if config.budget else {"rom"}  # a folder holds no path
    values = config.model_dump(mode="json", exclude_none=True, exclude=unused)
    return {name: value for name, value in values.items() if not missing_traits(name, traits)}


def refuse_inapplicable(given: Collection[str], traits: Collection[str]) -> None:
    for name in given:
        if missing := missing_traits(name, traits):
            raise InputError(f"{flag(name)} applies only to {TRAITS[missing[0]]}. Leave it out.")


def differences(saved: Config, given: dict[str, Any]) -> list[str]:
    """The given settings that would change the results of a saved run, each with both values."""
    return [
        f"{flag(name)} is {as_typed(getattr(saved, name))} in the run, not {as_typed(value)}"
        for name, value in given.items()
        if not _extra(name)["free"] and value != getattr(saved, name)
    ]


def _extra(name: str) -> dict[str, Any]:
    return cast(dict[str, Any], Config.model_fields[name].json_schema_extra)


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    name = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return f"Unknown setting '{name}'.{suggest(name, Config.model_fields)} `train --help` lists them all."
    rule = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{flag(name)} {rule}, not {reprlib.repr(problem['input'])}."
