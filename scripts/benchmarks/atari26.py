"""Prints the table of docs/performance.md from the runs of atari26.toml.

    atari26.py FOLDER

FOLDER is the sweep's, or docs/data/atari26.csv, which holds the results of our runs.
"""

import sys

import numpy as np

from atari_dqn.evaluation.published import published_curves
from atari_dqn.evaluation.scores import CAPPED, human_normalized, reference_scores, written
from atari_dqn.experiments.results import group, read_runs
from atari_dqn.experiments.statistics import interquartile_mean

TUNED = {"assault", "bank_heist", "boxing", "breakout", "hero", "ms_pacman", "pong", "seaquest"}
PUBLISHED_STEPS = 2_500_000


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def published(game: str) -> dict[str, float]:
    return {agent: line[1][-1] for agent, line in published_curves(game, 0.25, PUBLISHED_STEPS).items()}


if __name__ == "__main__":
    finished = [run for run in read_runs(sys.argv[1]) if run.final_score is not None]
    scores = {
        game: {"ours": np.mean([run.final_score for run in runs])} | published(game)
        for game, runs in sorted(group(finished, lambda run: run.game).items())
    }
    capped = {run.game for run in finished if run.capped}
    agents = list(next(iter(scores.values())))
    row("game", *agents, "human", "ours, normalised")
    row(*["---"] * (len(agents) + 3))
    for game, each in scores.items():
        numbers = *each.values(), reference_scores(game)["human"]
        normalized = human_normalized(game, each["ours"])
        row(
            game + " (tuned)" * (game in TUNED) + CAPPED * (game in capped),
            *map(written, numbers),
            f"{normalized:.2f}",
        )
    for name, games in {"all": set(scores), "untouched": scores.keys() - TUNED}.items():
        if games:
            columns = [[human_normalized(game, scores[game][agent]) for game in games] for agent in agents]
            means = interquartile_mean([np.array(columns)])
            row(f"**IQM, {name} ({len(games)} games)**", *(f"{mean:.2f}" for mean in means), "1", "")
