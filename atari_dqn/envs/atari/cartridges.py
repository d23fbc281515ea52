"""A game's ROM: the one that ale-py ships, or a user's patched copy."""

import hashlib
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from ale_py import ALEInterface, roms

from atari_dqn.config.groups import EnvSettings
from atari_dqn.plumbing.errors import InputError

SMALLEST, LARGEST = 2**11, 2**16  # bytes
TRIAL_SECONDS = 8  # of CPU time: it needs one, but on some junk the emulator never returns
CONTROLLER, CROP = "which controller it needs", "which rows of the screen it draws"
# What the emulator knows of a game only by its ROM's hash. scripts/checks/patched_roms.py finds these.
KNOWN_BY_HASH = dict.fromkeys(
    ("backgammon", "blackjack", "breakout", "casino", "kaboom", "pong", "surround", "wizard_of_wor"),
    CONTROLLER,
) | dict.fromkeys(("carnival", "journey_escape", "pooyan", "qbert", "up_n_down"), CROP)
TRIAL = """
import resource, sys, ale_py
file, mode, seconds = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_CPU, (int(seconds),) * 2)
ale = ale_py.ALEInterface()
ale.loadROM(file)
if mode in map(str, ale.getAvailableModes()):
    ale.setMode(int(mode))
ale.reset_game()
actions, screens = ale.getMinimalActionSet(), set()
for frame in range(600):
    ale.act(actions[frame // 8 % len(actions)])
    screens.add(ale.getScreen().tobytes())
sys.exit(len(screens) < 3)
"""


def load(ale: ALEInterface, settings: EnvSettings) -> None:
    if not settings.rom:
        if settings.rom_sha256:
            raise InputError(
                "This run has a ROM of your own. Give it again with --rom, to resume or evaluate."
            )
        ale.loadROM(str(roms.get_rom_path(settings.env)))
        return
    check = _recorded if settings.rom_sha256 else _checked
    content = check(settings.rom, settings.rom_sha256, settings.env)
    if not _plays(content, settings.env, settings.mode):
        raise InputError(f"The emulator cannot play {settings.rom} as {settings.env}. Check the file.")
    with tempfile.TemporaryDirectory() as folder:
        ale.loadROM(_named(content, settings.env, folder))


def _checked(file: str, expected: str, game: str) -> bytes:
    content = read(file)
    if expected not in ("", hashlib.sha256(content).hexdigest()):
        raise InputError(f"{file} is not the ROM that this run was trained on. Give that one.")
    if (known := known_game(file)) not in (None, game):
        raise InputError(f"{file} is {known}, not {game}. Name that game.")
    return content


_recorded = cache(_checked)  # so that a run survives when its file is built again


def read(file: str) -> bytes:
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"There is no ROM file {file}. Check the path.")
    if not SMALLEST <= path.stat().st_size <= LARGEST:
        raise InputError(
            f"{file} is no Atari 2600 ROM, which has 2 to 64 KiB. Unpack it if it is an archive."
        )
    return path.read_bytes()


def sha256(file: str) -> str:
    return hashlib.sha256(read(file)).hexdigest()


def require_faithful(file: str, game: str) -> None:
    """Refuses a patch that would not play as the original does."""
    if game in KNOWN_BY_HASH and not known_game(file):
        raise InputError(
            f"{file} would not play as {game} does. The emulator knows {KNOWN_BY_HASH[game]} only by the "
            "hash of the original ROM. Change this game with a wrapper, --mode or --difficulty instead."
        )


def known_game(file: str) -> str | None:
    read(file)
    return ALEInterface.isSupportedROM(Path(file).expanduser())


def _named(content: bytes, game: str, folder: str) -> str:
    """The emulator finds the score of a ROM that it does not know by the file's name."""
    path = Path(folder, f"{game}.bin")
    path.write_bytes(content)
    return str(path)


@cache
def _plays(content: bytes, game: str, mode: int | None) -> bool:
    """Tried in another process, because the emulator ends the one in which it fails."""
    with tempfile.TemporaryDirectory() as folder:
        trial = [TRIAL, _named(content, game, folder), str(mode), str(TRIAL_SECONDS)]
        command = [sys.executable, "-P", "-c", *trial]
        return not subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
