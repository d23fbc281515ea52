"""Brings the state of an earlier format up to date, in memory. The next checkpoint is in today's format."""

from atari_dqn.runs.checkpoints import Checkpoint
from atari_dqn.runs.logs import state_from_files
from atari_dqn.state import State


def current_state(checkpoint: Checkpoint) -> State:
    state = checkpoint.state()
    return _from_format_1(state, checkpoint) if checkpoint.manifest["format"] == 1 else state


def _from_format_1(state: State, checkpoint: Checkpoint) -> State:
    """Its variables, which are in order and not by name, are matched by `Learner.restore`."""
    state["loop"] |= state.pop("experience")
    state["logs"] = state_from_files(checkpoint.run, state["logs"], checkpoint.summary["seconds"])
    state["recorder"]["row"]["own"] = {}
    del state["machine"]["atari-dqn"]
    state["machine"]["arithmetic"] = "layers"
    return state
