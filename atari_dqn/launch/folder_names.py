"""A run's default folder. It follows from what was given, so a script finds its run in any release."""

import json
import zlib
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config, differences
from atari_dqn.config.merge import usual_preset
from atari_dqn.config.values import as_typed, short_duration
from atari_dqn.envs import names
from atari_dqn.envs.environment import make_game
from atari_dqn.launch import donors
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.layers import is_plain_atari
from atari_dqn.plumbing.errors import InputError
from atari_dqn.runs.folder import RunFolder, file_name

# The rules of the game. Runs that differ in one never share a default folder.
RULES = (
    *("sticky", "mode", "difficulty", "frame_skip", "frame_pool", "noops", "full_action_space"),
    *("auto_serve", "max_episode_steps", "env_args", "observe"),
)


def default_folder(given: dict[str, Any], extras: Extras) -> RunFolder:
    env, budget = given.get("env", ""), given.get("budget")
    usual = Config(**names.needs(env)).model_dump(include=set(RULES))
    # Sticky actions are in the name whenever they are given.
    unusual = [name for name in RULES if name in given and (name == "sticky" or given[name] != usual[name])]
    start = [env.rpartition(":")[2] or "custom", given.get("rom") and f"rom-{Path(given['rom']).stem}"]
    end = [
        given.get("preset") or ("" if budget or extras.init_from else _kind(given, extras)),
        short_duration(budget) if budget else "",
        f"from-{donors.short_name(extras.init_from)}" if extras.init_from else "",
        extras.marks["wrapper"]["name"] if "wrapper" in extras.parts else "",
        given.get("label"),
    ]

    def named(rules: list[str]) -> RunFolder:
        words = (word for word, _ in groupby(filter(None, start + rules + end)))  # "ram" may come twice
        return RunFolder(Path("saved_models", file_name("-".join([*words, str(given.get("seed", 0))]))))

    own = named([_word(name, given[name]) for name in unusual])
    plain = named(["sticky"] * bool(given.get("sticky")))
    if (own.exists() and own.path != plain.path) or not plain.exists():
        return own
    # The plain name may hold a run with any rules. Those that a donor or a wrapper has brought are its own.
    decided = usual if is_plain_atari(given, extras) and not (extras.init_from or extras.env_factory) else {}
    wanted = decided | {name: given[name] for name in RULES if name in given}
    if not (other := differences(plain.config(), wanted)):
        return plain
    if own.path != plain.path:
        return own
    raise InputError(
        f"{plain.path} holds a run with other rules: {'; '.join(other)}. "
        "To go on with it, give its values. For a new run, choose another folder with --run."
    )


def _kind(given: dict[str, Any], extras: Extras) -> str:
    """The first word of the usual preset, as if no game lay under a user's own environment."""
    if (atari := is_plain_atari(given, extras)) and not extras.env_factory:
        return "ram" if given.get("observe") == "ram" else "fast"
    with closing(make_game(Config(**given | {"wrapped": ""}), extras.env_factory)) as game:
        preset = usual_preset(given.get("env", ""), game.spaces, ["online", *["atari"] * atari])
    return preset.partition("-")[0]


def _word(name: str, value: Any) -> str:
    word = name.replace("_", "-")
    if name == "observe":
        return value
    if name == "env_args":
        return f"args-{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"
    if value is True or (name, value) == ("sticky", names.STICKY):
        return word
    return f"{word}-{as_typed(value)}" if value or name in ("mode", "difficulty") else f"no-{word}"
