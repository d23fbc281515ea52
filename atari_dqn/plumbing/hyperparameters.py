"""Hands a user's own part the entries of the setting `own` that it names."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import partial
from typing import Any


def signature(part: Callable[..., Any]) -> inspect.Signature:
    """It leaves the annotations unread, since they may name what only a type checker imports."""
    return inspect.signature(part, annotation_format=Format.STRING)


def bound(part: Callable[..., Any], own: dict[str, Any]) -> Callable[..., Any]:
    if not own:
        return part
    parameters = signature(part).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    taken = {name: value for name, value in own.items() if takes_all or name in parameters}
    return partial(part, **taken) if taken else part
