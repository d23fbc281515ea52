"""Scores that others have published, as means per game."""

import csv
import re
from collections import defaultdict
from functools import cache
from importlib.resources import files

import numpy as np

from atari_dqn.evaluation.scores import games_with_references

AGENTS = {
    "dqn": "DQN",
    "c51": "C51",
    "rainbow": "Rainbow (3 of 6 parts)",
    "iqn": "IQN",
    "iqn_impala": "IQN with Impala",
    "bbf_rr2": "BBF",
    "drq_eps": "DrQ(ε)",
    "spr": "SPR",
}
DRAWN = ("dqn", "rainbow", "iqn", "drq_eps", "spr")  # more curves would hide the runs' own
ATARI5 = {
    "battle_zone": 0.382,
    "double_dunk": 0.0679,
    "name_this_game": 0.3108,
    "phoenix": 0.1241,
    "qbert": 0.0805,
}
CREDIT = (
    "Published agents appear only beside runs with the same sticky actions. With them, DQN, C51, Rainbow and "
    "both IQNs are from the files *_CNN.json and *_Impala.json of 2024 in Dopamine's baselines/atari/data "
    "(the library is Castro et al., 2018): training scores over the last "
    "250,000 steps, which lag an evaluation. Dopamine's Rainbow has only three of the paper's six parts: "
    "n-step returns, priorities and C51. Its agents do not count a lost life as an end, and have no no-op "
    "starts or automatic serve. BBF is evaluated at a replay ratio of 2 (Schwarzer et al., 2023). Without "
    "sticky actions, they are DrQ(ε) and SPR after 100,000 steps (Agarwal et al., 2021, as published with "
    "IRIS). Random and human scores are from DeepMind's DQN Zoo."
)
LEEWAY = 1.01  # a run ends with a whole tick, a few steps past its length

Line = tuple[np.ndarray, np.ndarray]


def published_curves(game: str, sticky: float, most_steps: float) -> dict[str, Line]:
    """Each agent's steps and scores, up to that many steps."""
    curves = {}
    for agent in DRAWN:
        if points := [point for point in _points().get((agent, game, sticky), ()) if point[0] <= most_steps]:
            steps, scores = np.array(sorted(points)).T
            curves[AGENTS[agent]] = steps, scores
    return curves


def published_scores(sticky: float, steps: int) -> dict[str, dict[str, float]]:
    """Each agent's score by game, at its first published length from `steps` on, or else at its last."""
    scores = {}
    for agent, name in AGENTS.items():
        games = {
            game: dict(points) for (a, game, s), points in _points().items() if (a, s) == (agent, sticky)
        }
        if lengths := sorted({length for by_length in games.values() for length in by_length}):
            length = next((each for each in lengths if LEEWAY * each >= steps), lengths[-1])
            scores[f"{name}, {length:,} steps"] = {
                g: each[length] for g, each in games.items() if length in each
            }
    return scores


def game_set(name: str) -> list[str] | None:
    """The games that a benchmark's name stands for."""
    sets = {
        "atari5": list(ATARI5),
        "atari57": games_with_references(),
        "atari100k": sorted(game for agent, game, _ in _points() if agent == "spr"),
    }
    return sets.get(benchmark_name(name))


def benchmark_name(typed: object) -> str:
    return re.sub(r"[\s_-]", "", str(typed).lower())


@cache
def _points() -> dict[tuple[str, str, float], list[tuple[int, float]]]:
    points = defaultdict(list)
    table = files("atari_dqn.evaluation").joinpath("published_scores.csv").read_text()
    for row in csv.DictReader(table.splitlines()):
        points[row["agent"], row["game"], float(row["sticky"])].append(
            (int(row["steps"]), float(row["mean"]))
        )
    return dict(points)
