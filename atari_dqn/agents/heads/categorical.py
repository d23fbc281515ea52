"""The head of C51 (Bellemare et al., 2017): for each action, the chances of fixed returns, the atoms."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers

from atari_dqn.agents.builder import Builder
from atari_dqn.agents.heads import Head, Outputs, mean_of_each_action, table
from atari_dqn.agents.losses import td_targets

SMALLEST_CHANCE = 1e-30  # keeps the logarithm finite


class Categorical(Head):
    @property
    def atoms(self) -> np.ndarray:
        return self.settings.largest_return * np.linspace(-1, 1, self.settings.atoms, dtype=np.float32)

    def outputs(self, x: Any, builder: Builder) -> Outputs:
        features, count = builder.dense_layers(x), len(self.atoms)
        chances = builder.layer("chances", layers.Softmax)(table(features, count, "logits", builder))
        weighted = builder.layer("weighted_atoms", layers.Rescaling, (count * self.atoms).tolist())(chances)
        return Outputs(features, chances, mean_of_each_action(weighted, builder))

    def loss(self, predicted: Any, returns: Any, discounts: Any, following: Any, key: Any) -> tuple[Any, Any]:
        """The cross-entropy between the target's chances and the predicted ones."""
        chances = tf.stop_gradient(self.target_chances(returns, discounts, following))
        losses = -tf.reduce_sum(chances * tf.math.log(predicted + SMALLEST_CHANCE), axis=1)
        return losses, tf.reduce_sum((chances - predicted) * self.atoms, axis=1)

    def target_chances(self, returns: Any, discounts: Any, following: Any) -> tf.Tensor:
        """The Bellman equation moves each atom, and the two atoms beside its new place share its chance."""
        atoms = self.atoms
        moved = tf.clip_by_value(td_targets(returns[:, None], discounts[:, None], atoms), atoms[0], atoms[-1])
        shares = tf.nn.relu(1 - tf.abs(moved[:, :, None] - atoms) / (atoms[1] - atoms[0]))
        return tf.reduce_sum(following[:, :, None] * shares, axis=1)
