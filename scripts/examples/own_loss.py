"""A loss of your own: DQN-Reg (Co-Reyes et al., 2021) is DQN with a small penalty on large Q-values."""

from atari_dqn import Config, Losses, train

import tensorflow as tf  # isort: skip  (after Losses, which loads it quietly)


def regularized(networks, batch, key, penalty):
    q = tf.gather(networks.online(batch.observations, training=True), batch.actions, batch_dims=1)
    next_actions = tf.argmax(networks.online(batch.next_observations), axis=1)
    next_q = tf.gather(networks.target(batch.next_observations), next_actions, batch_dims=1)
    td_errors = tf.stop_gradient(batch.returns + batch.discounts * next_q) - q
    losses = tf.square(td_errors) + penalty * q
    return Losses(losses, td_errors, q, logged={"td_size": tf.abs(td_errors)})


if __name__ == "__main__":
    config = Config(env="CartPole-v1", steps="20k", label="regularized", own={"penalty": 0.1})
    result = train(config, loss=regularized)  # stop it when you like, and run it again
    print(f"{result.status}, with a final score of {result.final_score}")
