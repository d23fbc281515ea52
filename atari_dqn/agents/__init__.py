"""Networks, losses, exploration, DQN and DDPG. Importing any of them loads TensorFlow, quietly."""

import os
import platform

from atari_dqn.stderr import silenced

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["KERAS_BACKEND"] = "tensorflow"
if platform.machine() == "x86_64":
    # TensorFlow leaves oneDNN off on older CPUs, where its convolutions are still about twice as fast.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

with silenced():
    import tensorflow

    tensorflow.config.list_physical_devices()
tensorflow.get_logger().setLevel("ERROR")
