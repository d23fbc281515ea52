"""A user's own parts: finding them by name, and noticing when a run is given other ones."""

import hashlib
import inspect
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stderr
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import gymnasium

from atari_dqn.envs.environment import INSTANCE
from atari_dqn.plumbing.errors import InputError, suggest
from atari_dqn.plumbing.hyperparameters import bound
from atari_dqn.plumbing.imports import import_users_module
from atari_dqn.plumbing.stderr import silenced

KINDS = ("env_factory", "network", "exploration", "loss", "agent", "reward", "wrapper")
CALLBACK = "callback"  # named like a part, but it changes no result, so a run does not record it
ARGUMENTS: dict[str, tuple[str, ...]] = {  # before those in `own`
    "loss": ("networks", "batch", "key"),
    "reward": ("steps", "rewards"),
    "exploration": ("q_values", "step", "rng"),
    "wrapper": ("env",),
}
PLAIN = (str, bytes, int, float, complex, type(None))
# Bytecode changes with Python's version, so only marks of the same version can be compared.
PYTHON = sys.implementation.cache_tag


def load_parts(**given: Any) -> dict[str, Any]:
    """Those that are given, by kind. Text is imported as `module:name`."""
    parts = {}
    for kind, part in given.items():
        if kind not in KINDS:
            raise InputError(
                f"'{kind}' is no kind of part.{suggest(kind, KINDS)} Kinds: {', '.join(KINDS)}, {CALLBACK}."
            )
        if part is not None:
            parts[kind] = _load(kind, part)
    if {"loss", "agent"} <= parts.keys():
        raise InputError("Give a `loss` or an `agent`, not both. An agent can hand the loss to DQN itself.")
    return {kind: parts[kind] for kind in KINDS if kind in parts}


def load_callbacks(callbacks: Any) -> list[Any]:
    listed = [callbacks] if isinstance(callbacks, str) or callable(callbacks) else callbacks
    return [_load(CALLBACK, callback) for callback in listed]


def _load(kind: str, part: Any) -> Any:
    part = _import(kind, part) if isinstance(part, str) else part
    if isinstance(part, gymnasium.Env):
        raise InputError(INSTANCE)
    if kind == "loss" and isinstance(part, Mapping) and part:
        return {name: _load("term of the loss", term) for name, term in part.items()}
    if not callable(part):
        raise InputError(f"`{kind}` must be a function or a class that makes one, not {part!r}.")
    return part


def _import(kind: str, text: str) -> Any:
    module_name, _, name = text.strip().partition(":")
    if not module_name or not name:
        raise InputError(f"Name your {kind} as module:name, such as my_idea:{kind}, not '{text}'.")
    with silenced(), redirect_stderr(io.StringIO()) as own_words:  # it may be the first to load TensorFlow
        module = import_users_module(module_name)
    sys.stderr.write(own_words.getvalue())
    if not hasattr(module, name):
        raise InputError(f"The module {module_name} has no '{name}'.{suggest(name, dir(module))}")
    return getattr(module, name)


def with_hyperparameters(part: Any, own: dict[str, Any]) -> Any:
    """A function gets the names in `own` that it takes. A class finds them all in its `config`."""
    if isinstance(part, Mapping):
        return {name: with_hyperparameters(term, own) for name, term in part.items()}
    return part if part is None or isinstance(part, type) else bound(part, own)


def check_hyperparameters(parts: dict[str, Any], own: dict[str, Any]) -> None:
    unused = set() if "agent" in parts else set(own)
    for kind in ARGUMENTS.keys() & parts.keys():
        for part in parts[kind].values() if isinstance(parts[kind], Mapping) else [parts[kind]]:
            if isinstance(part, type) and kind in ("loss", "reward"):
                arguments: tuple[str, ...] = ("config", "spaces")
                unused.clear()
            else:
                arguments, part = ARGUMENTS[kind], bound(part, own)
                unused -= set(getattr(part, "keywords", ()))
            try:
                inspect.signature(part).bind(*arguments)
            except TypeError as error:
                raise InputError(
                    f"Your {kind} must take ({', '.join(arguments)}) and names in --own: {error}."
                ) from None
    if unused:
        raise InputError(f"--own has '{min(unused)}', and no part of your own takes it. Leave it out.")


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
