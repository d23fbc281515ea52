"""What programs may rely on. Names can be added to data/public-surface.txt, but never changed or removed."""

import argparse
import dataclasses
import inspect
import json

from helpers import ROOT

import atari_dqn
from atari_dqn import offline
from atari_dqn.agents.learner import Update
from atari_dqn.agents.policy import Policy
from atari_dqn.cli.main import build_parser
from atari_dqn.config.config import flag
from atari_dqn.config.files import preset_names
from atari_dqn.envs.merton import Market
from atari_dqn.envs.vector import Episode
from atari_dqn.evaluation.player import Player
from atari_dqn.experiments.grid import SweepFile
from atari_dqn.experiments.sweep import SweepResult
from atari_dqn.launch.jobs import Result
from atari_dqn.offline.data.dataset import Dataset
from atari_dqn.runs.log_files import COLUMNS
from atari_dqn.training.observers import Progress
from atari_dqn.transitions import Batch, Steps

SETTING_FLAGS = {flag(prefix + name) for name in atari_dqn.Config.model_fields for prefix in ("", "no_")}
METHODS = {
    atari_dqn.Environments: "step save restore close",
    atari_dqn.ReplayBuffer: "add sample update_priorities cut save restore",
    atari_dqn.DQN: "act learn sync_target save restore logged",
    Policy: "act q_values activations probabilities grad_cam",
    Dataset: "subset",
    Player: "act reset",
}


def commands(parser):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield parser
    for group in groups:
        for child in group.choices.values():
            yield from commands(child)


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def surface(cli, run):
    yield "settings", sorted(atari_dqn.Config.model_fields)
    yield "presets", sorted(preset_names())
    for parser in commands(build_parser()):
        flags = set(parser._option_string_actions) - {"-h", "--help"}
        has_settings = "--gamma" in flags and "--steps" in flags
        yield parser.prog, sorted(flags - SETTING_FLAGS if has_settings else flags)
    for module in (atari_dqn, offline):
        yield module.__name__, module.__all__
        for name in module.__all__:
            if name not in ("Config", "InputError", "RunError"):
                yield f"{module.__name__}.{name}()", parameters(getattr(module, name))
    for owner, names in METHODS.items():
        for name in names.split():
            yield f"{owner.__name__}.{name}()", parameters(getattr(owner, name))
    for kind in (Result, Progress, Market, SweepResult):
        yield kind.__name__, [field.name for field in dataclasses.fields(kind)]
    for kind in (Batch, Steps, Update, Episode):
        yield kind.__name__, kind._fields
    yield "sweep file", SweepFile.model_fields
    for name, columns in COLUMNS.items():
        yield f"{name}.csv", columns

    def printed(*words):
        return json.loads(cli(*words, "--json")[1])

    evaluation = printed("evaluate", run, "--episodes", 1, "--baseline")
    yield "evaluate --json", evaluation
    yield "evaluate --json protocol", evaluation["protocol"]
    yield "info --json", printed("info", run)
    yield "inspect --json layers", printed("inspect", run)["layers"][0]
    yield "offline evaluate --json", printed("offline", "evaluate", run, "--data", run, "--iterations", 10)


def test_the_public_surface_is_the_pinned_one(cli, cartpole_run):
    lines = [" ".join([f"{name}:", *names]) for name, names in surface(cli, cartpole_run)]
    assert lines == (ROOT / "tests/data/public-surface.txt").read_text().splitlines()
