"""What every stateful part saves and restores, and the file that holds it. Nothing is pickled."""

import errno
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from atari_dqn.plumbing.errors import InputError

State = dict[str, Any]
"""Nested dicts and lists of JSON values and NumPy arrays: what `save()` returns and `restore()` takes."""

PARTIAL = ".partial"
ARRAY_KEY = "$array"


@contextmanager
def atomic_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that appears at `path` only once it is whole and on disk."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            _sync(file.fileno())
        partial.replace(path)
    except OSError as error:  # that of a failed write names no file
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Without this, a rename can be lost in a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):  # some shares cannot do it
            raise


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_json(path: Path, document: Any) -> None:
    write_bytes(path, json.dumps(document, indent=1).encode() + b"\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it from a copy.") from error


def save_state(path: str | Path, state: State) -> None:
    """Writes the states of parts, such as `{"agent": agent.save()}`, to one .npz file, atomically."""
    arrays: dict[str, Any] = {}

    def set_aside(value: object) -> dict[str, str]:
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a state holds JSON values and NumPy arrays, not {type(value).__name__}")
        if value.dtype.hasobject:
            raise TypeError("a state holds no arrays of Python objects, which would be pickled")
        name = str(len(arrays))
        arrays[name] = value
        return {ARRAY_KEY: name}

    tree = json.dumps(state, default=set_aside).encode()
    with atomic_file(Path(path)) as file:
        np.savez(file, tree=np.frombuffer(tree, np.uint8), **arrays)


def load_state(path: str | Path) -> State:
    """Reads what `save_state` wrote."""
    try:
        with Path(path).open("rb") as file, np.load(file) as archive:
            return json.loads(
                archive["tree"].tobytes(),
                object_hook=lambda node: archive[node[ARRAY_KEY]] if ARRAY_KEY in node else node,
            )
    except (OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it from a copy.") from error
