"""Hands a user's own part the entries of the setting `own` that it names."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any


def bound(part: Callable[..., Any], own: dict[str, Any]) -> Callable[..., Any]:
    if not own:
        return part
    parameters = inspect.signature(part).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    taken = {name: value for name, value in own.items() if takes_all or name in parameters}
    return partial(part, **taken) if taken else part
