"""A .keras file that says what it is: its folder's two documents and its origin, in Keras's metadata."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from atari_dqn.config.config import Config, applicable, stored_config
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State
from atari_dqn.runs.folder import Identity

METADATA, KEY = "metadata.json", "atari_dqn"  # Keras reads neither its own entries there nor ours
MOST_BYTES = 10**7


class Origin(NamedTuple):
    """Where its run stood when a policy was saved. None is unknown."""

    step: int | None = None
    typical_reward: State | None = None  # the unit of its Q-values


class Description(NamedTuple):
    config: Config
    identity: Identity
    origin: Origin


def with_description(model: bytes, config: Config, identity: Identity, origin: Origin) -> bytes:
    description = {
        "run": identity.to_json(),
        "config": applicable(config, identity.traits),
    } | origin._asdict()
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(model)) as source, zipfile.ZipFile(content, "w") as target:
        for entry in source.infolist():
            if entry.filename == METADATA:
                target.writestr(entry, json.dumps(_metadata(source) | {KEY: description}))
            else:
                target.writestr(entry, source.read(entry))
    return content.getvalue()


def read_description(model_file: Path) -> Description | None:
    """None for a file that has none."""
    try:
        with zipfile.ZipFile(model_file) as archive:
            description = _metadata(archive)[KEY]
    except zipfile.BadZipFile as error:
        raise InputError(f"{model_file} is cut off, or is no Keras file. Copy or export it again.") from error
    except KeyError, TypeError, ValueError:
        return None
    try:
        identity = Identity.from_json(description["run"], model_file)
        origin = Origin(*map(description.get, Origin._fields))
        return Description(stored_config(description["config"]), identity, origin)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{model_file} is damaged. Export it again.") from error


def _metadata(archive: zipfile.ZipFile) -> dict[str, Any]:
    with archive.open(METADATA) as entry:
        return json.loads(entry.read(MOST_BYTES))
