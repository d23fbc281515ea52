"""The `offline train` job."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config, flag, stored_config
from atari_dqn.config.groups import NetworkSettings
from atari_dqn.launch.jobs import Result
from atari_dqn.offline.data.dataset import ENV_SETTINGS
from atari_dqn.offline.data.sources import Data, load_data
from atari_dqn.offline.learners import Learners, Unfinished
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import read_json, write_json
from atari_dqn.runs.folder import RunFolder

OPTIONS = {"cautious": (), "dqn": (), "clone": (), "dml": ("folds",), "sale": ("folds", "floor", "clip")}
METHODS = tuple(OPTIONS)
CLONING_SETTINGS = {
    *ENV_SETTINGS,
    *NetworkSettings.model_fields,
    "preset",
    "gamma",
    "device",
    "threads",
    "xla",
}
FOLDS, FLOOR = 2, 0.05
# DQN that stays near the logged play. The penalty's weight needs rewards of one size.
CAUTIOUS = {"conservative": 1, "scale_rewards": True, "average": 0.1}
CAUTIOUS |= {"munchausen": 0.9, "munchausen_temperature": 0}


def train(
    data: Data,
    run: str | Path,
    *,
    method: str | None = None,
    folds: int = FOLDS,
    floor: float = FLOOR,
    clip: float | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Result:
    """Learns a policy from logged data in the folder `run`. The same call again continues.

    A new folder's `method` is `cautious` unless it is given. `settings` are those of `Config`, with `steps`
    counting updates. `dml` and `sale` train a DQN on each of `folds` folds first;
    `floor` bounds b(a|s) from below, and `clip` bounds `sale`'s correction.
    """
    folder = RunFolder(run)
    if (method := method or _method_in(folder)) not in METHODS:
        raise InputError(f"--method is one of {', '.join(METHODS)}, not {method!r}.")
    given = Config(**(CAUTIOUS if method == "cautious" and not folder.exists() else {}) | settings).given()
    _refuse_unused(
        method, given, {"folds": folds != FOLDS, "floor": floor != FLOOR, "clip": clip is not None}
    )
    learners = Learners(load_data(data), given, folds, floor, clip, quiet)
    config, path = learners.config(folder.path), folder.path
    try:
        if method in ("cautious", "dqn") and not (path / "method.json").exists():
            return learners.dqn(path)
        if method in ("dml", "sale"):
            learners.cross_fitting()
        recipe = {"method": method, "steps": config.steps, "folds": folds, "floor": floor, "clip": clip}
        learners = replace(learners, clip=keep_recipe(folder, "method.json", recipe)["clip"])
        learners.claim(path)
        if method == "clone":
            return Result(learners.clone(path), "finished", 0, {})
        return Result(learners.advantage(path, method == "sale", path), "finished", config.steps, {})
    except Unfinished as unfinished:
        return replace(unfinished.result, run=path)


def _method_in(folder: RunFolder) -> str:
    recipe = folder.path / "method.json"
    return read_json(recipe)["method"] if recipe.exists() else "cautious"


def _refuse_unused(method: str, given: dict[str, Any], changed: dict[str, bool]) -> None:
    unused = [name for name in changed if changed[name] and name not in OPTIONS[method]]
    if method == "clone":  # it has a fixed optimiser, and stops by itself
        unused += sorted(given.keys() - CLONING_SETTINGS)
    if unused:
        raise InputError(f"{flag(unused[0])} has no effect on --method {method}. Leave it out.")


def keep_recipe(folder: RunFolder, name: str, recipe: dict[str, Any]) -> dict[str, Any]:
    """Records the arguments that shape a folder's results, or refuses others than those recorded.

    Returns those that hold. One that is None was not given, and stays as it was recorded.
    """
    file = folder.path / name
    if file.exists():
        saved = stored_config({}).model_dump(mode="json") | read_json(file)  # it may lack later settings
        changed = [
            f"{key} is {saved.get(key)}, not {new}"
            for key, new in recipe.items()
            if new not in (None, saved.get(key))
        ]
        if changed:
            raise InputError(f"In {folder.path}, {'; '.join(changed)}. Use the same, or another folder.")
        return saved
    if folder.exists():
        raise InputError(f"{folder.path} holds a run made in another way. Choose another folder.")
    folder.require_unused()
    with folder.locked():
        write_json(file, recipe)
    return recipe
