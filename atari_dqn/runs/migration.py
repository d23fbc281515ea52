"""Brings the state of an earlier format up to date, in memory. The next checkpoint is in today's format."""

from contextlib import suppress
from pathlib import Path

from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State
from atari_dqn.runs.checkpoints import Checkpoint, Checkpoints
from atari_dqn.runs.folder import PolicyFolder
from atari_dqn.runs.logs import state_from_files
from atari_dqn.runs.policy_file import Origin
from atari_dqn.runs.status import final_score, last_summary


def current_state(checkpoint: Checkpoint) -> State:
    state, saved_format = checkpoint.state(), checkpoint.manifest["format"]
    if saved_format < 2:
        _from_format_1(state, checkpoint)
    if saved_format < 3:
        _from_format_2(state)
    if saved_format < 4:
        state["pace"] = {"evaluation": None, "lengths": []}
        state["recorder"]["cpu_seconds"] = None
        state["evaluator"] |= {"played": 0, "scored_at": state["evaluator"]["last_step"]}
    return state


def origin_from_folder(folder: PolicyFolder, file: Path) -> Origin:
    """Before format 4, only the folder knew it."""
    end, typical_reward = last_summary(folder) or final_score(folder) or {}, None
    step = int(file.stem) if file.stem.isdecimal() else end.get("step")
    with suppress(InputError):
        state = current_state(Checkpoints(folder.path).newest(with_replay=False))
        typical_reward = state["loop"].get("typical_reward")
    return Origin(step, typical_reward)


def _from_format_2(state: State) -> None:
    evaluator, settings = state["evaluator"], state["settings"]
    score = evaluator.pop("best_score")
    protocol = None if score is None else [settings["eval_epsilon"], settings["eval_episodes"]]
    evaluator["best"] = {"score": score, "protocol": protocol, "competed": evaluator["last_step"] or None}
    state["changes"] = []


def _from_format_1(state: State, checkpoint: Checkpoint) -> None:
    """Its variables, which are in order and not by name, are matched by `Learner.restore`."""
    state["loop"] |= state.pop("experience")
    state["logs"] = state_from_files(checkpoint.run, state["logs"], checkpoint.summary["seconds"])
    state["recorder"]["row"]["own"] = {}
    del state["machine"]["atari-dqn"]
    state["machine"]["arithmetic"] = "layers"
