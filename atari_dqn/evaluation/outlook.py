"""Whether a run is going well, from its files: its score, its curve, and what more time is likely to buy."""

import base64
import io
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.envs import names
from atari_dqn.evaluation.published import published_curves
from atari_dqn.evaluation.scores import REFERENCE_FRAMES, Protocol, marked, reference_scores, written
from atari_dqn.runs.folder import PolicyFolder
from atari_dqn.runs.log_files import Columns, log_content, parse_log
from atari_dqn.runs.status import final_score, last_summary

BARS, POINTS = "▁▂▃▄▅▆▇█", 24
FEWEST_EPISODES = 5  # for a mean of training scores
PAYS, PAYS_A_LITTLE = 1.25, 1.05  # factors on the gain for a doubling of time

Curve = tuple[np.ndarray, np.ndarray]  # steps and scores
NO_CURVE = np.empty(0), np.empty(0)


@dataclass(frozen=True)
class Outlook:
    facts: dict[str, str]  # in words, by their headings
    training: Curve
    evaluations: Curve
    references: dict[str, float]

    def html(self) -> str:
        rows = (
            f"<tr><th>{name}</th><td style='text-align: left'>{escape(text)}</td></tr>"
            for name, text in self.facts.items()
            if name != "curve"
        )
        return f"<table>{''.join(rows)}</table>{self.picture()}"

    def picture(self) -> str:
        from matplotlib.figure import Figure

        axes = (figure := Figure(figsize=(7, 2.6), layout="constrained")).add_subplot(
            xlabel="step", ylabel="score"
        )
        axes.plot(*self.training, label="training", color="C0", alpha=0.6)
        axes.plot(*self.evaluations, "o-", label="evaluations", color="C1")
        low, high = axes.get_ylim()
        for (name, score), style in zip(self.references.items(), (":", "--"), strict=False):
            if score < high + 2 * (high - low):  # or it would flatten the curves
                axes.axhline(score, color="0.3", linestyle=style, linewidth=1, label=name)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        figure.legend(loc="outside right upper", frameon=False)
        figure.savefig(content := io.BytesIO(), format="png", dpi=100)
        encoded = base64.b64encode(content.getvalue()).decode()
        return f'<img alt="scores by step" src="data:image/png;base64,{encoded}">'


def outlook(run: Path) -> Outlook:
    if not (folder := PolicyFolder(run)).exists():  # as that of `offline compare`
        return Outlook({}, NO_CURVE, NO_CURVE, {})
    config, final = folder.config(), final_score(folder, last_summary(folder))
    episodes, evaluations = (_log(run, name) for name in ("episodes", "evaluations"))
    references = references_of(config) or ({"random": final["random"]} if final and "random" in final else {})
    training, facts = _binned(episodes), {}
    tested = evaluations["step"], evaluations["mean"]
    if final:
        score, source = final["mean"], f"final, {len(final['scores'])} episodes"
        earlier = tested[0] < final["step"]
        tested = np.append(tested[0][earlier], final["step"]), np.append(tested[1][earlier], score)
    elif len(tested[0]):
        score, source = tested[1][-1], f"evaluated at step {tested[0][-1]:,.0f}"
    elif len(training[0]):
        score, source = training[1][-1], "in training, where random actions lower it"
    else:
        return Outlook({"score": "none yet"}, training, tested, references)
    facts["score"] = f"{marked(score, sum(final['capped']) if final else 0)} ({source}){beside(references)}"
    if len(training[0]) > 1:
        ends = f"from {written(training[1][0])} to {written(training[1][-1])}"
        facts["curve"] = f"{_sparkline(training[1])}  training scores, {ends}"
    if "human" in references and (match := _published_match(config, score)):
        facts["as good as"] = match
    # Without a score of random play, the first episodes stand for it.
    start = references.get("random", episodes["score"][:10].mean() if len(episodes["score"]) else 0)
    facts |= _trend(_halfway_and_now(tested, episodes), start, evaluations)
    if final:
        facts["protocol"] = str(Protocol(**final["protocol"]))
    return Outlook(facts, training, tested, references)


