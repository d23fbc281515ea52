"""Arguments that several commands share. The flags of settings come from their groups."""

import argparse
import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn

from atari_dqn.config.config import (
    TRAITS,
    Config,
    applicable,
    flag,
    free_settings,
    missing_traits,
    overlaid,
    steerable_settings,
)
from atari_dqn.config.files import plain_keys, read_toml
from atari_dqn.config.groups import GROUPS
from atari_dqn.config.migration import RETIRED
from atari_dqn.config.values import as_typed
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.launch.own_parts import CALLBACK, KINDS, load_parts
from atari_dqn.plumbing.errors import InputError, suggest
from atari_dqn.runs.folder import PolicyFolder


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later flag shares it.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def refuse_unknown(self, word: str) -> NoReturn:
        name = word.partition("=")[0]
        raise InputError(
            f"Unknown argument '{name}'.{suggest(name, self._option_string_actions)} See --help."
        )


def add_command(commands: Any, name: str, action: Callable[[argparse.Namespace], int]) -> Parser:
    """The first line of the action's docstring is the command's help."""
    text = action.__doc__ or ""
    parser = commands.add_parser(name, help=text.partition("\n")[0], description=text)
    parser.set_defaults(action=action, parser=parser)
    return parser


def add_settings(
    parser: Parser, traits: Collection[str] = tuple(TRAITS), resuming: bool = False, preset: str = "offline"
) -> None:
    """A flag for each setting that can apply to a run with these traits. `Config` reads their text."""
    defaults, added = Config(preset=preset), {"env"}
    hide = set(Config.model_fields) - free_settings() - steerable_settings() if resuming else set()
    parser.epilog = (
        "A setting that you leave out keeps its value from the run's last launch."
        if resuming
        else f"In brackets: the value under the preset {preset}. Other environments or data get other "
        "presets: see `atari-dqn list presets`, and `atari-dqn train ENV --dry-run`."
    )
    for group in GROUPS:
        section = parser.add_argument_group(group.__doc__)
        for name, field in group.model_fields.items():
            if name in added or missing_traits(name, traits):
                continue
            added.add(name)
            default = as_typed(getattr(defaults, name))
            text = f"{field.description} [{default}]" if default and not resuming else field.description
            kind: dict[str, Any] = (
                {"action": argparse.BooleanOptionalAction} if field.annotation is bool else {"metavar": "X"}
            )
            help_text = argparse.SUPPRESS if name in hide else text
            section.add_argument(flag(name), default=argparse.SUPPRESS, help=help_text, **kind)


def spell_out_switches(words: list[str]) -> list[str]:
    """Lets a switch take a value like any other setting: `--double false` is `--no-double`."""
    switches = {flag(name) for name, field in Config.model_fields.items() if field.annotation is bool}
    spelled: list[str] = []
    for word in words:
        for part in word.split("=", 1) if word.partition("=")[0] in switches else [word]:
            if not spelled or spelled[-1] not in switches or part.lower() not in ("true", "false"):
                spelled.append(part)
            elif part.lower() == "false":
                spelled[-1] = "--no-" + spelled[-1].removeprefix("--")
    return spelled


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags over the --config file."""
    file = getattr(arguments, "config", None)
    flags = {name: value for name, value in vars(arguments).items() if name in Config.model_fields}
    given = {name: value for name, value in flags.items() if value is not None}
    return overlaid(_settings_in(Path(file).expanduser()) if file else {}, given)


def _settings_in(file: Path) -> dict[str, Any]:
    """A run's own file means what it means to that run, however old it is."""
    if (folder := PolicyFolder(file.parent)).exists() and file == folder.config_file:
        settings = applicable(folder.config(), folder.identity().traits)
        return settings | {"preset": RETIRED.get(settings["preset"], settings["preset"])}
    return plain_keys(read_toml(file))


def add_part_argument(parser: Parser, kinds: Collection[str] = (*KINDS, CALLBACK)) -> None:
    text = f"a part of your own; the kinds are {', '.join(kinds)}"
    parser.add_argument("--part", action="append", default=[], metavar="KIND=module:name", help=text)


def _named_parts(arguments: argparse.Namespace) -> list[tuple[str, str]]:
    return [
        (kind.strip().lower(), name) for kind, _, name in (part.partition("=") for part in arguments.part)
    ]


def given_parts(arguments: argparse.Namespace) -> dict[str, Any]:
    return load_parts(**{kind: name for kind, name in _named_parts(arguments) if kind != CALLBACK})


def given_callbacks(arguments: argparse.Namespace) -> list[str]:
    return [name for kind, name in _named_parts(arguments) if kind == CALLBACK]


def add_policy_arguments(parser: Parser) -> None:
    parser.add_argument(
        "path", metavar="PATH", help="a run folder, a .keras file, or a game for its pretrained agent"
    )
    parser.add_argument(
        "--which", help="best, latest or a kept step [best, or latest if that has not competed]"
    )


def chosen_policy(arguments: argparse.Namespace) -> str:
    """The file that the arguments of `add_policy_arguments` stand for."""
    return str(SavedPolicy.find(arguments.path, arguments.which, getattr(arguments, "env", None)).file)


def add_play_arguments(parser: Parser, epsilon: float | None = None) -> None:
    parser.add_argument("--seed", default=0, metavar="N", help="chooses the episodes [0]")
    parser.add_argument(
        "--epsilon",
        default=epsilon,
        metavar="E",
        help=f"chance of a random action [{epsilon or 'as in its scores'}]",
    )
    parser.add_argument(
        "--env",
        metavar="ENV",
        help="another id with the same spaces, your module:Id-v0 again, or a bare model's game",
    )


def add_video_arguments(parser: Parser, shows: str, required: bool = False) -> None:
    parser.add_argument(
        "--video", required=required, metavar="FILE", help=f"write {shows} to an .mp4, .webm or .gif file"
    )
    parser.add_argument("--video-seconds", type=float, metavar="S", help="its longest length [180; GIF 15]")


def add_json_argument(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")


def picked(arguments: argparse.Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names.split()}


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def print_table(rows: list[dict[str, Any]]) -> None:
    lines = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
