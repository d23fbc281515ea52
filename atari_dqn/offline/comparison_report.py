"""The table and plots of `offline compare`."""

from pathlib import Path
from typing import Any

import numpy as np

from atari_dqn.plumbing.output import plot, write_csv


def write_report(scores: list[dict[str, Any]], out: Path) -> None:
    """Takes one score per outer fold, step and method, and pools the outer folds."""
    steps, methods = (list(dict.fromkeys(score[key] for score in scores)) for key in ("step", "method"))
    rows, returns = [], {}
    for step in steps:
        for method in methods:
            same = [score for score in scores if (score["step"], score["method"]) == (step, method)]
            values = [score["value"] for score in same]
            played = returns[step, method] = [each for score in same for each in score["returns"]]
            rows.append(
                {
                    "step": step,
                    "method": method,
                    "value": float(np.mean(values)),
                    "value_std": float(np.std(values, ddof=1)),
                    "return_mean": float(np.mean(played)) if played else None,
                    "return_std": float(np.std(played, ddof=1)) if played else None,
                    "episodes": len(played),
                    "protocol": same[0]["protocol"],
                    "warnings": " ".join(warning for score in same for warning in score["warnings"]),
                    "capped_episodes": sum(score.get("capped", 0) for score in same),
                }
            )
    write_csv(out / "compare.csv", rows)

    titles = {"value": "Fitted Q value, held out (discounted)"}
    if rows[0]["episodes"]:
        titles["return_mean"] = "Mean return of real episodes"
        edges = np.histogram_bin_edges(np.concatenate(list(returns.values())), 20)
        with plot(out / "returns.png", len(steps)) as panels:
            for axes, step in zip(panels, steps, strict=True):
                for method in methods:
                    axes.hist(returns[step, method], edges, histtype="step", linewidth=1.5, label=method)
                axes.set(title=f"After {step:,} updates", xlabel="return", ylabel="episodes")
                axes.legend()
    with plot(out / "curves.png", len(titles)) as panels:
        for axes, (column, title) in zip(panels, titles.items(), strict=True):
            for method in methods:
                axes.plot(steps, [row[column] for row in rows if row["method"] == method], "o-", label=method)
            axes.set(title=title, xlabel="updates")
            axes.legend()
