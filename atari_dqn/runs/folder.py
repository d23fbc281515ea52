"""The two kinds of folder. A policy folder is enough to play, and a run folder can also resume."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from atari_dqn.config.config import Config, applicable, stored_config
from atari_dqn.config.files import plain_keys, read_toml
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import read_json, write_bytes, write_json
from atari_dqn.runs.changes import Change
from atari_dqn.runs.lock import try_lock
from atari_dqn.spaces import Spaces

FORMAT = 4
# What a kill can leave before config.toml is written. None of it is of any worth.
FIRST_SAVE = re.compile(r"run\.json|method\.json|checkpoints(/(0|0\.old|next\.partial))?|.*\.partial")
LOCK_PATIENCE = 1.0  # seconds: `info` holds the lock for an instant to see whether it is free


def file_name(text: str) -> str:
    """A game's or a variant's name as part of a folder's name."""
    return re.sub(r"[^\w.-]+", "_", text)


@dataclass(frozen=True)
class Identity:
    """What a run is, apart from its settings."""

    spaces: Spaces
    traits: tuple[str, ...]
    custom_parts: tuple[str, ...] = ()  # names of the user's own objects, which must be passed again
    data_sha256: str = ""  # of the logged data, for an offline run
    marks: dict[str, dict[str, str]] = field(default_factory=dict)  # the name and hash of each own part
    donor: dict[str, str] = field(default_factory=dict)  # the policy that it started from
    sees: str = ""  # what the network is given, in words
    budget: float = 0  # the seconds that it was begun with
    changes: list[Change] = field(default_factory=list)  # how it has been steered
    added: float = 0  # the seconds of the last `resume --budget`

    @property
    def has_own_env(self) -> bool:
        return bool({"env_factory", "wrapper"} & set(self.custom_parts))

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any], file: Path) -> Identity:
        try:
            if saved["format"] > FORMAT:
                raise InputError(
                    f"{file} has format {saved['format']}, and this version reads up to {FORMAT}. "
                    "Upgrade atari-dqn."
                )
            spaces, parts = Spaces.from_json(saved["spaces"]), tuple(saved["custom_parts"])
            optional = {"marks", "donor", "sees", "budget", "changes", "added"}
            later = {name: saved[name] for name in optional & saved.keys()}
            return cls(spaces, tuple(saved["traits"]), parts, saved["data_sha256"], **later)
        except (KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged. Restore it from a copy.") from error


class PolicyFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.toml"
        self.identity_file = self.path / "run.json"
        self.model_file = self.path / "model.keras"
        self.best_file = self.path / "best.keras"
        self.final_file = self.path / "final.json"
        self.policies = self.path / "policies"

    def exists(self) -> bool:
        """A run's config.toml is written after its first checkpoint, so one that has it can resume."""
        return os.path.isfile(self.config_file) and os.path.isfile(self.identity_file)  # noqa: PTH113

    def require_whole(self) -> None:
        if not os.path.isdir(self.path):  # noqa: PTH112
            raise InputError(f"There is no folder {self.path}. Give the folder that `train` printed.")
        if missing := [file.name for file in (self.config_file, self.identity_file) if not file.is_file()]:
            raise InputError(
                f"{self.path} is not a whole run folder or policy folder: it lacks {' and '.join(missing)}. "
                "Restore what is missing, or choose another folder."
            )

    def identity(self) -> Identity:
        self.require_whole()
        return Identity.from_json(read_json(self.identity_file), self.identity_file)

    def config(self) -> Config:
        self.identity()  # a newer format may have settings that this version does not know
        values = plain_keys(read_toml(self.config_file))
        if "env" not in values:
            raise InputError(f"{self.config_file} is incomplete. Restore it from a copy.")
        return stored_config(values)

    def write_identity(self, identity: Identity) -> None:
        write_json(self.identity_file, identity.to_json())

    def write_config(self, config: Config, traits: Collection[str]) -> None:
        write_bytes(self.config_file, tomli_w.dumps(applicable(config, traits)).encode())

    def owns(self, file: Path) -> bool:
        """Whether it is one of the run's own policies, and not a file that was put beside them."""
        return file.name in (self.model_file.name, self.best_file.name) or file.stem.isdecimal()

    def kept_policies(self) -> dict[int, Path]:
        kept = {int(file.stem): file for file in self.policies.glob("*.keras") if file.stem.isdecimal()}
        return dict(sorted(kept.items()))


class RunFolder(PolicyFolder):
    """A folder as its writer sees it."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._lock_file = self.path / ".lock"

    def can_resume(self) -> bool:
        return (self.path / "checkpoints").exists()

    def require_unused(self) -> None:
        """A new run needs a writable place that is empty, or was left by a kill during its first save."""
        with self._writing():
            nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise InputError(f"Cannot write to {nearest}: not a writable folder. Choose another --run.")
            entries = [*self.path.glob("[!.]*"), *self.path.glob("checkpoints/*")]
            names = {entry.relative_to(self.path).as_posix() for entry in entries}
            if not names or (self._lock_file.exists() and all(map(FIRST_SAVE.fullmatch, names))):
                return
            if {"run.json", "checkpoints"} & names:
                self.require_whole()
            raise InputError(f"{self.path} holds something other than a run. Choose another --run.")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another.") from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            lock = self._lock_file.open("ab")
        with lock:
            deadline = time.monotonic() + LOCK_PATIENCE
            while not try_lock(lock, exclusive=True):
                if time.monotonic() > deadline:
                    raise self._busy()
                time.sleep(0.05)
            yield

    def require_free(self) -> None:
        if self.is_live():
            raise self._busy()

    def _busy(self) -> InputError:
        return InputError(f"Another process is writing to {self.path}. Stop it, or use another folder.")

    def is_live(self) -> bool:
        if not self._lock_file.exists():
            return False
        with self._lock_file.open("rb") as lock:
            return not try_lock(lock, exclusive=False)


@dataclass(frozen=True)
class Run:
    """A run as one launch sees it."""

    folder: RunFolder
    config: Config
    identity: Identity
    saved: Config | None = None  # the settings in the folder, if it holds the run already

    @property
    def new(self) -> bool:
        return self.saved is None

    @property
    def lasting(self) -> Config:
        """The settings to save. Those that are meant for one launch must not stay on."""
        replay = self.config.replay or bool(self.saved and self.saved.replay)
        return self.config.replace(max_time=0, replay=replay)


def runs_in(path: Path) -> list[RunFolder]:
    """Those directly inside, as in a sweep's folder."""
    return [folder for child in sorted(path.glob("*")) if (folder := RunFolder(child)).exists()]
