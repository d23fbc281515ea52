"""Reads run folders and tables of results for a report, and sorts them into variants."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from atari_dqn.config.config import applicable, free_settings
from atari_dqn.config.values import as_typed, short_duration
from atari_dqn.envs import names
from atari_dqn.evaluation.scores import REFERENCE_FRAMES, Protocol, human_normalized, reference_scores
from atari_dqn.experiments import rows
from atari_dqn.launch.own_parts import KINDS
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import read_json
from atari_dqn.runs.changes import describe_change
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import Identity, RunFolder, runs_in
from atari_dqn.runs.log_files import COLUMNS, Columns, log_content, parse_log
from atari_dqn.runs.logs import saved_content
from atari_dqn.runs.migration import current_state
from atari_dqn.runs.status import final_score, work_left

log = logging.getLogger("atari_dqn")

VARIANTS_FILE, FACTORS_FILE = "sweep.json", "factors.json"
NOT_A_VARIANT = {"env", "seed", "threads"} | free_settings() - {"steps", "target_score"}


@dataclass(frozen=True)
class Run:
    name: str
    game: str
    variant: str
    settings: dict[str, str]
    step: int
    finished: bool
    final_score: float | None
    protocol: Protocol | None
    logs: dict[str, Columns]
    seed: int
    origin: tuple[str, str]  # the hashes of its donor and of its logged data, if it has them
    capped: int  # the episodes of its final score that were cut off
    random: float | None  # the score of random play under its protocol
    cpu_seconds: float | None
    cpu: str
    factors: dict[str, bool]
    has_folder: bool = True  # and not just a row, which has no logs, and only some of the settings

    @property
    def family(self) -> str:
        """One recipe serves all Atari games, while each other environment gets a preset of its own."""
        return "Atari" if "sticky" in self.settings else self.game

    @property
    def normalized(self) -> float | None:
        if self.final_score is None or not (self.protocol and self.protocol.comparable_to_humans):
            return None
        return human_normalized(self.game, self.final_score)

    @property
    def whole_games(self) -> bool:
        """Whether it trains on Atari games in the form that the human and random scores are for."""
        usual = {
            "max_episode_steps": ("0", str(REFERENCE_FRAMES // int(self.settings.get("frame_skip", 1)))),
            "mode": ("none",),
            "difficulty": ("none", "0"),
            "rom_sha256": ("",),
        }
        cut_short = self.protocol and self.protocol.cut_short
        return (
            "sticky" in self.settings
            and not cut_short
            and all(self.settings.get(name, "none") in usual[name] for name in usual)
        )

    @property
    def published_protocol(self) -> float | None:
        """Its sticky actions, if the rest is as in the published scores."""
        usual = self.whole_games and self.settings["observe"] in ("auto", "gray")
        usual = usual and self.settings["frame_skip"] == "4" and not self.settings["wrapped"]
        return (
            float(self.settings["sticky"])
            if usual and self.settings["full_action_space"] == "false"
            else None
        )


def group[Key: Hashable](runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return dict(groups)


def shared_protocol(runs: list[Run]) -> float | None:
    first, *others = {run.published_protocol for run in runs} or {None}
    return None if others else first


def by_protocol(runs: list[Run]) -> dict[str, list[Run]]:
    def protocol(run: Run) -> str:
        # Serving is one rule for all games; those without a FIRE action just have no use for it.
        serving = run.settings.get("auto_serve") != "false"
        usual = {"frame_pool": Protocol.frame_pool} if run.settings.get("frame_pool") == "usual" else {}
        rules: Any = usual | {"auto_serve": serving, "wrapped": run.settings["wrapped"]}
        return str(replace(run.protocol, **rules)) if run.protocol else ""

    return {name: alike for name, alike in group(runs, protocol).items() if name}


def comparisons(runs: Sequence[Run]) -> list[list[Run]]:
    """Groups in which every variant has the same games: each variant's own, and those that all share."""
    played = {
        name: frozenset(run.game for run in same) for name, same in group(runs, attrgetter("variant")).items()
    }
    shared = frozenset.intersection(*played.values()) if played else frozenset()
    return [
        [run for run in runs if run.game in games and games <= played[run.variant]]
        for games in dict.fromkeys([shared, *played.values()])
        if games
    ]


