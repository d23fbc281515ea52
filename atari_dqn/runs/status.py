"""How far a run has come, from its files alone."""

from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import FORMAT, RunFolder
from atari_dqn.state import read_json

PAUSED = 75  # the exit status after --max-time: EX_TEMPFAIL, try again later


def reached_target(config: Config, summary: dict[str, Any]) -> bool:
    score = summary["evaluation_score" if config.target_metric == "evaluation" else "training_score"]
    return config.target_score is not None and score is not None and score >= config.target_score


def final_score(folder: RunFolder, step: int) -> dict[str, Any] | None:
    """The final score, unless the run has been extended since."""
    final = read_json(folder.final_file) if folder.final_file.exists() else None
    return final if final and final["step"] == step else None


def is_finished(folder: RunFolder, config: Config, summary: dict[str, Any]) -> bool:
    trained = summary["step"] >= config.steps or reached_target(config, summary)
    needs_score = config.final_episodes and "online" in folder.identity().traits
    scored = not needs_score or final_score(folder, summary["step"]) is not None
    return trained and scored and not summary["evaluation_due"]


def run_info(path: str | Path) -> dict[str, Any]:
    """The state of a run as of its newest checkpoint."""
    folder = RunFolder(path)
    config = folder.config()
    checkpoint = Checkpoints(folder.path).newest(with_replay=False)
    checkpoint.warn_if_fallback()
    summary = checkpoint.summary
    finished = is_finished(folder, config, summary)
    final = final_score(folder, summary["step"])
    counters = ("step", "updates", "episodes", "replay_size", "replay_bytes", "weights_sha256", "exact")
    return {
        "status": "running" if folder.is_live() else "finished" if finished else "paused",
        "format": FORMAT,
        "env": config.env,
        "steps": config.steps,
        **{name: summary[name] for name in (*counters, "seconds", "best_score")},
        "final_score": final["mean"] if final else None,
    }
