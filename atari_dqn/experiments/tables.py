"""The tables of a report. Only final scores enter them, and never those of two protocols together."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from atari_dqn.evaluation.scores import human_normalized
from atari_dqn.experiments.results import Run, differing_settings, group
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


def _scores_by_protocol(runs: list[Run]) -> dict[str, dict[str, dict[str, np.ndarray]]]:
    """Protocol, variant and game to the final scores of the seeds."""

    def protocol(run: Run) -> str:
        # Serving is one rule for all games; those without a FIRE action just have no use for it.
        serving = run.settings.get("auto_serve") != "false"
        return str(replace(run.protocol, auto_serve=serving)) if run.protocol else ""

    return {
        name: {
            variant: {
                game: np.array([run.final_score for run in seeds])
                for game, seeds in group(same, lambda run: run.game).items()
            }
            for variant, same in group(alike, lambda run: run.variant).items()
        }
        for name, alike in group(runs, protocol).items()
        if name
    }


def interquartile_means(runs: list[Run]) -> Table:
    rows = []
    whole_games = [run for run in runs if run.protocol and run.protocol.comparable_to_humans]
    for protocol, variants in _scores_by_protocol(whole_games).items():
        for variant, by_game in variants.items():
            games = [game for game in by_game if human_normalized(game, 0) is not None]
            scores = [np.array([human_normalized(game, score) for score in by_game[game]]) for game in games]
            if games:
                rows.append(
                    {"variant": variant, "IQM": float(interquartile_mean(scores))}
                    | {"95% interval": stratified_interval(interquartile_mean, scores)}
                    | {"runs": sum(map(len, scores)), "games": ", ".join(games), "protocol": protocol}
                )
    return rows


def improvements(runs: list[Run]) -> Table:
    rows = []
    for protocol, variants in _scores_by_protocol(runs).items():
        for one, other in combinations(variants, 2):
            games = [game for game in variants[one] if game in variants[other]]
            pair = [[variants[variant][game] for game in games] for variant in (one, other)]
            if games:
                rows.append(
                    {"variant": one, "beats": other, "probability": float(probability_of_improvement(*pair))}
                    | {"95% interval": stratified_interval(probability_of_improvement, *pair)}
                    | {"games": ", ".join(games), "protocol": protocol}
                )
    return rows
