"""Finds the games that the emulator plays in another way once their ROM is patched, and so has another hash.

Each game is played beside copies with one bit flipped. If any copy plays alike, the hash does not matter.
The result must be the list by which `cartridges.py` refuses a patch.
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np
from ale_py import ALEInterface, roms

from atari_dqn.envs import names
from atari_dqn.envs.atari import cartridges

FRAMES, SECONDS = 1_500, 5
PLACES = [-6, -5, -2, -1, *range(-20, -2000, -97)]  # the first are unused in most games
LEFT_EDGE = 8  # columns, in which a real console draws black marks that the emulator hides in a few games


def play(game: str, content: bytes) -> tuple[np.ndarray, np.ndarray]:
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, f"{game}.bin")).write_bytes(content)
        ale.loadROM(str(file))
    actions, memories, screens = ale.getMinimalActionSet(), [], []
    for frame in range(FRAMES):
        ale.act(actions[frame // 8 % len(actions)])
        memories.append(ale.getRAM())
        screens += [ale.getScreen()[:, LEFT_EDGE:]] * (frame % 7 == 0)
    return np.array(memories), np.array(screens)


def what_a_patch_loses(game: str) -> str | None:
    content, loss = roms.get_rom_path(game).read_bytes(), cartridges.CONTROLLER
    memories, screens = play(game, content)
    for place in PLACES:
        patched = bytearray(content)
        patched[place] ^= 1
        with multiprocessing.get_context("fork").Pool(1) as apart:  # a broken program can hang the emulator
            try:
                twin_memories, twin_screens = apart.apply_async(play, (game, bytes(patched))).get(SECONDS)
            except multiprocessing.TimeoutError:
                continue
        if np.array_equal(memories, twin_memories):
            if np.array_equal(screens, twin_screens):
                return None
            loss = cartridges.CROP
    return loss


if __name__ == "__main__":
    found = {game: loss for game in names.games() if (loss := what_a_patch_loses(game))}
    print(*(f"{game}: {loss}" for game, loss in found.items()), sep="\n")
    sys.exit(found != cartridges.KNOWN_BY_HASH)
