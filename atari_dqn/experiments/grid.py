"""A sweep file: games x seeds x variants of settings, or so many runs with factors on and off."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from atari_dqn.config.config import LENGTHS, Config, free_settings, overlaid
from atari_dqn.config.files import plain_keys, preset_names, read_toml
from atari_dqn.config.values import Count, as_typed
from atari_dqn.envs import names
from atari_dqn.evaluation.published import benchmark_name, game_set
from atari_dqn.experiments.atari100k import under_protocol
from atari_dqn.experiments.factors import refuse_clashes, trials, with_factors
from atari_dqn.experiments.rows import as_text
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.layers import new_run, user_layer
from atari_dqn.launch.own_parts import CALLBACK, KINDS, load_callbacks, load_parts
from atari_dqn.launch.plan import plan_training
from atari_dqn.plumbing.errors import InputError, suggest
from atari_dqn.plumbing.state import write_bytes
from atari_dqn.runs.folder import RunFolder, file_name

MOST_RUNS = 1_000  # the default limit of a Slurm job array
# These change no score, or have a column of their own.
NO_RECIPE = {"env", "seed", "threads"} | free_settings() - {
    *LENGTHS,
    "target_score",
    "final_episodes",
    "eval_epsilon",
}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


OneOrMany = BeforeValidator(_listed)


def _spell_out_sets(games: list[str]) -> list[str]:
    members = [game for name in games for game in game_set(name) or ()]
    return [*dict.fromkeys(members), *(name for name in games if not game_set(name) and name not in members)]


class SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    games: Annotated[list[str], OneOrMany, AfterValidator(_spell_out_sets), Field(min_length=1)]
    protocol: Annotated[Literal["none", "atari100k"], BeforeValidator(benchmark_name)] = "none"
    seeds: Annotated[list[Count], OneOrMany, Field(min_length=1)] = [0]
    settings: dict[str, Any] = {}
    variants: dict[str, dict[str, Any]] = {}
    slurm: dict[str, Any] = {}
    factors: Annotated[dict[str, dict[str, Any]], AfterValidator(plain_keys)] = {}
    runs: Count = 0

    @model_validator(mode="before")
    @classmethod
    def _the_benchmarks_games_bring_its_protocol(cls, table: dict[str, Any]) -> dict[str, Any]:
        named = "atari100k" in map(benchmark_name, _listed(table.get("games")))
        return {"protocol": "atari100k"} | table if named else table


@dataclass(frozen=True)
class Cell:
    """One run of a sweep. `given` is what `train` gets, and `config` what that resolves to."""

    variant: str
    folder: RunFolder
    given: dict[str, Any]
    config: Config
    parts: dict[str, str]  # the user's own, as module:name
    callbacks: list[str]
    init_from: str | None
    recipe: str  # what the sweep file says of it, as its row holds it
    code: str  # the hash of its own parts
    factors: dict[str, bool]

    @property
    def name(self) -> str:
        return self.folder.path.name

    def current_config(self) -> Config:
        """Only the run itself knows whether its budget is spent, and how many steps that gave."""
        with suppress(InputError):
            if self.given.get("budget"):
                return self.config.replace(**self.folder.config().model_dump(include=set(LENGTHS)))
        return self.config

    def write_settings(self) -> Path:
        """For its job, and for a later sweep to see what it was given."""
        given = {name: "none" if value is None else value for name, value in self.given.items()}
        _settings_file(self.folder).parent.mkdir(exist_ok=True)
        write_bytes(_settings_file(self.folder), tomli_w.dumps(given).encode())
        return _settings_file(self.folder)


def _settings_file(folder: RunFolder) -> Path:
    return folder.path.parent / "logs" / f"{folder.path.name}.toml"


def read_sweep(file: str | Path | dict[str, Any]) -> SweepFile:
    path = "The sweep" if isinstance(file, dict) else file
    try:
        return SweepFile(**plain_keys(file if isinstance(file, dict) else read_toml(Path(file).expanduser())))
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            is_setting = key in Config.model_fields
            hint = " Settings go under [settings]." if is_setting else suggest(key, SweepFile.model_fields)
            raise InputError(f"{path}: unknown key '{key}'.{hint}") from None
        raise InputError(
            f"{path}: {key}: {problem['msg']}. See docs/experiments.md for an example."
        ) from None


class _Wanted(NamedTuple):
    game: str
    seed: int
    variant: str
    settings: dict[str, Any]
    factors: dict[str, bool]


def expand(sweep: SweepFile, out: Path) -> list[Cell]:
    """Checks every run as `train` would, so that one bad cell is refused before any starts."""
    cells: dict[str, Cell] = {}
    for wanted in _by_factors(sweep) if sweep.factors or sweep.runs else _by_variants(sweep):
        if wanted.settings.keys() & {"env", "seed"}:
            raise InputError(
                "In a sweep, `games` and `seeds` set env and seed. Remove them from the settings."
            )
        game = names.canonical({"env": wanted.game})["env"]
        name = file_name(f"{game}-{'factors' if wanted.factors else wanted.variant}-{wanted.seed}")
        if name.lower() in cells:
            raise InputError(f"Two runs would share the folder {name}. Remove or rename one of them.")
        try:
            cells[name.lower()] = _cell(wanted, RunFolder(out / name), sweep.protocol)
        except InputError as error:
            # As written for the command line, where a sweep's folder has another flag than a run's.
            raise InputError(f"{name}: {error.args[0].replace('--run', '--out')}") from error
    return list(cells.values())


def _cell(wanted: _Wanted, folder: RunFolder, protocol: str) -> Cell:
    settings, game = dict(wanted.settings), names.canonical({"env": wanted.game})["env"]
    parts = {kind: str(settings.pop(kind)) for kind in KINDS if kind in settings}
    callbacks, donor = (
        [str(each) for each in _listed(settings.pop(CALLBACK, []))],
        settings.pop("init_from", None),
    )
    others = parts | ({} if donor is None else {"init_from": donor})
    if donor is not None:
        donor = str(donor).replace("{game}", game).replace("{seed}", str(wanted.seed))
    load_callbacks(callbacks)
    # One thread unless asked: runs share the cores, and give the same bits wherever they run.
    config = Config(**{"threads": 1} | settings | {"env": wanted.game, "seed": wanted.seed})
    extras = Extras(load_parts(**parts), init_from=donor)
    if protocol == "atari100k":
        config = under_protocol(config, partial(_as_new, extras=extras))
    given, resolved = _resolve(config, folder, extras)
    recipe = {name: each for name, each in names.canonical(config.given()).items() if name not in NO_RECIPE}
    code = " ".join("{python}:{code}".format(**mark) for mark in extras.marks.values())
    facts = as_text(dict(sorted((recipe | others).items()))), code, wanted.factors
    return Cell(wanted.variant, folder, given, resolved, parts, callbacks, donor, *facts)


def _by_factors(sweep: SweepFile) -> Iterator[_Wanted]:
    """Every run has a seed of its own, so that a factor that changes nothing still makes another run."""
    if not (sweep.factors and sweep.runs):
        raise InputError(
            "[factors.NAME] tables and a number of `runs` go together. Give both, as in runs = 16."
        )
    tables = [plain_keys(sweep.settings), *map(plain_keys, sweep.factors.values())]
    if (
        sweep.variants
        or sweep.seeds[1:]
        or any(_is_choice(*each) for table in tables for each in table.items())
    ):
        raise InputError(
            "Beside factors, `runs` makes the seeds and the variants. Remove [variants] and lists of values, "
            "and give at most one seed, which is the first."
        )
    if unfit := [name for name in sweep.factors if not re.fullmatch(r"\w+", name)]:
        raise InputError(f"Name a factor with letters, digits, - and _ only, unlike '{unfit[0]}'.")
    refuse_clashes(sweep.factors)
    _refuse_too_many(max(sweep.runs, 2 * len(sweep.factors)))
    for game, number, on in trials(sweep.games, list(sweep.factors), sweep.runs):
        chosen = [name for name in on if on[name]]
        settings = with_factors(tables[0], [sweep.factors[name] for name in chosen])
        yield _Wanted(game, sweep.seeds[0] + number, "+".join(chosen) or "none", settings, on)


def _by_variants(sweep: SweepFile) -> Iterator[_Wanted]:
    for seed, game, (variant, settings) in product(sweep.seeds, sweep.games, _variants(sweep).items()):
        yield _Wanted(game, seed, variant, settings, {})


def _refuse_too_many(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"A sweep has at most {MOST_RUNS:,} runs, not {runs:,}. Split it.")


def _variants(sweep: SweepFile) -> dict[str, dict[str, Any]]:
    """The settings of each. A list of values makes one variant per value."""
    tables = {
        name: overlaid(plain_keys(sweep.settings), plain_keys(own))
        for name, own in (sweep.variants or {"": {}}).items()
    }
    lists = {
        name: {key: each for key, each in table.items() if _is_choice(key, each)}
        for name, table in tables.items()
    }
    per_game = sum(math.prod(map(len, choices.values())) for choices in lists.values())
    _refuse_too_many(len(sweep.games) * len(sweep.seeds) * per_game)
    variants = {}
    for name, choices in lists.items():
        for values in product(*choices.values()):
            chosen = dict(zip(choices, values, strict=True))
            words = [name, *(f"{key}={as_typed(value)}" for key, value in chosen.items())]
            variants[", ".join(filter(None, words)) or "default"] = tables[name] | chosen
    return variants


def _is_choice(name: str, value: Any) -> bool:
    """Not if the setting takes the whole list as one value, as in hidden = [256, 256]."""
    if not isinstance(value, list) or not value or name == CALLBACK:
        return False
    try:
        Config(**{name: value})
    except InputError:
        return True
    return False


def _as_new(config: Config, extras: Extras) -> Config:
    return new_run(user_layer(config, extras), extras).settled.config


def _resolve(config: Config, folder: RunFolder, extras: Extras) -> tuple[dict[str, Any], Config]:
    """What `train` is to be given, and what that resolves to."""
    given = config.given()
    try:
        saved = folder.config()
    except InputError:  # a damaged run must not stop the others: it is checked as new, and fails as it starts
        return given, _as_new(config, extras)
    # `train` keeps what it is not told, but a line that has left the file means the default again.
    earlier = read_toml(_settings_file(folder)) if _settings_file(folder).exists() else {}
    if removed := earlier.keys() - given.keys():
        keeps_preset = "preset" not in removed | given.keys() and saved.preset in preset_names()
        new = _as_new(config.replace(preset=saved.preset) if keeps_preset else config, extras)
        removed |= {"steps"} if "budget" in removed else set()
        given |= {name: getattr(new, name) for name in removed if getattr(new, name) != getattr(saved, name)}
    plan = plan_training(Config(**given), folder.path, extras)
    if plan.changed_parts:
        raise InputError(f"{'; '.join(plan.changed_parts)}. Rename the variant, or choose another --out.")
    return given, plan.config
