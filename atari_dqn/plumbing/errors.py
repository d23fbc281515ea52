"""Failures that the command line reports as one message, without a traceback."""

import difflib
import errno
import traceback
from collections.abc import Iterable

MEND = "Mend the environment, and run the same command again."
NO_ROOM = " Make room on the disk, and run the same command again."
REBUILD = "Restore it from a copy or, for model.keras in a run folder, let `resume` make it again."


class InputError(ValueError):
    """The user's settings, files or folders cannot be used. The message says why, and what to do."""


class RunError(RuntimeError):
    """A job could not go on, although its input was fine."""


def blame_environment(error: Exception, call: str) -> None:
    """Python callers still get their own exception. The command line shows this note in its place."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    error.add_note(
        f"{call} raised {type(error).__name__}: {error}\n  at {place.filename}, line {place.lineno}: "
        f"{place.line}\n{MEND}"
    )


def environments_fault(error: BaseException) -> str | None:
    return next((note for note in getattr(error, "__notes__", ()) if note.endswith(MEND)), None)


def explain(error: OSError) -> str:
    """The file, the cause and the remedy, in place of "[Errno 28]"."""
    remedies = {errno.ENOSPC: NO_ROOM, errno.EDQUOT: NO_ROOM, errno.ENAMETOOLONG: " Choose a shorter name."}
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}.{remedies.get(error.errno or 0, '')}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, naming the nearest known word if one is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
