"""How far a run has come, from its files alone."""

import zipfile
from enum import Flag, auto
from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config
from atari_dqn.config.values import crossings
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import read_json
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.clock import seconds_worked
from atari_dqn.runs.folder import PolicyFolder, RunFolder
from atari_dqn.runs.log_files import has_logs, last_row

PAUSED = 75  # the exit status after --max-time: EX_TEMPFAIL, try again later
FINAL_KEYS = {"step", "mean", "scores", "capped", "protocol"}


class Work(Flag):
    TRAIN = auto()
    EVALUATE = auto()  # a periodic evaluation was abandoned
    SCORE = auto()
    COMPETE = auto()  # the last policy has not yet been compared with the best
    DROP_REPLAY = auto()
    REBUILD_FILES = auto()

    @property
    def unfinished(self) -> bool:
        """The other kinds only tidy a finished run."""
        return bool(self & (Work.TRAIN | Work.EVALUATE | Work.SCORE))


def work_left(folder: RunFolder, config: Config, summary: dict[str, Any]) -> Work:
    """What a launch would still do for a run that stands as this checkpoint's summary says."""
    final = final_score(folder, summary)
    scored = final and (len(final["scores"]), final["protocol"]["epsilon"])
    wants_score = config.final_episodes and "online" in folder.identity().traits
    needs = {
        Work.TRAIN: not is_trained(config, summary),
        Work.EVALUATE: summary["evaluation_due"],
        Work.SCORE: wants_score and scored != (config.final_episodes, config.eval_epsilon),
        Work.COMPETE: summary["best_score"] is not None and not _competed(config, summary),
        Work.DROP_REPLAY: config.drop_replay and Checkpoints(folder.path).hold_replay(),
        Work.REBUILD_FILES: not zipfile.is_zipfile(folder.model_file) or not has_logs(folder.path),
    }
    return Work(sum(work.value for work, needed in needs.items() if needed))


def _competed(config: Config, summary: dict[str, Any]) -> bool:
    step = summary["step"]
    if "competed" in summary:
        return summary["competed"] == step
    # Before format 3, only in its turn.
    return config.eval_every != "auto" and crossings(step - config.envs, step, config.eval_every) > 0


def last_summary(folder: PolicyFolder) -> dict[str, Any] | None:
    """For what can do without: a policy must stay usable when its checkpoints are gone or damaged."""
    try:
        return Checkpoints(folder.path).newest(verify=False).summary
    except InputError:
        return None


def is_trained(config: Config, summary: dict[str, Any]) -> bool:
    """Once a budget is spent, the steps that it gave take its place."""
    return (not config.budget and summary["step"] >= config.steps) or reached_target(config, summary)


def reached_target(config: Config, summary: dict[str, Any]) -> bool:
    score = summary["evaluation_score" if config.target_metric == "evaluation" else "training_score"]
    return config.target_score is not None and score is not None and score >= config.target_score


def final_score(folder: PolicyFolder, summary: dict[str, Any] | None = None) -> dict[str, Any] | None:
    """The final score, unless it belongs to other weights than those of this checkpoint's summary."""
    try:
        final = read_json(folder.final_file)
        if not (final.keys() >= FINAL_KEYS and final["protocol"].keys() >= {"epsilon", "max_episode_steps"}):
            return None
    except InputError, AttributeError:
        return None  # missing or damaged, so the next launch plays it again
    owner = ("step", "weights_sha256")  # format 1 has only the step
    if summary and any(final.get(key, summary[key]) != summary[key] for key in owner):
        return None
    return final


def run_info(path: str | Path) -> dict[str, Any]:
    """The state of a run as of its newest checkpoint. A live run's newer figures come from its log."""
    folder = RunFolder(path)
    config = folder.config()
    counters = ("step", "updates", "episodes", "replay_size", "replay_bytes", "weights_sha256", "exact")
    facts = dict.fromkeys((*counters, "seconds", "best_score"))
    if folder.can_resume():
        checkpoint = Checkpoints(folder.path).newest(with_replay=False)
        checkpoint.warn_if_fallback()
        facts = {name: checkpoint.summary[name] for name in facts}
        final = final_score(folder, checkpoint.summary)
        unfinished = work_left(folder, config, checkpoint.summary).unfinished
        status = "running" if folder.is_live() else "paused" if unfinished else "finished"
    else:
        final, status = final_score(folder), "policy"
        facts["step"] = final and final["step"]
    row = last_row(folder.path, "metrics")
    if status == "running" and row.get("step", 0) > (facts["step"] or 0):
        facts |= {name: row[name] for name in ("step", "updates", "episodes", "seconds", "replay_size")}
        facts |= {"replay_bytes": None, "weights_sha256": None}  # those of the checkpoint are out of date
    if status != "policy":
        facts["seconds"] = seconds_worked(folder.path, facts["seconds"] or 0)
    unfinished = status in ("running", "paused")
    left = seconds_left(config, facts["step"] or 0, facts["seconds"] or 0, row) if unfinished else None
    return {
        "status": status,
        "format": read_json(folder.identity_file)["format"],
        "env": config.env,
        "steps": None if config.budget else config.steps,
        **facts,
        "final_score": final["mean"] if final else None,
        "steps_per_second": row.get("steps_per_second"),
        "seconds_left": left,
        "recent_score": row.get("recent_score"),
        "final_capped": sum(final["capped"]) if final else None,
        "changes": folder.identity().changes,
    }


def seconds_left(config: Config, step: int, seconds: float, metrics: dict[str, Any]) -> int | None:
    if config.budget:
        return round(max(0, config.budget - seconds))
    speed = metrics.get("steps_per_second")
    return round(max(0, config.steps - step) / speed) if speed else None
