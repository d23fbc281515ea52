"""Behaviour cloning and regression, with `keras.fit` and early stopping on held-out trajectories."""

import math
from collections.abc import Iterator

import numpy as np

from atari_dqn.agents.networks import build_network
from atari_dqn.agents.normalizer import calibrate
from atari_dqn.agents.runtime import on_device, start_tensorflow
from atari_dqn.config.config import Config
from atari_dqn.errors import InputError
from atari_dqn.offline.dataset import Dataset
from atari_dqn.seeds import Stream, generator

import keras  # isort: skip  (after `agents`, which loads TensorFlow quietly)

HELD_OUT_FOLDS = 5  # a fifth of the trajectories
MOST_EPOCHS, PATIENCE = 100, 4
BATCHES_PER_EPOCH = 200
LEARNING_RATE = 1e-3


def clone(dataset: Dataset, config: Config) -> keras.Model:
    """A network whose outputs are the logits of the logging policy b(a|s)."""
    actions = dataset.store.column("actions", dataset.rows)
    return _fit(dataset, config, actions, keras.losses.SparseCategoricalCrossentropy(from_logits=True))


def regress(dataset: Dataset, config: Config, targets: np.ndarray) -> keras.Model:
    """Least squares from states to `targets`, which has a row for each of `dataset.rows`."""
    scale = float(targets.std()) or 1.0
    network = _fit(dataset, config, targets / scale, keras.losses.MeanSquaredError())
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
        return dataset.store.observations(rows), targets[positions]

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        while True:
            yield examples(rng.choice(training.rows, size))

    network = build_network(config.replace(dueling=False, quantiles=0), dataset.spaces)
    calibrate(network, next(batches())[0])
    trainee = keras.Model(network.inputs[0], network.outputs[0])  # so that no optimiser is saved with it
    trainee.compile(keras.optimizers.Adam(LEARNING_RATE), loss, jit_compile=config.xla)
    trainee.fit(
        batches(),
        steps_per_epoch=min(BATCHES_PER_EPOCH, max(20, math.ceil(len(training.rows) / size))),
        epochs=MOST_EPOCHS,
        validation_data=examples(rng.permutation(held_out.rows)[: 32 * size]),
        validation_batch_size=8 * size,
        callbacks=[
            keras.callbacks.EarlyStopping(min_delta=1e-3, patience=PATIENCE, restore_best_weights=True)
        ],
        shuffle=False,
        verbose=0,
    )
    return network
