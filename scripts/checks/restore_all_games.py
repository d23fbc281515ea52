"""Checks that every game that ale-py can load restores exactly in a new process.

Each is saved in mid-episode, with sticky actions, in an emulator that has played another episode
before. The new process must then see the same frames and rewards as the old one goes on to see.
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import atari_dqn
from atari_dqn.envs.names import games

EPISODE_STEPS, SAVE_AT, COMPARED_STEPS = 150, 250, 80


def make(game: str) -> atari_dqn.Environments:
    return atari_dqn.Environments(atari_dqn.Config(env=game, sticky=0.25, max_episode_steps=EPISODE_STEPS))


def play(envs: atari_dqn.Environments, steps: int) -> str:
    rng, digest = np.random.default_rng(steps), hashlib.sha256()
    for _ in range(steps):
        for column in envs.step(rng.integers(envs.spaces.outputs, size=1)):
            digest.update(column.tobytes())
    return digest.hexdigest()


def save_all(file: Path) -> None:
    saved = {}
    for game in games():
        envs = make(game)
        play(envs, SAVE_AT)
        saved[game] = {"state": envs.save(), "future": play(envs, COMPARED_STEPS)}
    atari_dqn.save_state(file, saved)


def restore_all(file: Path) -> int:
    saved, wrong = atari_dqn.load_state(file), []
    for game, record in saved.items():
        envs = make(game)
        if envs.restore(record["state"]) or play(envs, COMPARED_STEPS) != record["future"]:
            wrong.append(game)
    print(f"{len(saved) - len(wrong)} of {len(saved)} games restore exactly.", *wrong)
    return int(bool(wrong))


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(restore_all(Path(sys.argv[1])))
    with tempfile.TemporaryDirectory() as folder:
        save_all(Path(folder, "games.npz"))
        sys.exit(subprocess.call([sys.executable, __file__, Path(folder, "games.npz")]))
