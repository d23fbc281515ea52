"""Where an update's time goes, by kind of operation, beside what its arithmetic alone would take.

    update_profile.py PRESET [SETTING=VALUE ...]

Prints one JSON line. Times are milliseconds on one thread. Run it on an idle machine.
"""

import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from atari_dqn import DQN, Config, Environments, ReplayBuffer, build_network
from atari_dqn.agents.runtime import start_tensorflow

import tensorflow as tf  # isort: skip
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace  # isort: skip

REPEATS = 20


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))


def by_operation(work: Callable[[], object]) -> dict[str, float]:
    totals: dict[str, float] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            milliseconds(work)
        space = XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    for plane in space.planes:
        for event in (event for line in plane.lines for event in line.events):
            node, _, operation = plane.event_metadata[event.metadata_id].name.rpartition(":")
            if node and operation.strip("_").isalnum() and not node.endswith(":"):
                totals[operation] += event.duration_ps / 1e9 / REPEATS
    return {name: round(total, 2) for name, total in Counter(totals).most_common(20)}


def main() -> None:
    start_tensorflow(1, "cpu")
    config = Config(env="pong", preset=sys.argv[1], **dict(word.split("=") for word in sys.argv[2:]))
    envs = Environments(config)
    replay, network = ReplayBuffer(config, envs.spaces), build_network(config, envs.spaces)
    agent = DQN(config, envs.spaces, network)
    for _ in range(60):
        replay.add(envs.step(agent.act(envs.observations, 0)))
    sample = replay.sample_chains if config.chain > 1 else replay.sample
    learn = agent.stage(sample(config.batch_size, 0), config.warmup_steps + 1000, 1)

    # Multiply-adds: the forward passes, and a backward pass that costs two, or one in the first layer.
    passes = 2 + (1 + 1 / config.chain if config.shared_torso else 3)
    layers = [layer for layer in network.layers if layer.trainable and hasattr(layer, "kernel")]
    forward = [np.prod(layer.kernel.shape) * np.prod(layer.output.shape[1:-1]) for layer in layers]
    flops = 2 * config.batch_size * (passes * sum(forward) - forward[0])
    matrix = tf.ones((1024, 1024))
    flops_per_ms = 2 * 1024**3 / milliseconds(lambda: (matrix @ matrix).numpy())
    figures = {
        "update": milliseconds(learn),
        "arithmetic": flops / flops_per_ms,
        "gflops": flops_per_ms / 1e6,
    }
    rounded = {name: round(float(value), 1) for name, value in figures.items()}
    for compiled in agent._learner._compiled_updates.values():
        compiled._executor = None  # only the usual executor tells the profiler of each operation
    print(json.dumps({"run": " ".join(sys.argv[1:])} | rounded | {"operations": by_operation(learn)}))


if __name__ == "__main__":
    main()
