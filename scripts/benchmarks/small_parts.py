"""Prints what each part is worth, from runs in which each is on in half of every game's runs.

    small_parts.py docs/data/small-parts.csv

The file has a row for each run: its game, its score, and 1 or 0 for each part.
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import t

from atari_dqn.evaluation.scores import human_normalized

if __name__ == "__main__":
    runs = pd.read_csv(sys.argv[1])
    parts = runs.drop(columns=["game", "score"])
    # In logarithms a part adds the same in every game, if it multiplies the gain over random play.
    gains = np.log([human_normalized(run.game, run.score) for run in runs.itertuples()])
    design = parts.join(pd.get_dummies(runs.game)).to_numpy(float)
    effects, (squared_error,), rank, _ = np.linalg.lstsq(design, gains)
    freedom = len(runs) - rank
    variances = squared_error / freedom * np.diag(np.linalg.inv(design.T @ design))
    margins = t.ppf(0.975, freedom) * np.sqrt(variances)
    for part, effect, margin in zip(parts, effects, margins, strict=False):
        factor, low, high = np.exp([effect, effect - margin, effect + margin])
        print(f"| {part} | {factor:.2f} | {low:.2f} to {high:.2f} |")
