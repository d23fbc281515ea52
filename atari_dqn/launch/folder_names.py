"""A run's default folder. It follows from what was given, so a script finds its run in any release."""

import json
import zlib
from itertools import groupby
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config
from atari_dqn.config.values import as_typed, short_duration
from atari_dqn.envs import names
from atari_dqn.runs.folder import file_name

# The rules of the game. Runs that differ in one never share a default folder.
RULES = (
    *("sticky", "mode", "difficulty", "frame_skip", "frame_pool", "noops", "full_action_space"),
    *("auto_serve", "max_episode_steps", "env_args", "observe"),
)


def default_folder(given: dict[str, Any], family: str, extra_words: list[str], rules: bool = True) -> Path:
    """Without `rules`, it is the name that the usual rules get."""
    words = [
        given.get("env", "").rpartition(":")[2] or "custom",
        Path(given.get("rom", "")).stem and f"rom-{Path(given['rom']).stem}",
        *(_unusual_rules(given) if rules else ["sticky"] * bool(given.get("sticky"))),
        given.get("preset") or ("" if given.get("budget") else family),
        short_duration(given["budget"]) if given.get("budget") else "",
        *extra_words,
        given.get("label"),
    ]
    distinct = (word for word, _ in groupby(filter(None, words)))  # "ram" is a rule and a family of presets
    return Path("saved_models", file_name("-".join([*distinct, str(given.get("seed", 0))])))


def _unusual_rules(given: dict[str, Any]) -> list[str]:
    usual = Config(**names.needs(given.get("env", ""))).model_dump() | {"sticky": None}
    return [_word(name, given[name]) for name in RULES if given.get(name, usual[name]) != usual[name]]


def _word(name: str, value: Any) -> str:
    word = name.replace("_", "-")
    if name == "observe":
        return value
    if name == "env_args":
        return f"args-{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"
    if value is True or (name, value) == ("sticky", names.STICKY):
        return word
    return f"{word}-{as_typed(value)}" if value or name in ("mode", "difficulty") else f"no-{word}"
