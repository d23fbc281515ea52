"""HL-Gauss (Farebrother et al., 2024): DQN's own target, learned as a classification over the atoms."""

from typing import Any

import numpy as np
import tensorflow as tf

from atari_dqn.agents.heads.categorical import Categorical
from atari_dqn.agents.losses import td_targets

DEVIATION = 0.75  # in distances between atoms


class HlGauss(Categorical):
    def target_chances(self, returns: Any, discounts: Any, following: Any) -> tf.Tensor:
        """Each atom gets the part of a narrow Gaussian around the target that is nearest to it."""
        atoms, distance = self.atoms, self.atoms[1] - self.atoms[0]
        targets = td_targets(returns, discounts, tf.reduce_sum(following * atoms, axis=1))
        targets = tf.clip_by_value(targets, atoms[0], atoms[-1])
        edges = np.append(atoms - distance / 2, atoms[-1] + distance / 2)
        below = tf.math.erf((edges - targets[:, None]) / (2**0.5 * DEVIATION * float(distance)))
        return (below[:, 1:] - below[:, :-1]) / (below[:, -1:] - below[:, :1])
