"""A single .keras file that knows its game: a policy folder's two documents, in Keras's own metadata."""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config, applicable, stored_config
from atari_dqn.errors import InputError
from atari_dqn.runs.folder import Identity

METADATA, KEY = "metadata.json", "atari_dqn"  # Keras reads neither its own entries there nor ours
MOST_BYTES = 10**7
# The first of these that a stock network has tells its torso.
TELLING_LAYERS = {"block1a": "impala", "block1": "deep", "max_pool": "pooled", "halved": "light"}
TELLING_LAYERS |= {"board": "board", "conv3": "nature", "dense1": "mlp"}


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
    """None for a file that has none."""
    try:
        with zipfile.ZipFile(model_file) as archive:
            description = _metadata(archive)[KEY]
    except zipfile.BadZipFile as error:
        raise InputError(f"{model_file} is cut off, or is no Keras file. Copy or export it again.") from error
    except (KeyError, TypeError, ValueError):
        return None
    try:
        identity = Identity.from_json(description["run"], model_file)
        return stored_config(description["config"]), identity
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{model_file} is damaged. Export it again.") from error


def _metadata(archive: zipfile.ZipFile) -> dict[str, Any]:
    with archive.open(METADATA) as entry:
        return json.loads(entry.read(MOST_BYTES))


def stock_settings(model_file: Path) -> dict[str, Any]:
    """The settings of a stock network that has lost its folder, from the names of its layers, or none."""
    try:
        with zipfile.ZipFile(model_file) as archive, archive.open("config.json") as entry:
            described = json.loads(entry.read(MOST_BYTES))["config"]["layers"]
        layers = {layer["config"]["name"]: layer["config"] for layer in described}
        architecture = next(torso for name, torso in TELLING_LAYERS.items() if name in layers)
        filters = layers["conv1"]["filters"] if "conv1" in layers else 16
        table = layers.get("advantage_table") or layers.get("quantiles") or {"target_shape": [0]}
        return {
            "architecture": architecture,
            "width": filters // (32 if architecture == "nature" else 16),
            "hidden": [layer["units"] for name, layer in layers.items() if re.fullmatch(r"dense\d+", name)],
            "dueling": "value" in layers,
            "quantiles": table["target_shape"][-1],
            "layer_norm": "norm1" in layers,
            "normalize": "normalize" in layers,
        }
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, StopIteration):
        return {}
