"""Random play, Merton's ratio, an untrained and a trained agent on the same 100,000 price paths.

merton.py --out FOLDER [--market '{"mu": 0.18, "sigma": 0.4}'] [--seed N] [--steps N]
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

import atari_dqn
from atari_dqn.envs.merton import MertonEnv
from atari_dqn.plumbing.output import plot, write_csv

PATHS = 100_000
Shares = Callable[[np.ndarray], np.ndarray]  # from observations to the stock's share of wealth


def simulate(env: MertonEnv, policy: Shares, shocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The final wealth and the sum of rewards on every path."""
    market, paths = env.market, shocks.shape[1]
    price, wealth, utility = (
        np.full(paths, float(market.price)),
        np.full(paths, float(market.wealth)),
        np.zeros(paths),
    )
    for step, shock in enumerate(shocks):
        price, wealth, reward = market.advance(
            price, wealth, policy(market.observe(step, price, wealth)), shock
        )
        utility += reward
    return wealth, utility


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--market", type=json.loads, default={})
    parser.add_argument("--seed", default=0)
    parser.add_argument("--steps", default=200_000)
    arguments = parser.parse_args()
    config = atari_dqn.Config(
        env="Merton-v0",
        env_args=arguments.market,
        seed=arguments.seed,
        steps=arguments.steps,
        final_episodes=0,
    )
    trained = atari_dqn.load_agent(atari_dqn.train(config, arguments.out / "trained").run)
    before_any_update = atari_dqn.Config(**config.given() | {"steps": 1})
    untrained = atari_dqn.load_agent(
        atari_dqn.train(before_any_update, arguments.out / "untrained", quiet=True).run
    )

    env, rng = MertonEnv(**arguments.market), np.random.default_rng(0)
    shocks = rng.standard_normal((int(env.market.steps), PATHS))
    discrete = trained.spaces.discrete
    policies: dict[str, Shares] = {
        "random": lambda seen: (
            env.share(rng.integers(trained.spaces.outputs, size=len(seen)))
            if discrete
            else rng.uniform(0, env.market.max_share, len(seen))
        ),
        "Merton's ratio": lambda seen: env.market.merton_share(seen[:, 2]),
        "untrained": lambda seen: env.share(untrained.act(seen)),
        "trained": lambda seen: env.share(trained.act(seen)),
    }
    results = {name: simulate(env, policy, shocks) for name, policy in policies.items()}
    worst, best = (results[name][1].mean() for name in ("random", "Merton's ratio"))
    rows = [
        {
            "policy": name,
            "mean wealth": wealth.mean(),
            "median wealth": np.median(wealth),
            "mean log wealth": np.log(wealth).mean(),
            "mean utility": utility.mean(),
            "gap closed": (utility.mean() - worst) / (best - worst),
        }
        for name, (wealth, utility) in results.items()
    ]
    write_csv(arguments.out / "policies.csv", rows)
    print(*(f"{name:>16}" for name in rows[0]))
    for name, *figures in (row.values() for row in rows):
        print(f"{name:>16}", *(f"{figure:16.4f}" for figure in figures))

    with plot(arguments.out / "policies.png", 2) as panels:
        for column, (axes, title) in enumerate(zip(panels, ("final wealth", "utility"), strict=True)):
            edges = np.linspace(*np.percentile(results["random"][column], [0.2, 99]), 80)
            for name, result in results.items():
                axes.hist(result[column], edges, histtype="step", label=name, log=True)
            axes.set(xlabel=title, ylabel="paths")
            axes.legend()


if __name__ == "__main__":
    main()
