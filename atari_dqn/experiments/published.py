"""Scores that others have published, as means per game."""

import csv
from collections import defaultdict
from functools import cache
from importlib.resources import files

import numpy as np

AGENTS = {"dqn": "DQN", "rainbow": "Rainbow (3 of 6 parts)", "iqn": "IQN", "drq_eps": "DrQ(ε)", "spr": "SPR"}
CREDIT = (
    "Published agents appear only beside runs with the same sticky actions. With them, they are DQN, Rainbow "
    "and IQN from Dopamine's baselines/atari/data (Castro et al., 2018): training scores over the last "
    "250,000 steps, which lag an evaluation. Dopamine's Rainbow has only three of the paper's six parts: "
    "n-step returns, priorities and C51. Its agents do not count a lost life as an end, and have no no-op "
    "starts or automatic serve. Without sticky actions, they are DrQ(ε) and SPR after 100,000 steps (Agarwal "
    "et al., 2021, as published with IRIS). Random and human scores are from DeepMind's DQN Zoo."
)

Line = tuple[np.ndarray, np.ndarray]


def published_curves(game: str, sticky: float, most_steps: float) -> dict[str, Line]:
    """Each agent's steps and scores, up to that many steps."""
    curves = {}
    for agent, name in AGENTS.items():
        if points := [point for point in _points().get((agent, game, sticky), ()) if point[0] <= most_steps]:
            steps, scores = np.array(sorted(points)).T
            curves[name] = steps, scores
    return curves


@cache
def _points() -> dict[tuple[str, str, float], list[tuple[int, float]]]:
    points = defaultdict(list)
    table = files("atari_dqn.evaluation").joinpath("published_scores.csv").read_text()
    for row in csv.DictReader(table.splitlines()):
        points[row["agent"], row["game"], float(row["sticky"])].append(
            (int(row["steps"]), float(row["mean"]))
        )
    return dict(points)