def differing_settings(runs: Sequence[Run]) -> list[str]:
    runs = [run for run in runs if run.has_folder]
    names = dict.fromkeys(name for run in runs for name in run.settings if name not in NOT_A_VARIANT)
    return [name for name in names if len({run.settings[name] for run in runs if name in run.settings}) > 1]


def read_runs(paths: str | Path | Sequence[str | Path]) -> list[Run]:
    """Each path is a run, a folder of runs such as a sweep, or a sweep's table. A sweep keeps its order."""
    found: dict[Path, Run] = {}
    recipes: dict[Path, str] = {}
    for path in [paths] if isinstance(paths, str | Path) else paths:
        top = RunFolder(path)
        table = top.path if top.path.is_file() else top.path / rows.FILE
        by_name = {row["run"] or f"{table.stem} {n}": row for n, row in enumerate(rows.read_rows(table), 1)}
        folders = {each.path.resolve(): each for each in ([top] if top.exists() else runs_in(top.path))}
        if not (folders or by_name):
            raise InputError(f"{path} holds no run. Give run folders, a sweep's folder, or its {rows.FILE}.")
        home = top.path.resolve()  # the runs of a table that is named itself are told apart by its name
        alone = {home / name: _from_row(name, row) for name, row in by_name.items()}
        recipes |= {home / name: row["recipe"] for name, row in by_name.items()}
        here = alone | {place: _read(place, folder) for place, folder in folders.items()}
        order = [home / name for name in _noted(home / VARIANTS_FILE)]
        found |= {place: here[place] for place in [*order, *here] if place in here}
    return _without_copies(_name_variants(_apart_by_recipe(found, recipes)))


def _apart_by_recipe(runs: dict[Path, Run], recipes: dict[Path, str]) -> list[Run]:
    """Two sweeps may use one name for other settings. A row cannot show how, so the sweep's name is added."""
    by_variant = defaultdict(set)
    for place, run in runs.items():
        by_variant[run.family, run.variant].add(recipes.get(place))
    unclear = {
        run.variant
        for run in runs.values()
        if not run.has_folder and len(by_variant[run.family, run.variant] - {None}) > 1
    }
    return [
        replace(run, variant=f"{run.variant} ({place.parent.stem})") if run.variant in unclear else run
        for place, run in runs.items()
    ]


def _noted(file: Path) -> dict[str, Any]:
    return read_json(file) if file.is_file() else {}


def _from_row(name: str, row: rows.Row) -> Run:
    game, protocol, recipe = (
        names.canonical({"env": row["game"]})["env"],
        rows.protocol_of(row),
        rows.from_text(row["recipe"]),
    )
    rules = asdict(protocol) if protocol and protocol.sticky is not None else {}
    rules |= {"wrapped": "yes" * bool(rules.get("wrapped"))}
    if rules.get("frame_pool") == names.needs(game).get("frame_pool", Protocol.frame_pool):
        rules["frame_pool"] = "usual"
    rules["auto_serve"] = recipe.get("auto_serve", True)  # the protocol also says no where there is no FIRE
    return Run(
        name=name,
        game=game,
        variant=row["variant"],
        settings={setting: as_typed(value) for setting, value in rules.items()},
        step=row["step"] or 0,
        finished=True,
        final_score=row["score"],
        protocol=protocol,
        logs={log: parse_log(b"", log, Path()) for log in COLUMNS},
        seed=row["seed"],
        origin=(recipe.get("init_from", ""), name * (row["seed"] is None)),
        capped=row["capped"] or 0,
        random=_random_play(game, row["random"]),
        cpu_seconds=row["cpu_seconds"],
        cpu=row["cpu"],
        factors=rows.factors_of(row),
        has_folder=False,
    )


def _random_play(game: str, measured: float | None) -> float | None:
    return reference_scores(game).get("random") if measured is None else measured


