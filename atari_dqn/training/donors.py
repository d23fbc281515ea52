"""The trained policy that a run starts from, with `--init-from`."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from atari_dqn.config.groups import NetworkSettings
from atari_dqn.envs import names
from atari_dqn.errors import InputError
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.runs.folder import Identity, RunFolder
from atari_dqn.spaces import Spaces

SHAPE_OF_WEIGHTS = NetworkSettings.model_fields.keys() - {"seed", "bfloat16"}


def network_settings(path: str | Path, env: str, spaces: Spaces) -> dict[str, Any]:
    """Those of the donor's network, if it can play this environment."""
    donor = SavedPolicy.find(path, env=env)
    other_game = names.is_atari(env) and donor.config.env not in (env, "")
    if other_game or not donor.identity.spaces.fits(spaces):
        raise InputError(
            f"{donor.file} is a model for another game: {donor.config.env}, with "
            f"{donor.identity.spaces.describe()}. Give --init-from a run on {env or 'this environment'}."
        )
    return donor.config.model_dump(include=SHAPE_OF_WEIGHTS)


def record(path: str | Path, folder: RunFolder) -> dict[str, str]:
    """Either entry recognises it later: a donor may train on, or be moved."""
    path = Path(path).expanduser()
    entries = {"path": os.path.relpath(path.resolve(), folder.path.resolve())}
    with suppress(InputError):  # a run that is under way no longer needs it
        file = path if path.is_file() else SavedPolicy.find(path).file
        entries["sha256"] = hashlib.sha256(file.read_bytes()).hexdigest()
    return entries


def require_same(path: str | Path, folder: RunFolder, identity: Identity) -> None:
    if "warm_start" not in identity.traits:
        raise InputError(f"{folder.path} holds a run that began without --init-from. Choose another --run.")
    if identity.donor and not identity.donor.items() & record(path, folder).items():
        began = os.path.normpath(folder.path / identity.donor["path"])
        raise InputError(
            f"{folder.path} holds a run that began from {began}, not {path}. Choose another --run."
        )
