"""Reads and writes local Minari data sets."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.envs.gym.observations import is_stack_of_three, reader_for
from atari_dqn.offline.data.dataset import ENV_SETTINGS, Dataset
from atari_dqn.offline.data.env_specs import settings_of
from atari_dqn.offline.data.trajectories import STACKS, Trajectory, as_the_network_sees, spaces_for, store_all
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import PARTIAL, read_json
from atari_dqn.spaces import Spaces

OUR_KEY = "atari_dqn_env"  # in the metadata: the settings of the environment


def require_minari() -> Any:
    try:
        import minari
    except ImportError as error:
        raise InputError(
            "Minari data needs the 'minari' extra (in a clone: scripts/setup minari)."
        ) from error
    return minari


def find(path: Path) -> Path | None:
    return next((folder for folder in (path / "data", path) if (folder / "metadata.json").is_file()), None)


def read(folder: Path) -> Dataset:
    metadata = read_json(folder / "metadata.json")
    if not {"observation_space", "action_space"} <= set(metadata):
        # Minari would make the environment that the file names, which runs whatever code that is.
        raise InputError(f"{folder} does not state its spaces. Save it again with a current Minari.")
    try:
        source = require_minari().MinariDataset(folder)
        observations, actions = source.observation_space, source.action_space
        if not isinstance(actions, gymnasium.spaces.Discrete):
            raise InputError(f"{folder} has the actions {actions}. Offline learning needs Discrete ones.")
        recorded = metadata.get(OUR_KEY) or (settings_of(source.env_spec) if source.env_spec else {})
        known = Config(**{name: value for name, value in recorded.items() if name in ENV_SETTINGS}).given()
        # Our own data is already what the network sees.
        reader = None
        if observations.shape not in STACKS and OUR_KEY not in metadata:
            stacked = (
                len(observations.shape or ()) == 3
                and len(source)
                and is_stack_of_three(source[0].observations)
            )
            reader = reader_for(observations, "stack" if stacked else "auto")
            known |= {"observe": "stack"} if stacked else {}
        shape = (reader.board or reader.shape) if reader else observations.shape
        spaces = spaces_for(shape, int(actions.n), known.get("action_masks", False))
        scale = 255 if reader and known.get("observe") == "ram" else 1
        trajectories = (
            Trajectory(
                _converted(episode, reader, scale) if reader else episode.observations,
                episode.actions - actions.start,
                episode.rewards,
                bool(episode.terminations[-1:].any()),
            )
            for episode in source.iterate_episodes()
        )
        return store_all(trajectories, source.total_steps, spaces, known)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, ImportError) as error:
        raise InputError(f"Cannot read the Minari data set {folder}: {error}") from error


def _converted(episode: Any, reader: Any, scale: int) -> np.ndarray:
    seen = as_the_network_sees(
        (_at(episode.observations, step) for step in range(len(episode.rewards) + 1)), reader
    )
    return seen / np.float32(scale) if scale > 1 else seen


def _at(columns: Any, step: int) -> Any:
    if isinstance(columns, dict):
        return {name: _at(column, step) for name, column in columns.items()}
    return tuple(_at(column, step) for column in columns) if isinstance(columns, tuple) else columns[step]


def write(path: Path, trajectories: Iterable[Trajectory], spaces: Spaces, env: dict[str, Any]) -> None:
    minari = require_minari()
    building = path.absolute().with_name(path.name + PARTIAL)  # Minari mistakes a relative path
    shutil.rmtree(building, ignore_errors=True)
    building.mkdir(parents=True)
    low, high = (0, 255) if spaces.frames else (-np.inf, np.inf)
    storage = minari.dataset.minari_storage.MinariStorage.new(
        building / "data",
        gymnasium.spaces.Box(low, high, spaces.observation_shape, np.dtype(spaces.observation_dtype)),
        gymnasium.spaces.Discrete(spaces.outputs),
        jpeg_encoding=False,
    )
    storage.update_metadata(
        {"dataset_id": "collected-v0", "minari_version": minari.__version__, OUR_KEY: env}
    )
    for observations, actions, rewards, terminated in trajectories:
        last = np.arange(len(actions)) == len(actions) - 1
        episode = minari.data_collector.EpisodeBuffer(
            observations=observations,
            actions=actions.astype(np.int64),
            rewards=rewards,
            terminations=last & terminated,
            truncations=last & (not terminated),
            infos={},
        )
        storage.update_episodes([episode])
    building.rename(path)