def references_of(config: Config) -> dict[str, float]:
    """The scores of random play and of the human tester, if they are for this run's rules."""
    whole = config.max_episode_steps in (0, REFERENCE_FRAMES // config.frame_skip)
    usual = (
        names.is_atari(config.game) and config.mode is None and not (config.difficulty or config.rom_sha256)
    )
    return reference_scores(config.game) if whole and usual else {}


def beside(references: dict[str, float]) -> str:
    return "".join(f", {name} {written(score)}" for name, score in references.items())


def _log(run: Path, name: str) -> Columns:
    return parse_log(log_content(run, name) if (run / f"{name}.csv").exists() else b"", name, run)


def _binned(episodes: Columns) -> Curve:
    """Means over equal numbers of episodes."""
    if not (count := min(POINTS, len(episodes["step"]) // FEWEST_EPISODES)):
        return NO_CURVE
    steps, scores = (
        [part.mean() for part in np.array_split(episodes[name], count)] for name in ("step", "score")
    )
    return np.array(steps), np.array(scores)


def _sparkline(values: np.ndarray) -> str:
    heights = (values - values.min()) / (np.ptp(values) or 1) * (len(BARS) - 1)
    return "".join(BARS[round(height)] for height in heights)


def _published_match(config: Config, score: float) -> str:
    """For each published agent, the last length at which it scores no more than this."""
    matches = []
    for agent, (steps, scores) in published_curves(config.game, config.sticky, np.inf).items():
        if len(reached := steps[scores <= score]):
            matches.append((reached[-1], agent))
    return "; ".join(f"{agent} after {steps:,.0f} steps" for steps, agent in sorted(matches, reverse=True))


def _halfway_and_now(tested: Curve, episodes: Columns) -> tuple[float, float] | None:
    """Two scores of one kind. Steps stand for time, since a run's speed is steady."""
    steps, scores = tested
    if len(steps) and steps[0] <= steps[-1] / 2:
        return float(np.interp(steps[-1] / 2, steps, scores)), float(scores[-1])
    shares = episodes["step"] / episodes["step"].max(initial=1)
    half, now = (episodes["score"][(0.75 * end < shares) & (shares <= end)] for end in (0.5, 1))
    return (float(half.mean()), float(now.mean())) if min(len(half), len(now)) >= FEWEST_EPISODES else None


def _trend(scores: tuple[float, float] | None, start: float, evaluations: Columns) -> dict[str, str]:
    if not scores:
        return {"more time": "It is too early to tell."}
    before, now = (score - start for score in scores)
    factor = now / before if before > 0 else np.inf if now > 0 else 0
    change = f"{factor:.2f} times the gain over random play, " * bool(0 < factor < 100)
    if now <= 0:
        advice = (
            "It is no better than random play yet. Some games take a few hundred thousand steps to start."
        )
    elif factor >= PAYS:
        advice = "It is likely to pay, for the score is still rising."
    else:
        advice = (
            "It may pay a little."
            if factor >= PAYS_A_LITTLE
            else "It is unlikely to pay, for the score is flat."
        )
    facts = {
        "last doubling": f"{change}from {written(scores[0])} to {written(scores[1])}",
        "more time": advice,
    }
    stall = (
        _stall({name: column[-1] for name, column in evaluations.items()}) if len(evaluations["step"]) else ""
    )
    return facts | ({"stall": stall} if stall and factor < PAYS else {})


def _stall(last: dict[str, float]) -> str:
    """From the last evaluation's row. docs/dqn.md explains each sign. An empty cell, NaN, shows none."""
    predicted, real = last["predicted_return"], last["real_return"]
    signs = {
        "Most episodes last until the time limit: it may survive without scoring.": last["capped"]
        > last["episodes"] / 2,
        "Over a quarter of the units never fire. Lower --learning-rate.": last["dormant"] > 0.25,
        "It predicts far more than it gets. Raise --target-every.": predicted - real > max(abs(real), 0.1),
        "Its actions have nearly equal values. Raise --munchausen.": last["action_gap"]
        < 0.001 * abs(predicted),
    }
    return next((words for words, shows in signs.items() if shows), "")
