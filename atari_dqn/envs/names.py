"""Environments as people write them."""

import re
from typing import Any

import gymnasium
from ale_py import roms

from atari_dqn.errors import InputError

# ale-py ships these, but loading one ends the process.
UNLOADABLE = ("combat", "joust", "maze_craze", "warlords")
STICKY = 0.25  # Machado et al. (2018): without it, a policy can memorise its way through a game
STICKY_BY_VERSION = {"0": STICKY, "4": 0.0, "5": STICKY}
ATARI_ID = re.compile(r"(?:ale_py:)?(?:ale/)?(.+?)(-ram)?(?:noframeskip|deterministic)?(?:-v([045]))?")


def games() -> list[str]:
    return [game for game in roms.get_all_rom_ids() if game not in UNLOADABLE]


def is_atari(name: str) -> bool:
    """For a name that `canonical` returned."""
    return name in games()


def canonical(given: dict[str, Any]) -> dict[str, Any]:
    """Settings with the environment in its one spelling, and those that an Atari id implies."""
    name = given.get("env", "").strip().lower()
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


def _letters(name: str) -> str:
    return re.sub(r"[\s_.'*-]", "", name)
