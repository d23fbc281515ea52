"""An auxiliary loss with layers of its own: predict the next steps' features (Schwarzer et al., 2021)."""

from atari_dqn import Config, Losses, td_loss, train

import keras  # isort: skip  (after Losses, which loads it quietly)
import tensorflow as tf  # isort: skip

STEPS = 3


class SelfPrediction:
    def __init__(self, config, spaces):
        self.actions, self.weight = spaces.outputs, config.own["weight"]
        width = config.hidden[-1]
        self.advance = keras.Sequential([keras.layers.Dense(width, "relu"), keras.layers.Dense(width)])

    def __call__(self, networks, batch, key):
        window, losses = batch.window, 0.0
        features = networks.online.outputs(window.observations[0], training=True).features
        for step in range(STEPS):
            action = tf.one_hot(window.actions[:, step], self.actions)
            features = self.advance(tf.concat([features, action], axis=1))
            real = tf.stop_gradient(networks.target.outputs(window.observations[step + 1]).features)
            losses += window.valid[:, step] * (1 + keras.losses.cosine_similarity(real, features))
        return Losses(self.weight * losses / STEPS)


LOSS = {"td": td_loss, "prediction": SelfPrediction}

if __name__ == "__main__":
    config = Config(env="CartPole-v1", steps="20k", label="predictive", window_steps=STEPS, own={"weight": 1})
    print(train(config, loss=LOSS).final_score)
