"""Environments as people write them."""

import re
from pathlib import Path
from typing import Any

import gymnasium
from ale_py import roms

from atari_dqn.envs.atari.cartridges import known_game
from atari_dqn.plumbing.errors import InputError

# ale-py ships these, but loading one ends the process.
UNLOADABLE = ("combat", "joust", "maze_craze", "warlords")
ROM_SUFFIXES = (".bin", ".a26", ".rom")
STICKY = 0.25  # Machado et al. (2018): without it, a policy can memorise its way through a game
STICKY_BY_VERSION = {"0": STICKY, "4": 0.0, "5": STICKY}
ATARI_ID = re.compile(r"(?:ale_py:)?(?:ale/)?(.+?)(-ram)?(?:noframeskip|deterministic)?(?:-v([045]))?")


def games() -> list[str]:
    return [game for game in roms.get_all_rom_ids() if game not in UNLOADABLE]


def is_atari(name: str) -> bool:
    """For a name that `canonical` returned."""
    return name in games()


def needs(game: str) -> dict[str, Any]:
    """Settings for a new run. Pac-Man draws one of its four ghosts on each frame."""
    return {"frame_pool": 4} if game == "pacman" else {}


def canonical(given: dict[str, Any]) -> dict[str, Any]:
    """Settings with the environment in its one spelling, and those that an Atari id implies."""
    name = given.get("env", "").strip().lower()
    if name.endswith(ROM_SUFFIXES):
        return given | {"env": _game_in(given["env"].strip()), "rom": given["env"].strip()}
    for spec in gymnasium.registry.values():
        if spec.id.lower() == name and "ale_py" not in str(spec.entry_point):  # also a user's own Tetris-v0
            return given | {"env": spec.id}
    parts = ATARI_ID.fullmatch(name)
    by_letters = {_letters(game): game for game in roms.get_all_rom_ids()}
    if not parts or _letters(parts[1]) not in by_letters:
        return given
    game, version = by_letters[_letters(parts[1])], parts[3]
    if game in UNLOADABLE:
        raise InputError(f"The emulator cannot load '{game}' for one player. Choose another game.")
    implied = {"sticky": STICKY_BY_VERSION[version]} if version else {}
    return implied | ({"observe": "ram"} if parts[2] else {}) | given | {"env": game}


def _game_in(file: str) -> str:
    """A patched copy goes by the longest game that its name starts with."""
    stem = _letters(Path(file).stem.lower())
    game = known_game(file) or max((g for g in games() if stem.startswith(_letters(g))), key=len, default="")
    if game not in games():
        raise InputError(
            f"The emulator does not know {file}. If it is a patched game, give GAME --rom {file}."
        )
    return game


def _letters(name: str) -> str:
    return re.sub(r"[\s_.'*-]", "", name)
