"""TOML files: the presets, and those that users write."""

import re
import tomllib
from pathlib import Path
from typing import Any

from atari_dqn.config.values import MOST_DEPTH, depth
from atari_dqn.plumbing.errors import InputError, suggest

PRESETS = Path(__file__).parent.parent / "presets"
MOST_CHARACTERS = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
        if len(text) > MOST_CHARACTERS:
            raise InputError(
                f"{path} is longer than the limit of {MOST_CHARACTERS:,} characters. Check the path."
            )
        # Before parsing, whose time grows with the square of a dotted key's depth.
        if re.search(rf"""(?m)^[ \t\[]*(?:[\w"' \t-]+\.){{{MOST_DEPTH}}}""", text):
            raise RecursionError
        table = tomllib.loads(text)
        if depth(table) > MOST_DEPTH:
            raise RecursionError
        return table
    except RecursionError:
        raise InputError(
            f"{path} is nested more than {MOST_DEPTH} deep, which is the limit. Flatten it."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Lines look like seed = 1, steps = "1M" or double = true.'
        ) from error


def plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Lets a key be spelled like its flag, and in any letter case."""
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = key.lower().lstrip("-").replace("-", "_")
        if name in plain:
            raise InputError(f"'{name}' is given twice, in different spellings. Keep one.")
        plain[name] = value
    return plain


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_preset(name: str) -> dict[str, Any]:
    """Its differences from the defaults."""
    names = preset_names()
    if name not in names:
        raise InputError(f"Unknown preset '{name}'.{suggest(name, names)} The presets: {', '.join(names)}.")
    settings = read_toml(PRESETS / f"{name}.toml")
    return (plain_settings() if settings.pop("plain", False) else {}) | settings


def plain_settings() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("plain.toml"))


def describe_preset(name: str) -> str:
    """The first sentence of its file."""
    return re.split(r"\.\s|\n", (PRESETS / f"{name}.toml").read_text())[0].removeprefix("# ")
