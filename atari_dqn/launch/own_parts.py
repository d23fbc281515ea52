"""A user's own parts: finding them by name, and giving them their hyperparameters."""

import io
import sys
from collections.abc import Mapping
from contextlib import redirect_stderr
from typing import Any

import gymnasium

from atari_dqn.envs.environment import INSTANCE
from atari_dqn.plumbing.errors import InputError, suggest
from atari_dqn.plumbing.hyperparameters import bound, signature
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
                signature(part).bind(*arguments)
            except TypeError as error:
                raise InputError(
                    f"Your {kind} must take ({', '.join(arguments)}) and names in --own: {error}."
                ) from None
    if unused:
        raise InputError(f"--own has '{min(unused)}', and no part of your own takes it. Leave it out.")
