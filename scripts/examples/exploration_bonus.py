"""A reward with a state of its own: a bonus for places that were seldom visited (Tang et al., 2017)."""

import numpy as np

import atari_dqn

BITS = 12


class CountBonus:
    def __init__(self, config, spaces):
        self.weight, self.counts = config.own["bonus"], np.zeros(2**BITS, np.int64)
        rng = np.random.default_rng(config.seed)
        self.planes = rng.normal(size=(np.prod(spaces.observation_shape), BITS))

    def __call__(self, steps, rewards):
        """Observations on the same side of every random plane count as one place."""
        sides = steps.next_observations.reshape(len(rewards), -1) @ self.planes > 0
        places = sides @ 2 ** np.arange(BITS)
        np.add.at(self.counts, places, 1)
        return rewards + self.weight / np.sqrt(self.counts[places])

    def save(self):
        return {"counts": self.counts}

    def restore(self, state):
        self.counts = state["counts"]


if __name__ == "__main__":
    config = atari_dqn.Config(env="Acrobot-v1", steps="40k", label="bonus", own={"bonus": 0.5})
    print(atari_dqn.train(config, reward=CountBonus).final_score)
