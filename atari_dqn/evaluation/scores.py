"""Scores, always together with the protocol that gave them."""

import csv
import math
import statistics
from dataclasses import asdict, dataclass, field
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from atari_dqn.evaluation.film import Film

MOST_DECIMALS = 8
REFERENCE_FRAMES = 108_000  # the cap of the human and random scores
CAPPED = " (capped)"  # marks a score with episodes that were cut off, as when a policy stands still


@dataclass(frozen=True)
class Protocol:
    """Scores under different protocols are not comparable. `sticky` is None outside Atari."""

    epsilon: float
    max_episode_steps: int
    sticky: float | None = None
    noops: int = 0
    auto_serve: bool = False
    full_action_space: bool = False
    mode: int | None = None
    difficulty: int | None = None
    observe: str = "auto"
    frame_skip: int = 4
    frame_pool: int = 2
    rom_sha256: str = ""
    wrapped: str = ""
    cut_short: bool = False  # wrappers ended some episodes before the game was over

    @property
    def comparable_to_humans(self) -> bool:
        """The human and random scores are for whole games in their usual form."""
        usual = self.sticky is not None and self.mode is None and not (self.difficulty or self.rom_sha256)
        return usual and not self.cut_short and self.max_episode_steps == REFERENCE_FRAMES // self.frame_skip

    def __str__(self) -> str:
        if self.sticky is None:
            return f"epsilon {self.epsilon:g}, cap {self.max_episode_steps:,} steps"
        unusual = {
            "all 18 actions": self.full_action_space,
            f"mode {self.mode}": self.mode is not None,
            f"difficulty {self.difficulty}": self.difficulty is not None,
            f"{self.observe} observations": self.observe not in ("auto", "gray", "stack"),
            f"frame skip {self.frame_skip}": self.frame_skip != Protocol.frame_skip,
            f"maximum of {self.frame_pool} frames": self.frame_pool != Protocol.frame_pool,
            f"ROM {self.rom_sha256:.8}": bool(self.rom_sha256),
            "under wrappers": bool(self.wrapped),
            "which ended games early": self.cut_short,
        }
        return "".join(f"{words}, " for words, applies in unusual.items() if applies) + (
            f"sticky actions {self.sticky:g}, {f'1-{self.noops}' if self.noops else 'no'} no-ops, "
            f"epsilon {self.epsilon:g}, automatic serve {'on' if self.auto_serve else 'off'}, "
            f"cap {self.frame_skip * self.max_episode_steps:,} frames"
        )


@dataclass(frozen=True)
class Evaluation:
    """Raw scores of whole episodes. Of these, `distinct` were different games."""

    env: str
    scores: list[float]
    lengths: list[int]
    capped: list[bool]
    distinct: int
    protocol: Protocol
    shaped: list[float] | None = None  # the sums of rewards, if wrappers made them differ from the scores
    video: Film | None = field(default=None, compare=False)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def std(self) -> float:
        return statistics.stdev(self.scores) if len(self.scores) > 1 else 0.0

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval of the mean.

        Without sticky actions an Atari game has only a few starts, so its repeats count once. Anywhere else,
        two episodes that happen to be equal are still independent draws.
        """
        if self.distinct < 2:
            return None
        from scipy.special import stdtrit

        draws = self.distinct if self.protocol.sticky == 0 else len(self.scores)
        margin = float(stdtrit(draws - 1, 0.975)) * self.std / draws**0.5
        return self.mean - margin, self.mean + margin

    @property
    def human_normalized(self) -> float | None:
        return human_normalized(self.env, self.mean) if self.protocol.comparable_to_humans else None

    def to_json(self) -> dict[str, Any]:
        derived = ("mean", "std", "interval", "human_normalized")
        plain = {name: each for name, each in asdict(self).items() if name != "video"}
        return plain | {name: getattr(self, name) for name in derived}

    def _repr_html_(self) -> str:
        return (
            f"<p>{escape(self.env)}: {escape(str(self))}</p>{self.video._repr_html_() if self.video else ''}"
        )

    def __str__(self) -> str:
        episodes = (
            f"{len(self.scores)} episodes, {self.distinct} distinct" if self.scores[1:] else "1 episode"
        )
        interval = self.interval
        margin = interval[1] - self.mean if interval else None
        parts = [f"mean {written(self.mean, margin)} over {episodes}"]
        if interval:
            parts.append(f"95% interval {written(interval[0], margin)} to {written(interval[1], margin)}")
        if any(self.capped):
            parts.append(f"{sum(self.capped)} reached the cap")
        if self.human_normalized is not None:
            parts.append(f"human-normalised {self.human_normalized:.2f}")
        if self.shaped:
            parts.append(f"shaped by the wrappers {written(statistics.fmean(self.shaped))}")
        return f"{', '.join(parts)} ({self.protocol})"


def written(number: float | None, uncertainty: float | None = None) -> str:
    """Down to the second digit of its uncertainty or, without one, to three digits. Units are always kept."""
    if number is None:
        return ""
    scale = uncertainty or abs(number) / 10
    decimals = max(0, 1 - math.floor(math.log10(scale))) if scale else 0
    return f"{number:z,.{min(decimals, MOST_DECIMALS)}f}"


def marked(score: float | None, capped: int | None) -> str:
    return written(score) + CAPPED * bool(capped)


def human_normalized(game: str, score: float) -> float | None:
    """0 for random play and 1 for the human reference, on the 57 games that have them."""
    if game not in _references():
        return None
    random, human = _references()[game]
    return (score - random) / (human - random)


def reference_scores(game: str) -> dict[str, float]:
    return dict(zip(("random", "human"), _references().get(game, ()), strict=False))


def games_with_references() -> list[str]:
    return sorted(_references())


@cache
def _references() -> dict[str, tuple[float, float]]:
    """With no-op starts and a 108,000-frame cap, as tabulated in DeepMind's DQN Zoo."""
    lines = Path(__file__).with_name("human_random_scores.csv").read_text().splitlines()
    return {row["game"]: (float(row["random"]), float(row["human"])) for row in csv.DictReader(lines)}
