"""Crash-safe, incremental checkpoints.

A checkpoint is built under another name and renamed when whole. Full replay segments are written
once and shared. The newest two checkpoints are kept, so damage to the newest loses one interval.
So is the newest one that has a replay, until it is dropped on purpose.
"""

import hashlib
import json
import logging
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import package_versions
from atari_dqn.plumbing.state import (
    PARTIAL,
    State,
    load_state,
    read_json,
    save_state,
    sync_folder,
    write_json,
)
from atari_dqn.runs.folder import FORMAT

log = logging.getLogger("atari_dqn")

MANIFEST, STATE, TAIL = "manifest.json", "state.npz", "replay.npz"
OLDER = ".old"  # marks a checkpoint that a newer one of the same step has replaced


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    manifest: dict[str, Any]
    passed_over: str = ""  # what is wrong with the newer ones

    @classmethod
    def open(cls, path: Path) -> Checkpoint:
        manifest = read_json(path / MANIFEST)
        if not isinstance(manifest, dict) or manifest.pop("sha256", None) != _hash_json(manifest):
            raise InputError(f"{path / MANIFEST} is damaged.")
        return cls(path, manifest)

    def warn_if_fallback(self) -> None:
        if self.passed_over:
            log.warning("%s Using the previous checkpoint, of step %s.", self.passed_over, self.path.stem)

    @property
    def summary(self) -> dict[str, Any]:
        return self.manifest["summary"]

    @property
    def has_replay(self) -> bool:
        return TAIL in self.manifest["files"]

    @property
    def run(self) -> Path:
        return self.path.parent.parent

    def _segment_file(self, segment: dict[str, Any]) -> Path:
        return self.run / "replay" / segment["file"]

    def verify(self, with_replay: bool) -> None:
        hashes = {self.path / STATE: self.manifest["files"][STATE]}
        if with_replay:
            hashes |= {self.path / name: sha256 for name, sha256 in self.manifest["files"].items()}
            hashes |= {self._segment_file(each): each["sha256"] for each in self.manifest["segments"]}
        problems = [
            f"{file} is {'damaged' if file.exists() else 'missing'}"
            for file, sha256 in hashes.items()
            if not file.exists() or _hash_file(file) != sha256
        ]
        if problems:
            raise InputError("; ".join(problems[:5]) + (" and more." if problems[5:] else "."))

    def state(self) -> State:
        return load_state(self.path / STATE)

    def replay_state(self) -> State | None:
        """Its full segments are read one by one, as they are restored."""
        if not self.has_replay:
            return None
        sealed = (load_state(self._segment_file(segment)) for segment in self.manifest["segments"])
        return load_state(self.path / TAIL) | {"sealed": sealed}


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self._folder, self._replay_folder = run / "checkpoints", run / "replay"
        self._written: dict[int, dict[str, Any]] = {}  # the segments on disk, by first row

    def _paths(self) -> list[Path]:
        """The newest first."""
        paths = [path for path in self._folder.glob("*") if re.fullmatch(rf"\d+({OLDER})?", path.name)]
        return sorted(paths, key=lambda path: (-int(path.stem), path.suffix))

    def exist(self) -> bool:
        return bool(self._paths())

    def newest(self, verify: bool = True, with_replay: bool = True) -> Checkpoint:
        """The newest checkpoint that is whole. Changes nothing, and works beside a live run."""
        problems = []
        paths = self._paths()
        for path in paths:
            try:
                checkpoint = Checkpoint.open(path)
                if verify:
                    checkpoint.verify(with_replay)
            except (InputError, FileNotFoundError) as error:
                problems.append(str(error))
                continue
            return replace(checkpoint, passed_over=" ".join(problems))
        if self._paths() != paths:
            return self.newest(verify, with_replay)
        if not paths:
            raise InputError(
                f"{self._folder.parent} has no checkpoints. `evaluate` still plays its policy, and "
                "`train --init-from` starts from it. If they were lost, restore them from a copy."
            )
        causes = " ".join(dict.fromkeys(problems))
        raise InputError(
            f"No usable checkpoint: {causes} Restore the files from a copy. If only the replay is lost, "
            "resume with --no-replay; with only a policy, start a new run with --init-from."
        )

    def hold_replay(self) -> bool:
        return any((path / TAIL).exists() for path in self._paths())

    def with_replay(self, newest: Checkpoint) -> Checkpoint | None:
        """`newest` or, after launches with --no-replay, the last one before them if it is whole."""
        if newest.has_replay:
            return newest
        paths = self._paths()
        for path in paths[paths.index(newest.path) :]:
            if (path / TAIL).exists():
                with suppress(InputError):
                    (older := Checkpoint.open(path)).verify(with_replay=True)
                    return older
        return None

    def continue_from(self, checkpoint: Checkpoint, replay: Checkpoint | None) -> None:
        """Sets newer, damaged checkpoints aside with the segments that only they needed."""
        checkpoint.warn_if_fallback()
        paths = self._paths()
        position = paths.index(checkpoint.path)
        needed = _segment_files(paths[position:])
        for path in paths[:position]:
            for file in self._replay_folder.glob("*.npz"):
                if needed is not None and file.name not in needed:
                    shutil.move(file, path / file.name)  # replay/ may be a link to another disk
            kept = path.rename(self._folder / f"{path.name}.damaged-{time.time_ns()}")
            log.warning("The damaged checkpoint is kept as %s. Delete it when you like.", kept)
        self._written = {each["first_row"]: each for each in replay.manifest["segments"]} if replay else {}

    def save(self, summary: dict[str, Any], state: State, replay: State | None, drop: bool = False) -> None:
        """With `drop`, no earlier checkpoint stays, and so no earlier replay."""
        step = summary["step"]
        building = self._folder / f"next{PARTIAL}"
        shutil.rmtree(building, ignore_errors=True)
        building.mkdir(parents=True)
        try:
            segments = [self._write_segment(segment, step) for segment in replay["sealed"]] if replay else []
            files = {STATE: _write(building / STATE, state)}
            if replay:
                files[TAIL] = _write(building / TAIL, replay | {"sealed": []})
            packages = {"atari-dqn": metadata.version("atari-dqn")} | package_versions()
            manifest = {"format": FORMAT, "packages": packages, "summary": summary}
            manifest |= {"files": files, "segments": segments}
            write_json(building / MANIFEST, manifest | {"sha256": _hash_json(manifest)})
            self._commit(building, self._folder / str(step))
        finally:
            shutil.rmtree(building, ignore_errors=True)
        self._written = {segment["first_row"]: segment for segment in segments}
        self._prune(drop)

    def _write_segment(self, segment: State, step: int) -> dict[str, Any]:
        first_row = segment["first_row"]
        written = self._written.get(first_row)
        if not written or not (self._replay_folder / written["file"]).exists():
            self._replay_folder.mkdir(exist_ok=True)
            # The step tells apart the segments of a replay that began again after --no-replay.
            name = f"{first_row}-{step}.npz"
            sha256 = _write(self._replay_folder / name, segment)
            self._written[first_row] = {"first_row": first_row, "file": name, "sha256": sha256}
        return self._written[first_row]

    def _commit(self, building: Path, final: Path) -> None:
        if final.exists():
            older = final.with_suffix(OLDER)
            only_replay = (older / TAIL).exists() and not (final / TAIL).exists()
            if only_replay:
                shutil.rmtree(final)
            else:
                shutil.rmtree(older, ignore_errors=True)
                final.rename(older)
        building.rename(final)
        sync_folder(self._folder)
        sync_folder(self._folder.parent)

    def _prune(self, drop: bool) -> None:
        paths = self._paths()
        kept = paths[:1] if drop else paths[:2] + [path for path in paths if (path / TAIL).exists()][:1]
        for path in paths:
            if path not in kept:
                shutil.rmtree(path)
        if (needed := _segment_files(kept)) is not None:
            for file in self._replay_folder.glob("*.npz*"):
                if file.name not in needed:
                    file.unlink()


def _segment_files(paths: list[Path]) -> set[str] | None:
    """None if a manifest is damaged, because then it is unknown which it needs."""
    try:
        return {each["file"] for path in paths for each in Checkpoint.open(path).manifest["segments"]}
    except InputError:
        return None


def _write(path: Path, state: State) -> str:
    save_state(path, state)
    return _hash_file(path)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_json(document: Any) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
