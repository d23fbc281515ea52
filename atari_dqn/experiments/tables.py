"""The tables of a report. Only final scores enter them, and never those of two protocols together."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from atari_dqn.evaluation.scores import CAPPED, Protocol, human_normalized
from atari_dqn.experiments.results import Run, comparisons, differing_settings, group
from atari_dqn.experiments.statistics import (
    interquartile_mean,
    probability_of_improvement,
    stratified_interval,
)

Table = list[dict[str, Any]]


def final_scores(runs: list[Run]) -> Table:
    rows = []
    for (game, variant, protocol, finished), same in group(
        runs, lambda run: (run.game, run.variant, run.protocol, run.finished)
    ).items():
        scores = [run.final_score for run in same if run.final_score is not None]
        training = [played[-100:].mean() for run in same if len(played := run.logs["episodes"]["score"])]
        rows.append(
            {
                "game": game,
                "variant": variant,
                "status": "finished" if finished else "unfinished",
                "seeds": len(same),
                "mean": float(np.mean(scores)) if scores else None,
                "std": float(np.std(scores, ddof=1)) if len(scores) > 1 else None,
                "capped_episodes": sum(run.capped for run in same),
                "last_100_training": float(np.mean(training)) if training else None,
                "protocol": str(protocol or ""),
                "runs": ", ".join(run.name for run in same),
            }
        )
    return sorted(rows, key=lambda row: (row["game"], row["variant"], row["status"]))


def single_runs(runs: list[Run]) -> Table:
    return [
        {"run": run.name, "game": run.game, "variant": run.variant, "seed": run.seed, "step": run.step}
        | {"seconds": max(map(float, run.logs["metrics"]["seconds"]), default=None)}
        | {"status": "finished" if run.finished else "unfinished", "final_score": run.final_score}
        | {"human_normalized": _normalized(run), "protocol": str(run.protocol or "")}
        | {"capped_episodes": run.capped}
        for run in runs
    ]


def _normalized(run: Run) -> float | None:
    if run.final_score is None or not (run.protocol and run.protocol.comparable_to_humans):
        return None
    return human_normalized(run.game, run.final_score)


def settings_that_differ(runs: list[Run]) -> Table:
    variants = group(runs, lambda run: run.variant)
    return [
        {"setting": name}
        | {
            f"variant {variant}": " / ".join(dict.fromkeys(run.settings.get(name, "n/a") for run in same))
            for variant, same in variants.items()
        }
        for name in differing_settings(runs)
    ]


def _by_protocol(runs: list[Run]) -> dict[str, list[Run]]:
    def protocol(run: Run) -> str:
        # Serving is one rule for all games; those without a FIRE action just have no use for it.
        serving = run.settings.get("auto_serve") != "false"
        pool = int(run.settings.get("frame_pool", Protocol.frame_pool))  # a game's own need counts as usual
        return str(replace(run.protocol, auto_serve=serving, frame_pool=pool)) if run.protocol else ""

    return {name: alike for name, alike in group(runs, protocol).items() if name}


def _by_game(runs: list[Run], score: Callable[[Run], float | None]) -> list[np.ndarray]:
    return [np.array([*map(score, seeds)]) for _, seeds in sorted(group(runs, lambda run: run.game).items())]


def _games(runs: list[Run]) -> str:
    capped = {run.game for run in runs if run.capped}
    return ", ".join(game + CAPPED * (game in capped) for game in sorted({run.game for run in runs}))


def interquartile_means(runs: list[Run]) -> Table:
    rows = []
    for protocol, alike in _by_protocol([run for run in runs if _normalized(run) is not None]).items():
        for compared in comparisons(alike):
            for variant, same in group(compared, lambda run: run.variant).items():
                scores = _by_game(same, _normalized)
                rows.append(
                    {"variant": variant, "IQM": float(interquartile_mean(scores))}
                    | {"95% interval": stratified_interval(interquartile_mean, scores)}
                    | {"runs": len(same), "games": _games(same), "protocol": protocol}
                )
    return rows


def improvements(runs: list[Run]) -> Table:
    rows = []
    for protocol, alike in _by_protocol(runs).items():
        variants = group(alike, lambda run: run.variant)
        for one, other in combinations(variants, 2):
            games = {run.game for run in variants[one]} & {run.game for run in variants[other]}
            ours, theirs = ([run for run in variants[name] if run.game in games] for name in (one, other))
            pair = [_by_game(same, lambda run: run.final_score) for same in (ours, theirs)]
            if games:
                rows.append(
                    {"variant": one, "beats": other, "probability": float(probability_of_improvement(*pair))}
                    | {"95% interval": stratified_interval(probability_of_improvement, *pair)}
                    | {"games": _games(ours + theirs), "protocol": protocol}
                )
    return rows
