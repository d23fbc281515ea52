"""Checks that every game that ale-py can load restores exactly in a new process.

Each is saved at several moments, with sticky actions, in an emulator that has played another episode
before. The new process must then see the same frames and rewards as the old one goes on to see. It
restores each moment from the episode's snapshot, and the first one also without.
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import atari_dqn
from atari_dqn.envs.atari.emulator import AtariGame
from atari_dqn.envs.names import games

EPISODE_STEPS, FIRST_SAVE, COMPARED_STEPS, SAVES = 900, 1000, 130, 6


def make(game: str) -> atari_dqn.Environments:
    return atari_dqn.Environments(atari_dqn.Config(env=game, sticky=0.25, max_episode_steps=EPISODE_STEPS))


def play(envs: atari_dqn.Environments, steps: int, seed: int) -> str:
    rng, digest = np.random.default_rng(seed), hashlib.sha256()
    for _ in range(steps):
        for column in envs.step(rng.integers(envs.spaces.outputs, size=1)):
            digest.update(column.tobytes())
    return digest.hexdigest()


def save_all(file: Path) -> None:
    saved = {}
    for game in games():
        envs = make(game)
        play(envs, FIRST_SAVE, SAVES)
        saved[game] = [{"state": envs.save(), "future": play(envs, COMPARED_STEPS, n)} for n in range(SAVES)]
    atari_dqn.save_state(file, saved)


def restore_all(file: Path) -> int:
    saved, wrong, slow, played = atari_dqn.load_state(file), set(), [], []
    step = AtariGame.step
    AtariGame.step = lambda self, action: played.append(1) or step(self, action)  # type: ignore
    for game, records in saved.items():
        state = records[0]["state"]
        bare = {"episodes": [{k: v for k, v in state["episodes"][0].items() if k != "snapshot"}]}
        for seed, record in [*enumerate(records), (0, records[0] | {"state": bare})]:
            envs = make(game)
            played.clear()
            cut = envs.restore(record["state"])
            slow += [game] * (record["state"] is not bare and len(played) > COMPARED_STEPS)
            if cut or play(envs, COMPARED_STEPS, seed) != record["future"]:
                wrong.add(game)
    print(f"{len(saved) - len(wrong)} of {len(saved)} games restore exactly.", *sorted(wrong))
    counts = [f"{game} ({slow.count(game)} of {SAVES})" for game in sorted(set(slow))]
    print("Played again from the start:", ", ".join(counts))
    return int(bool(wrong))


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(restore_all(Path(sys.argv[1])))
    with tempfile.TemporaryDirectory() as folder:
        save_all(Path(folder, "games.npz"))
        sys.exit(subprocess.call([sys.executable, __file__, Path(folder, "games.npz")]))
