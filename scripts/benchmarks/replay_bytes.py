"""Bytes per stored step, as the growth of the process's memory, so that all overhead counts. Linux only.

    replay_bytes.py [GAME | RUN_FOLDER]...

A game is played at random, and a run folder's game by its policy at epsilon 0.01.
"""

import ctypes
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np
from footprint import memory_bytes

import atari_dqn
from atari_dqn.runs.folder import RunFolder

GAMES = ("pong", "breakout", "seaquest", "qbert", "space_invaders")
STEPS, ENVS = 200_000, 16  # enough steps to spread the few MB that any replay takes


def resident_bytes() -> int:
    ctypes.CDLL("libc.so.6").malloc_trim(0)  # or the replay could hide in memory that was freed earlier
    return memory_bytes(os.getpid())


def measure(name: str) -> None:
    policy = atari_dqn.load_agent(name) if Path(name).is_dir() else None
    game = RunFolder(name).config().env if policy else name
    # The capacity of `long`, for segments of the size that a full replay has.
    config = atari_dqn.Config(env=game, envs=ENVS, replay_size="1M", prioritized=True)
    envs, rng = atari_dqn.Environments(config), np.random.default_rng(0)

    def actions() -> np.ndarray:
        random = rng.integers(envs.spaces.outputs, size=ENVS)
        return np.where(rng.random(ENVS) < 0.01, random, policy.act(envs.observations)) if policy else random

    envs.step(actions())
    before = resident_bytes()
    replay = atari_dqn.ReplayBuffer(config, envs.spaces)
    while len(replay) < STEPS:
        replay.add(envs.step(actions()))
    replay.sample(64)
    grown = resident_bytes() - before
    print(
        f"{name}: {grown / STEPS:.0f} bytes a step in the process, {replay.nbytes / STEPS:.0f} of them data"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or GAMES:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=(name,))
        process.start()
        process.join()
