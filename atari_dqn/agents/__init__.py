"""Networks, losses, exploration, DQN and DDPG. Importing any of them loads TensorFlow, quietly."""

import os

from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.stderr import silenced

if (backend := os.environ.get("KERAS_BACKEND") or "tensorflow") != "tensorflow":
    raise InputError(
        f"KERAS_BACKEND is {backend}, and atari-dqn needs tensorflow. Set it to that, or unset it."
    )

with silenced():
    import tensorflow

    tensorflow.config.list_physical_devices()
tensorflow.get_logger().setLevel("ERROR")
