"""Networks, losses, exploration, DQN and DDPG. Importing any of them loads TensorFlow, quietly."""

from atari_dqn.stderr import silenced

with silenced():
    import tensorflow

    tensorflow.config.list_physical_devices()
tensorflow.get_logger().setLevel("ERROR")
