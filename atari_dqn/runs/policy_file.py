"""A single .keras file that knows its game: a policy folder's two documents, in Keras's own metadata."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config, applicable, saved_config
from atari_dqn.errors import InputError
from atari_dqn.runs.folder import Identity

METADATA, KEY = "metadata.json", "atari_dqn"  # Keras reads neither its own entries there nor ours
MOST_BYTES = 10**7


def with_description(model_file: Path, config: Config, identity: Identity) -> bytes:
    description = {"run": identity.to_json(), "config": applicable(config, identity.traits)}
    content = io.BytesIO()
    with zipfile.ZipFile(model_file) as source, zipfile.ZipFile(content, "w") as target:
        for entry in source.infolist():
            if entry.filename == METADATA:
                target.writestr(entry, json.dumps(_metadata(source) | {KEY: description}))
            else:
                target.writestr(entry, source.read(entry))
    return content.getvalue()


def read_description(model_file: Path) -> tuple[Config, Identity] | None:
    """None for a file that has none. If it is no model at all, loading it will say so."""
    try:
        with zipfile.ZipFile(model_file) as archive:
            description = _metadata(archive)[KEY]
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError):
        return None
    try:
        identity = Identity.from_json(description["run"], model_file)
        return saved_config(description["config"]), identity
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{model_file} is damaged. Export it again.") from error


def _metadata(archive: zipfile.ZipFile) -> dict[str, Any]:
    with archive.open(METADATA) as entry:
        return json.loads(entry.read(MOST_BYTES))
