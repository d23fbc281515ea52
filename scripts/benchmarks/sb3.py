"""Stable-Baselines3's side of throughput.py, which runs it with a Python that has it installed:

python -m venv sb3
sb3/bin/pip install stable-baselines3 'gymnasium[atari]' opencv-python-headless
"""

import sys

import gymnasium
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack
from turns import Turns


def throughput(warmup: int, steps: int) -> None:
    import ale_py

    gymnasium.register_envs(ale_py)
    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=0), 4)
    epsilon = {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05}
    model = DQN("CnnPolicy", env, buffer_size=100_000, learning_starts=warmup, seed=0, **epsilon)
    model.learn(warmup + 100)
    turns = Turns()
    for part, owner, method in [
        ("emulator", model.env, "step"),
        ("acting", model, "predict"),
        ("sampling", model.replay_buffer, "sample"),
        ("update", model, "train"),  # which includes the sampling
    ]:
        setattr(owner, method, turns.timed(part, getattr(owner, method)))
    while turns.next(steps):
        model.learn(steps, reset_num_timesteps=False)


if __name__ == "__main__":
    throughput(*map(int, sys.argv[1:]))
