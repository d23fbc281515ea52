"""Stable-Baselines3's side of the benchmarks. Run by them, with a Python that has it installed:

python -m venv sb3
sb3/bin/pip install stable-baselines3 'gymnasium[atari]' opencv-python-headless
"""

import json
import sys
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import DDPG, DQN
from stable_baselines3.common.callbacks import EvalCallback, StopTrainingOnRewardThreshold
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecFrameStack
from turns import Turns


def time_to_score(env: str, seed: int, target: float, eval_every: int) -> dict[str, Any]:
    """With the settings of RL Zoo's hyperparams/dqn.yml and ddpg.yml, and our evaluations."""
    model: Any
    if env == "CartPole-v1":
        steps = 50_000
        model = DQN(
            "MlpPolicy",
            env,
            learning_rate=2.3e-3,
            batch_size=64,
            buffer_size=100_000,
            learning_starts=1000,
            gamma=0.99,
            target_update_interval=10,
            train_freq=256,
            gradient_steps=128,
            exploration_fraction=0.16,
            exploration_final_eps=0.04,
            policy_kwargs={"net_arch": [256, 256]},
            seed=seed,
        )
    else:
        steps = 20_000
        model = DDPG(
            "MlpPolicy",
            env,
            gamma=0.98,
            buffer_size=200_000,
            learning_starts=10_000,
            action_noise=NormalActionNoise(np.zeros(1), np.full(1, 0.1)),
            learning_rate=1e-3,
            policy_kwargs={"net_arch": [400, 300]},
            seed=seed,
        )
    stop = StopTrainingOnRewardThreshold(target)
    watch = EvalCallback(
        make_vec_env(env, 10, seed + 1000), stop, n_eval_episodes=20, eval_freq=eval_every, verbose=0
    )
    model.learn(steps, callback=watch)
    return {"step": model.num_timesteps, "reached": bool(watch.best_mean_reward >= target)}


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
    arguments = json.loads(sys.argv[2])
    if sys.argv[1] == "throughput":
        throughput(*arguments)
    else:
        print(json.dumps(time_to_score(*arguments)))
