"""One writer at a time. The system drops a lock when its process dies, so none goes stale."""

import errno
import fcntl
import logging
from typing import BinaryIO

log = logging.getLogger("atari_dqn")

# Lustre and other cluster file systems; 524 is the kernel's own ENOTSUPP, which Cray's DVS lets out.
UNSUPPORTED = (errno.ENOSYS, errno.ENOTSUP, errno.ENOLCK, 524)


def try_lock(file: BinaryIO, exclusive: bool) -> bool:
    try:
        fcntl.flock(file.fileno(), (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
        if exclusive:
            log.warning("This file system has no locks, so nothing guards against a second trainer here.")
    return True
