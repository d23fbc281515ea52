"""When the emulator's snapshots can be used, and whether saved ones can be trusted.

The emulator checks nothing in a snapshot, and a wrong one can make it write outside its memory. Anyone can
work out a checksum, so snapshots are signed with a key that is the user's and never enters a run's folder.
"""

import hashlib
import hmac
import json
import os
import platform
import secrets
from contextlib import suppress
from pathlib import Path

import ale_py

from atari_dqn.config.groups import EnvSettings
from atari_dqn.plumbing.state import State, atomic_file

KEY_VARIABLE = "ATARI_DQN_KEY"
# ale-py 0.12 rounds some of their state when it saves it (its pull request 732).
INCOMPLETE = ("miniature_golf", "pitfall2")
PROCESSOR = b"M6502Low"  # in a snapshot, this name comes before the registers, flags and status
STATUS_OFFSET, STOPPED = len(PROCESSOR) + 13 * 4, 1


def between_frames(snapshot: bytes) -> bool:
    """Some games, such as Q*bert, take long over a frame, and a snapshot omits that one is half drawn."""
    return snapshot[snapshot.index(PROCESSOR) + STATUS_OFFSET] == STOPPED


def signature(episodes: list[State], settings: EnvSettings) -> str:
    """Empty if there are no snapshots, or no key."""
    snapshots = [episode["snapshot"]["emulator"] for episode in episodes if episode.get("snapshot")]
    if not snapshots or not (key := _key()):
        return ""
    emulator = [ale_py.__version__, platform.machine(), settings.env, settings.rom_sha256]
    emulator += [str(settings.mode), str(settings.difficulty)]
    hashes = [hashlib.sha256(snapshot.tobytes()).hexdigest() for snapshot in snapshots]
    return hmac.new(key, json.dumps(emulator + hashes).encode(), "sha256").hexdigest()


def _key() -> bytes:
    if given := os.environ.get(KEY_VARIABLE):
        return os.fsencode(given)
    with suppress(OSError, RuntimeError):  # a job may have no home, or one that it cannot write to
        file = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "atari-dqn", "key")
        if not file.exists():
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            with atomic_file(file, mode=0o600) as new:
                new.write(secrets.token_hex().encode())
        if file.stat().st_mode & 0o077:
            file.chmod(0o600)
        return file.read_bytes()
    return b""
