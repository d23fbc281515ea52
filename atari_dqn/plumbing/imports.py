"""Imports a module that the user has named on a command line, in a sweep file or in a call."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from atari_dqn.plumbing.errors import InputError

USERS_FOLDERS: set[str] = set()  # where named modules were found, so that workers find them too


def import_users_module(name: str) -> ModuleType:
    """The current folder is searched last, so that no file in it can pose as a library."""
    sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(name)
        if Path.cwd() in Path(getattr(module, "__file__", None) or "/").parents[: name.count(".") + 2]:
            USERS_FOLDERS.add(str(Path.cwd()))
        return module
    except (ImportError, TypeError) as error:  # the latter for a path, such as ./module
        raise InputError(f"Cannot import '{name}': {error}. Run from the folder that holds it.") from error
    finally:
        sys.path.remove(str(Path.cwd()))