def _without_copies(runs: list[Run]) -> list[Run]:
    """The same settings and seed are one sample, however many folders hold it. The furthest one counts."""
    kept: list[Run] = []
    for same in group(
        runs, lambda run: (run.game, run.variant, run.seed, run.origin, *run.factors.items())
    ).values():
        furthest, *others = sorted(same, key=lambda run: (-run.step, run.protocol is None))
        kept.append(furthest)
        protocols = {None, furthest.protocol}
        for run in others:
            if run.protocol in protocols:
                log.warning(
                    "%s is left out: it has the settings and the seed of %s.", run.name, furthest.name
                )
            else:  # scored again in another way, which no table pools with the first
                kept.append(run)
                protocols.add(run.protocol)
    return kept


def _read(path: Path, folder: RunFolder) -> Run:
    config = folder.config()
    if folder.can_resume():
        summary = Checkpoints(path).newest(verify=False).summary
        step, finished = summary["step"], not work_left(folder, config, summary).unfinished
        final = final_score(folder, summary) if finished else None
    else:
        final = final_score(folder)
        step, finished = final["step"] if final else 0, True
    identity, facts = folder.identity(), rows.results_of(folder)
    settings = applicable(config, identity.traits) | {"warm_start": "warm_start" in identity.traits}
    settings |= {kind: _part_name(identity, kind) for kind in KINDS}
    settings["wrapped"] = "yes" if config.wrapped else ""  # and not the game, which would make each a variant
    if settings.get("frame_pool") == names.needs(config.game).get("frame_pool", Protocol.frame_pool):
        settings["frame_pool"] = "usual"
    settings["steered"] = "; ".join(map(describe_change, identity.changes)) or "no"
    if identity.budget:  # which gives each run another number of steps
        settings["steps"] = short_duration(identity.budget)
    return Run(
        name=path.name,
        game=config.game or "custom",
        variant=config.label or _noted(path.parent / VARIANTS_FILE).get(path.name, ""),
        settings={name: as_typed(value) for name, value in settings.items()},
        step=step,
        finished=finished,
        final_score=final["mean"] if final else None,
        protocol=Protocol(**final["protocol"]) if final else None,
        logs={name: parse_log(_log_content(folder, name), name, path) for name in COLUMNS},
        seed=config.seed,
        origin=(identity.donor.get("sha256", ""), identity.data_sha256),
        capped=sum(final["capped"]) if final else 0,
        random=_random_play(config.game, facts["random"]),
        cpu_seconds=facts["cpu_seconds"],
        cpu=facts["cpu"],
        factors=_noted(path.parent / FACTORS_FILE).get(path.name, {}),
    )


def _part_name(identity: Identity, kind: str) -> str:
    if kind in identity.marks:
        return "{name} ({code:.6})".format(**identity.marks[kind])
    return "own" if kind in identity.custom_parts else "stock"


def _log_content(folder: RunFolder, name: str) -> bytes:
    """For a file that is gone or empty, the checkpoint has the rows."""
    content = log_content(folder.path, name) if (folder.path / f"{name}.csv").exists() else b""
    if content or not folder.can_resume():
        return content
    return saved_content(current_state(Checkpoints(folder.path).newest(with_replay=False))["logs"], name)


def _name_variants(runs: list[Run]) -> list[Run]:
    """A sweep's name for the variant, plus any settings that tell apart the runs under that name."""
    named = []
    for name, alike in group(runs, lambda run: run.variant).items():
        per_family = [differing_settings(same) for same in group(alike, lambda run: run.family).values()]
        telling = list(dict.fromkeys(setting for settings in per_family for setting in settings))
        if "preset" in telling:  # its name stands for the settings that come with it
            per_preset = group(alike, lambda run: (run.family, run.settings.get("preset"))).values()
            telling = ["preset", *dict.fromkeys(s for same in per_preset for s in differing_settings(same))]
        for run in alike:
            parts = [name, *(f"{each}={run.settings[each]}" for each in telling if each in run.settings)]
            named.append(replace(run, variant=", ".join(filter(None, parts)) or "default"))
    return named
