"""Double DQN on Atari: fast on a CPU, a small replay, and exact resume. See docs/python.md."""

# ruff: noqa: F401
from atari_dqn.plumbing import startup as _startup  # isort: skip  (first: the imports below take a while)

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from atari_dqn.agents.ddpg import DDPG
    from atari_dqn.agents.dqn import DQN
    from atari_dqn.agents.hooks import Hook
    from atari_dqn.agents.networks import build_network
    from atari_dqn.agents.td import td_loss
    from atari_dqn.agents.terms import Losses
    from atari_dqn.config.config import Config
    from atari_dqn.envs.environments import Environments
    from atari_dqn.evaluation.evaluate import evaluate
    from atari_dqn.evaluation.export import export
    from atari_dqn.evaluation.logs import read_logs
    from atari_dqn.evaluation.player import load_player
    from atari_dqn.evaluation.saved import load_agent
    from atari_dqn.evaluation.timeline import timeline
    from atari_dqn.experiments.report import report
    from atari_dqn.experiments.sweep import sweep
    from atari_dqn.experiments.verdicts import verdict
    from atari_dqn.launch.jobs import resume, train
    from atari_dqn.launch.layers import settle
    from atari_dqn.plumbing.errors import InputError, RunError
    from atari_dqn.plumbing.state import load_state, save_state
    from atari_dqn.replay.buffer import ReplayBuffer

# Imported on first use, so that workers, `--help` and `info` do not wait for TensorFlow.
_MODULES = {
    "Config": "config.config",
    "train": "launch.jobs",
    "resume": "launch.jobs",
    "evaluate": "evaluation.evaluate",
    "load_agent": "evaluation.saved",
    "InputError": "plumbing.errors",
    "RunError": "plumbing.errors",
    "Environments": "envs.environments",
    "build_network": "agents.networks",
    "ReplayBuffer": "replay.buffer",
    "DQN": "agents.dqn",
    "DDPG": "agents.ddpg",
    "save_state": "plumbing.state",
    "load_state": "plumbing.state",
    "Losses": "agents.terms",
    "export": "evaluation.export",
    "load_player": "evaluation.player",
    "sweep": "experiments.sweep",
    "report": "experiments.report",
    "td_loss": "agents.td",
    "Hook": "agents.hooks",
    "verdict": "experiments.verdicts",
    "settle": "launch.layers",
    "read_logs": "evaluation.logs",
    "timeline": "evaluation.timeline",
}
__all__ = list(_MODULES)

_startup.prepare_for_tensorflow()
gymnasium.register("Merton-v0", entry_point="atari_dqn.envs.merton:MertonEnv")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'atari_dqn' has no attribute '{name}'")
    return getattr(import_module(f"atari_dqn.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
