"""The tables of a report. Only final scores enter them, and never those of two protocols together."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from atari_dqn.evaluation.scores import CAPPED
from atari_dqn.experiments.aggregates import compare, published_beside
from atari_dqn.experiments.results import Run, by_protocol, differing_settings, group
from atari_dqn.experiments.statistics import (
    AGGREGATES,
    atari5,
    interquartile_mean,
    probability_of_improvement,
    share_interval,
    stratified_interval,
)

Table = list[dict[str, Any]]
PUBLISHED = "as published; report.html gives the sources and how their rules differ"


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
        | {"human_normalized": run.normalized, "protocol": str(run.protocol or "")}
        | {"capped_episodes": run.capped, "cpu_seconds": run.cpu_seconds}
        for run in runs
    ]


def settings_that_differ(runs: list[Run]) -> Table:
    runs = [run for run in runs if run.has_folder]
    variants = group(runs, lambda run: run.variant)
    return [
        {"setting": name}
        | {
            f"variant {variant}": " / ".join(dict.fromkeys(run.settings.get(name, "n/a") for run in same))
            for variant, same in variants.items()
        }
        for name in differing_settings(runs)
    ]


def _by_game(runs: list[Run], score: Callable[[Run], float | None]) -> list[np.ndarray]:
    return [np.array([*map(score, seeds)]) for _, seeds in sorted(group(runs, lambda run: run.game).items())]


def _games(runs: list[Run]) -> str:
    capped = {run.game for run in runs if run.capped}
    return ", ".join(game + CAPPED * (game in capped) for game in sorted({run.game for run in runs}))


def across_games(runs: list[Run]) -> Table:
    rows = []
    for protocol, games, entries in compare(runs):
        for name, scores, own in entries:
            figures = {figure: float(statistic(scores)) for figure, statistic in AGGREGATES.items()}
            rows.append(
                {"variant": name, "IQM": figures["IQM"]}
                | {
                    "95% interval": stratified_interval(interquartile_mean, scores)
                    or "too few runs" * bool(own)
                }
                | figures
                | {"Atari-5": atari5(games, scores), "runs": len(own) or None}
                | {"games": _games(own) or ", ".join(games), "protocol": protocol if own else PUBLISHED}
            )
    return rows


def published(runs: list[Run]) -> Table:
    """On the games of these runs, for each kind of sticky actions that they have."""
    finished = [run for run in runs if run.final_score is not None]
    rows = {
        (game, name): scores[game]
        for alike in group(finished, lambda run: run.published_protocol).values()
        for name, scores in published_beside(alike).items()
        for game in sorted({run.game for run in alike} & scores.keys())
    }
    return [{"game": game, "variant": name, "mean": mean} for (game, name), mean in rows.items()]


def for_a_paper(runs: list[Run]) -> Table:
    """Final scores, published ones, and then the IQM of the games that all variants share."""
    blank = {"std": None, "capped_episodes": 0, "protocol": PUBLISHED}
    rows = final_scores(runs) + [blank | row for row in published(runs)]
    shared = {comparison.protocol: comparison for comparison in reversed(compare(runs))}
    for protocol, games, entries in shared.values():
        for name, scores, own in entries if len(games) > 1 else ():
            rows.append(
                blank
                | {"game": f"human-normalised IQM of {len(games)} games", "variant": name}
                | {
                    "mean": float(interquartile_mean(scores)),
                    "capped_episodes": sum(run.capped for run in own),
                }
                | ({"protocol": protocol} if own else {})
            )
    return rows


def improvements(runs: list[Run]) -> Table:
    rows = []
    for protocol, alike in by_protocol(runs).items():
        variants = group(alike, lambda run: run.variant)
        for one, other in combinations(variants, 2):
            games = {run.game for run in variants[one]} & {run.game for run in variants[other]}
            ours, theirs = ([run for run in variants[name] if run.game in games] for name in (one, other))
            pair = [_by_game(same, lambda run: run.final_score) for same in (ours, theirs)]
            if games:
                chance = float(probability_of_improvement(*pair))
                rows.append(
                    {"variant": one, "beats": other, "probability": chance}
                    | {"95% interval": tuple(map(float, share_interval(chance, *pair)))}
                    | {"games": _games(ours + theirs), "protocol": protocol}
                )
    return rows
