"""Fitted Q evaluation of four CartPole policies, beside their real discounted returns.

    fitted_q_ranking.py [SEED]

Each policy pushes the cart to the side on which a weighted sum of the observation falls. The data is 400
episodes in which each policy in turn acts, with three actions in ten taken at random.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import gymnasium
import numpy as np

import atari_dqn
from atari_dqn import offline
from atari_dqn.spaces import Spaces

GAMMA = 0.99
WEIGHTS = {  # of the cart's position and speed, and the pole's angle and angular speed
    "against the pole": (0, 0, -1, -1),
    "angle only": (0, 0, 1, 0),
    "angle, and a little of its speed": (0, 0, 1, 0.012),
    "balanced": (0.1, 0.5, 5, 1),
}


def play(weights: tuple[float, ...], epsilon: float, rng: np.random.Generator) -> list[tuple]:
    env = gymnasium.make("CartPole-v1")
    state, steps, ended = env.reset(seed=int(rng.integers(2**31)))[0], [], False
    while not ended:
        action = int(rng.integers(2) if rng.random() < epsilon else state @ weights > 0)
        reached, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, reward, reached, terminated))
        state, ended = reached, terminated or truncated
    return steps


def linear(weights: tuple[float, ...]) -> Callable[[Spaces], object]:
    def network(spaces: Spaces) -> object:
        import keras

        model = keras.Sequential([keras.Input(spaces.observation_shape), keras.layers.Dense(2)])
        model.set_weights([np.outer(weights, [-1, 1]), np.zeros(2)])
        return model

    return network


def main(seed: int) -> None:
    rng = np.random.default_rng(seed)
    data = offline.load_data([play(weights, 0.3, rng) for weights in list(WEIGHTS.values()) * 100])
    print("| policy | real | estimate | warnings |\n|---|---|---|---|")
    for name, weights in WEIGHTS.items():
        real = np.mean([(GAMMA ** np.arange(len(play(weights, 0, rng)))).sum() for _ in range(200)])
        with tempfile.TemporaryDirectory() as folder:
            untrained = atari_dqn.Config(env="CartPole-v1", steps=1, final_episodes=0)
            atari_dqn.train(untrained, Path(folder), network=linear(weights), quiet=True)
            estimate = offline.evaluate(folder, data, gamma=GAMMA, seed=seed)
        print(f"| {name} | {real:.1f} | {estimate.value:.1f} | {len(estimate.warnings)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
