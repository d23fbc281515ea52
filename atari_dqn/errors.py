"""Failures that the command line reports as one message, without a traceback."""

import difflib
from collections.abc import Iterable

REBUILD = "Restore it from a copy or, for model.keras in a run folder, let `resume` make it again."


class InputError(ValueError):
    """The user's settings, files or folders cannot be used. The message says why, and what to do."""


class RunError(RuntimeError):
    """A job could not go on, although its input was fine."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, naming the nearest known word if one is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
