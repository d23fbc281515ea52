"""Notices when a run is given other code for a part of the user's own than it was saved with."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

PLAIN = (str, bytes, int, float, complex, slice, type(None))
# Bytecode changes with Python's version, so only marks of the same version can be compared.
PYTHON = sys.implementation.cache_tag


def mark(part: Any) -> dict[str, str]:
    """A name to show, and a hash of the code and the constants that it uses. Comments do not count."""
    if isinstance(part, Mapping):
        name, contents = "+".join(part), [[name, mark(term)["code"]] for name, term in part.items()]
    else:
        named = part.func if isinstance(part, partial) else part
        # Our own parts are part of the release, and not of the experiment.
        home = "" if _module(named).startswith("atari_dqn.") else _module(named)
        name, contents = getattr(named, "__name__", type(named).__name__), list(_contents(part, home, set()))
    return {"name": name, "code": hashlib.sha256(repr(contents).encode()).hexdigest()[:16], "python": PYTHON}


def changed_parts(saved: dict[str, dict[str, str]], now: dict[str, dict[str, str]]) -> list[str]:
    return [
        f"its {kind} ({was['name']}) was other code than this one ({now[kind]['name']})"
        for kind, was in saved.items()
        if kind in now and was["python"] == now[kind]["python"] and was["code"] != now[kind]["code"]
    ]


def _module(thing: Any) -> str:
    return getattr(thing, "__module__", None) or ""


def _contents(thing: Any, home: str, seen: set[int]) -> Iterator[Any]:
    """Follows code as far as the module `home` goes. Containers that it may fill as it runs are left out."""
    if isinstance(thing, PLAIN):
        yield thing
        return
    if isinstance(thing, frozenset):
        yield sorted(map(repr, thing))
        return
    if isinstance(thing, FunctionType | type):
        if id(thing) in seen or _module(thing) != home:
            yield thing.__qualname__
            return
        seen.add(id(thing))
    for inner in _inside(thing):
        yield from _contents(inner, home, seen)


def _inside(thing: Any) -> list[Any]:
    if isinstance(thing, tuple | list):
        return list(thing)
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, partial):
        return [thing.func, thing.args, sorted(thing.keywords.items())]
    if isinstance(thing, MethodType):
        return [thing.__func__]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, FunctionType):
        used = [thing.__globals__.get(name) for name in _names(thing.__code__)]
        used += inspect.getclosurevars(thing).nonlocals.values()
        outer = [each for each in used if not isinstance(each, list | dict)]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, outer]
    if isinstance(thing, type):
        members = [each for name, each in vars(thing).items() if not name.startswith("__") or callable(each)]
        return [thing.__bases__, [each for each in members if isinstance(each, (FunctionType, *PLAIN))]]
    return [type(thing)]


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]
