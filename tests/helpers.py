"""Tiny runs on the real emulator and networks, and ways to compare them."""

import contextlib
import multiprocessing.forkserver
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np

import atari_dqn
from atari_dqn.cli.main import main
from atari_dqn.config.config import plain_config
from atari_dqn.envs import names
from atari_dqn.launch.plan import plan_training
from atari_dqn.runs.checkpoints import Checkpoints
from atari_dqn.runs.log_files import COLUMNS, read_log

ROOT = Path(__file__).parent.parent
TINY = {"envs": 2, "threads": 1, "hidden": 16, "batch_size": 8, "replay_size": 100, "warmup_steps": 20}
TINY |= {"update_every": 2, "target_every": 30, "log_every": 25, "eval_every": 0, "final_episodes": 0}
TINY |= {"steps": 100, "xla": False, "optimizer": "adam"}  # SOAP takes seconds to compile


LIGHT = {"architecture": "light", "dueling": True, "layer_norm": True, "normalize": True}


def plain(**settings):
    """For the parts on their own: plain DQN, with nothing random in the game."""
    atari = "sticky" not in names.canonical({"env": settings.get("env", "")})
    return plain_config(**({"sticky": 0} if atari else {}) | settings)


def planned_new(given, extras):
    return plan_training(atari_dqn.Config(**given), "unused", extras)


def tiny(env="CartPole-v1", **changes):
    return atari_dqn.Config(**TINY | {"env": env} | changes)


def train(run, env="CartPole-v1", extras=None, **changes):
    return atari_dqn.train(tiny(env, **changes), run, quiet=True, **extras or {})


def flags(**changes):
    return [f"--{name.replace('_', '-')}={value}" for name, value in (TINY | changes).items()]


def stop_at(step):
    return {"callbacks": [lambda progress: progress.step >= step]}


def outcome(run):
    """Everything that a run holds, except wall-clock times."""
    checkpoint = Checkpoints(run).newest()
    state, replay = checkpoint.state(), checkpoint.replay_state()
    logs = {
        name: [
            {key: value for key, value in row.items() if "second" not in key} for row in read_log(run, name)
        ]
        for name in COLUMNS
    }
    del state["evaluator"]["best"]  # a run that was finished and extended has had one more contest
    parts = {name: state[name] for name in ("agent", "loop", "evaluator")}
    return parts | logs | {"replay": replay and replay | {"sealed": list(replay["sealed"])}}


def assert_same_run(one, other):
    np.testing.assert_equal(outcome(one), outcome(other))


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def _command(words):
    os.setsid()  # so that a test can signal the whole group, as a terminal or Slurm does
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # a test runner under nohup has it ignored
    sys.exit(main([str(word) for word in words]))


def launch(*words, target=_command):
    """The command in a new process, forked from one that has done TensorFlow's slow import."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["atari_dqn.launch.wiring"])
    with contextlib.chdir(ROOT):  # the server would import from a test's folder
        multiprocessing.forkserver.ensure_running()
    process = context.Process(target=target, args=(words,))
    process.start()
    return process


def _logged_command(words):
    log, *words = words
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1), os.dup2(descriptor, 2)
    _command(words)


class ForkedJob:
    """In place of `subprocess.Popen` for a sweep's job, which then need not import TensorFlow again."""

    def __init__(self, command, stdout, **_):
        self._process = launch(stdout.name, *command[command.index("train") :], target=_logged_command)
        self.terminate, self.wait = self._process.terminate, self._process.join

    def poll(self):
        self.returncode = self._process.exitcode
        return self.returncode


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def logged_step(run):
    rows = read_log(run, "metrics") if (run / "metrics.csv").exists() else []
    return int(rows[-1]["step"]) if rows else 0


class Corridor(gymnasium.Env):
    """Discrete observations, and actions that start at 1. It never ends by itself."""

    observation_space = gymnasium.spaces.Discrete(5, start=10)
    action_space = gymnasium.spaces.Discrete(2, start=1)

    def __init__(self, prize=1.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(10, 15))
        return self.place, {}

    def step(self, action):
        assert action in (1, 2)
        self.place = int(np.clip(self.place + (1 if action == 2 else -1), 10, 14))
        return self.place, self.prize * (self.place == 14), False, False, {}
