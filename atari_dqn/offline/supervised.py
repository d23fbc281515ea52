"""Behaviour cloning and regression, with `keras.fit` and early stopping on held-out trajectories."""

import math
from collections.abc import Iterator

import numpy as np

from atari_dqn.agents.networks import stock_network
from atari_dqn.agents.runtime import on_device, start_tensorflow
from atari_dqn.config.config import Config
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.plumbing.errors import InputError
from atari_dqn.seeds import Stream, generator

import keras  # isort: skip  (after `agents`, which loads TensorFlow quietly)

HELD_OUT_FOLDS = 5  # a fifth of the trajectories
MOST_EPOCHS, PATIENCE = 100, 6
BATCHES_PER_EPOCH = 200
LEARNING_RATE = 3e-3


def clone(dataset: Dataset, config: Config) -> keras.Model:
    """A network whose outputs are the logits of the logging policy b(a|s)."""
    actions = dataset.store.column("actions", dataset.rows)
    return _fit(dataset, config, actions, keras.losses.SparseCategoricalCrossentropy(from_logits=True))


def regress(dataset: Dataset, config: Config, targets: np.ndarray) -> keras.Model:
    """A fit with the Huber loss from states to `targets`, which has a row for each of `dataset.rows`."""
    # The usual size, which a few crashes do not change. Actions often differ by far less than the largest.
    scale = float(np.median(np.abs(targets))) or float(targets.std()) or 1.0
    network = _fit(dataset, config, targets / scale, keras.losses.Huber())
    head = network.layers[-1]
    head.set_weights([array * scale for array in head.get_weights()])
    return network


def _fit(dataset: Dataset, config: Config, targets: np.ndarray, loss: keras.Loss) -> keras.Model:
    if len(dataset) < 2:
        raise InputError(
            "Early stopping needs at least 2 trajectories in each fit. Use more, or fewer folds."
        )
    _, device = start_tensorflow(config.threads, config.device)
    with on_device(device):
        return _fit_here(dataset, config, targets, loss)


def _fit_here(dataset: Dataset, config: Config, targets: np.ndarray, loss: keras.Loss) -> keras.Model:
    training, held_out = dataset.folds(min(HELD_OUT_FOLDS, len(dataset)), config.seed)[0]
    rng = generator(config.seed, Stream.SAMPLING)
    size = 64 if dataset.spaces.frames else 256
    order = np.argsort(dataset.rows)

    def examples(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions = order[np.searchsorted(dataset.rows, rows, sorter=order)]
        return dataset.spaces.inputs(dataset.store.observations(rows)), targets[positions]

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        while True:
            yield examples(rng.choice(training.rows, size))

    plain = stock_network(config.replace(dueling=False, head="scalar", noisy=False), dataset.spaces)
    plain.calibrate(next(batches())[0])
    network = plain.model
    trainee = keras.Model(network.inputs[0], network.outputs[0])  # so that no optimiser is saved with it
    trainee.compile(
        keras.optimizers.Adam(LEARNING_RATE), loss, jit_compile=config.xla, steps_per_execution=10
    )
    trainee.fit(
        batches(),
        steps_per_epoch=min(BATCHES_PER_EPOCH, 10 * max(2, math.ceil(len(training.rows) / size / 10))),
        epochs=MOST_EPOCHS,
        validation_data=examples(rng.permutation(held_out.rows)[: 32 * size]),
        validation_batch_size=8 * size,
        callbacks=[
            # At a constant rate, the jitter of the weights would be as large as the gaps between actions.
            keras.callbacks.ReduceLROnPlateau(factor=0.3, patience=PATIENCE // 3, min_delta=1e-3),
            keras.callbacks.EarlyStopping(min_delta=1e-3, patience=PATIENCE),
        ],
        shuffle=False,
        verbose=0,
    )
    return network
