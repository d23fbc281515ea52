"""How far a run has come, from its files alone."""

from pathlib import Path
from typing import Any

from atari_dqn.config.config import Config
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.folder import RunFolder
from atari_dqn.state import read_json

PAUSED = 75  # the exit status after --max-time: EX_TEMPFAIL, try again later


def reached_target(config: Config, summary: dict[str, Any]) -> bool:
    score = summary["evaluation_score" if config.target_metric == "evaluation" else "training_score"]
    return config.target_score is not None and score is not None and score >= config.target_score


def is_trained(config: Config, summary: dict[str, Any]) -> bool:
    return summary["step"] >= config.steps or reached_target(config, summary)


def final_score(folder: RunFolder, step: int) -> dict[str, Any] | None:
    """The final score, unless the run has been extended since."""
    final = read_json(folder.final_file) if folder.final_file.exists() else None
    return final if final and final["step"] == step else None


def lacks_final_score(folder: RunFolder, config: Config, step: int) -> bool:
    if not config.final_episodes or "online" not in folder.identity().traits:
        return False
    final, wanted = final_score(folder, step), (config.final_episodes, config.eval_epsilon)
    return not final or (len(final["scores"]), final["protocol"]["epsilon"]) != wanted


def is_finished(folder: RunFolder, config: Config, summary: dict[str, Any]) -> bool:
    waiting = summary["evaluation_due"] or lacks_final_score(folder, config, summary["step"])
    return is_trained(config, summary) and not waiting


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
        "format": read_json(folder.identity_file)["format"],
        "env": config.env,
        "steps": config.steps,
        **{name: summary[name] for name in (*counters, "seconds", "best_score")},
        "final_score": final["mean"] if final else None,
    }
