"""Whole runs on environments as users write them."""

import os
import random
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, TimeLimit
from helpers import Corridor, assert_same_run, flags, planned_new, tiny, train

import atari_dqn
from atari_dqn import Config, InputError
from atari_dqn.config.merge import merge
from atari_dqn.envs.environment import Environment
from atari_dqn.launch.extras import Extras
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.status import run_info


class Squares(gymnasium.Env):
    """Each of nine squares can be taken once. A second time is an error."""

    action_space = spaces.Discrete(9)

    def __init__(self, where="info"):
        self.where, board = where, spaces.Box(0, 1, (3, 3))
        with_mask = spaces.Dict(board=board, action_mask=spaces.MultiBinary(9))
        self.observation_space = with_mask if where == "observation" else board
        if where == "method":
            self.action_masks = lambda: self.free > 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.free = np.ones(9, np.int8)
        return self.shown()

    def step(self, action):
        assert self.free[action], "an illegal move"
        self.free[action] = 0
        observation, info = self.shown()
        return observation, np.array([action / self.free.sum().clip(1)]), not self.free.any(), False, info

    def shown(self):
        board = self.free.reshape(3, 3).astype(np.float32)
        if self.where == "observation":
            return {"board": board, "action_mask": self.free.copy()}, {}
        return board, {"action_mask": self.free.copy()} if self.where == "info" else {}


@pytest.mark.parametrize(
    "where, settings",
    [("info", {"architecture": "board"}), ("observation", {}), ("method", {"hold_actions": True})],
)
def test_a_masked_game_trains_resumes_and_evaluates(where, settings, tmp_path):
    for run, steps in [("straight", 80), ("resumed", 50), ("resumed", 80)]:
        train(
            tmp_path / run, "", {"env_factory": Squares}, steps=steps, env_args={"where": where}, **settings
        )
    assert_same_run(tmp_path / "resumed", tmp_path / "straight")
    result = atari_dqn.evaluate(tmp_path / "resumed", env_factory=Squares, epsilon=0.05, episodes=30)
    assert result.lengths == [9] * 30 and result.distinct > 1


@pytest.mark.parametrize(
    "given, xla",
    [({}, True), ({"architecture": "board"}, False), ({"architecture": "board", "xla": True}, True)],
)
def test_a_board_does_not_take_xla_from_the_preset_for_vectors(given, xla):
    with atari_dqn.Environments(Config(envs=1), lambda: Squares("info")) as envs:
        assert merge("vector-v2", {}, {}, given, envs.spaces, {"online", "dqn"}).config.xla == xla


def test_masks_are_obeyed_beside_pictures():
    class Pictured(Squares):
        def __init__(self):
            self.observation_space = spaces.Box(0, 255, (30, 30), np.uint8)

        def shown(self):
            return np.zeros((30, 30), np.uint8), {"action_mask": self.free.copy()}

    train("run", "", {"env_factory": Pictured}, steps=40, shift=2)
    assert atari_dqn.evaluate("run", env_factory=Pictured, episodes=2).lengths == [9, 9]


@pytest.mark.slow
def test_a_simulator_that_allows_one_instance_in_a_process_is_trained_and_scored():
    class Single(Corridor):
        def __init__(self):
            super().__init__()
            assert os.environ.get("SIMULATOR") != str(os.getpid()), "already running"
            os.environ["SIMULATOR"] = str(os.getpid())

        def close(self):
            del os.environ["SIMULATOR"]

    result = train(
        "run", "", {"env_factory": Single}, steps=24, envs=1, max_episode_steps=5, final_episodes=2
    )
    assert result.final_score is not None and RunFolder("run").config().isolate


def test_masks_can_be_turned_off_and_the_environments_own_error_is_kept():
    with pytest.raises(AssertionError, match="an illegal move"):
        train("run", "", {"env_factory": Squares}, action_masks=False)


class Lamp(gymnasium.Env):
    """Red and this green are the same grey."""

    observation_space, action_space = spaces.Box(0, 1, (3, 32, 32)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.green = int(self.np_random.integers(2))
        self.picture = np.float32([[1, 0, 0], [0, 130 / 255, 0]][self.green])[:, None, None] * np.ones(
            (3, 32, 32), "f"
        )
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.green), True, False, {}


def test_a_task_that_only_colour_can_solve_is_learned(capsys):
    grey = atari_dqn.Environments(Config(envs=8), Lamp).observations
    assert (grey == grey[0]).all()
    config = tiny("", observe="color", steps=200, final_episodes=20, learning_rate=3e-3)
    assert atari_dqn.train(config, "run", env_factory=Lamp).final_score == 1
    assert "The network sees an image of shape (3, 32, 32), in colour" in capsys.readouterr().out


def test_gymnasiums_usual_atari_wrappers_train_under_the_emulators_limit():
    def make():
        return FrameStackObservation(AtariPreprocessing(gymnasium.make("ALE/Pong-v5", frameskip=1)), 4)

    assert train("run", "", {"env_factory": make}, steps=30).status == "finished"
    assert Environment(RunFolder("run").config(), make).max_steps == 27_000


@pytest.mark.parametrize(
    "limit, given, cap",
    [pytest.param(50_000, 0, 50_000, marks=pytest.mark.slow), (7, 0, 7), (7, 100, 7), (7, 5, 5)],
)
def test_the_printed_cap_is_the_one_that_applies(limit, given, cap):
    def make():
        return TimeLimit(Corridor(), limit)

    train("run", "", {"env_factory": make}, steps=2, **{"max_episode_steps": given} if given else {})
    with atari_dqn.evaluation.saved.SavedPolicy.find("run").arena(None, make) as arena:
        result = arena.evaluate(lambda batch: np.zeros(len(batch), int), [0], 0)
    assert result.protocol.max_episode_steps == result.lengths[0] == cap


def test_a_flattened_picture_is_mentioned(capsys):
    class Both(Corridor):
        observation_space = spaces.Dict(picture=spaces.Box(0, 255, (24, 24), np.uint8))
        action_space = spaces.MultiBinary(2)

        def reset(self, **options):
            return {"picture": np.zeros((24, 24), np.uint8)}, {}

        def step(self, action):
            assert action in self.action_space
            return self.reset()[0], 0, True, False, {}

    atari_dqn.train(tiny("", steps=2), "run", env_factory=Both)
    assert "a picture of shape (24, 24) is flattened" in capsys.readouterr().out


def test_global_randomness_is_noticed(caplog):
    class Careless(Corridor):
        def step(self, action):
            return super().step(action)[0], random.random(), False, False, {}

    train("run", "", {"env_factory": Careless}, steps=2)
    assert "cannot be repeated" in caplog.text and not run_info("run")["exact"]


SOURCE = """
import gymnasium, helpers, numpy
class Faulty(helpers.Corridor):
    {}
gymnasium.register("Faulty-v0", Faulty, max_episode_steps=50)
"""
PICTURE = "observation_space = gymnasium.spaces.Box(0, 255, (30, 30, {}), 'uint8'); "


@pytest.mark.parametrize(
    "fault, cause",
    [
        (
            "step = lambda self, action: (10, 0, False, {})",
            "Faulty-v0.step must return (observation, reward, te",
        ),
        ("reset = lambda self, **options: 10", "Faulty-v0.reset must be"),
        ("reset = lambda self: (10, {})", "Faulty-v0.reset must be"),
        ("step = lambda self, action: (9, 0, False, False, {})", "step returned is 9, which is outside"),
        ("step = lambda self, action: (10, [1, 2], False, False, {})", "one number each"),
        ("observation_space = gymnasium.spaces.Box(0, 1, (3,))", "has the shape (), not (3,)"),
        ("observation_space = gymnasium.spaces.Dict(a=gymnasium.Space())", "ImgObsWrapper"),
        (PICTURE.format(3) + "reset = lambda self, **_: (numpy.full((30, 30, 3), 0.5), {})", "runs from 0.5"),
        (
            PICTURE.format(4) + "reset = lambda self, **_: (self.observation_space.sample(), {}); "
            "step = lambda self, _: (self.observation_space.sample(), 0, False, False, {})",
            "neither RGB nor a stack",
        ),
        ("step = lambda self, action: {}['wheel']", "Faulty-v0.step raised KeyError: 'wheel'"),
    ],
    ids=range(10),
)
def test_a_home_made_fault_gets_one_message_and_leaves_no_folder(fault, cause, cli, monkeypatch):
    Path("faulty.py").write_text(SOURCE.format(fault))
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    monkeypatch.delitem(gymnasium.registry, "Faulty-v0", raising=False)
    status, _, error = cli("train", "faulty:Faulty-v0", "--run", "run")
    assert status in (1, 2) and cause in error and not Path("run").exists()


def test_an_error_in_a_worker_is_shown(cli):
    late = "step = lambda self, _: (10, 1 / (__import__('sys').argv[0][-9:] != 'worker.py'), 0, 0, {})"
    Path("late.py").write_text(SOURCE.format(late).replace("Faulty-v0", "Late-v0"))
    status, _, error = cli("train", "late:Late-v0", "--run", "run", *flags(workers=1))
    assert status == 1 and "Late-v0.step raised ZeroDivisionError" in error and "late.py, line 4" in error


def test_an_instance_in_place_of_a_factory():
    with pytest.raises(InputError, match="makes a new environment"):
        train("run", "", {"env_factory": Corridor()})


class Flashes(gymnasium.Env):
    """Shows another brightness at each step."""

    observation_space, action_space = (
        gymnasium.spaces.Box(0, 255, (84, 84), np.uint8),
        gymnasium.spaces.Discrete(2),
    )

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros((84, 84), np.uint8), {}

    def step(self, action):
        self.time += 1
        return np.full((84, 84), 10 * max(0, self.time - 15) % 250, np.uint8), 0.0, False, False, {}


@pytest.mark.parametrize("frames, axis", [(2, 0), (3, 0), (3, 2), (8, 0)])
def test_of_any_stack_of_grey_frames_the_newest_is_seen(frames, axis):
    def stacked():
        env = gymnasium.wrappers.FrameStackObservation(Flashes(), frames)
        space = gymnasium.spaces.Box(0, 255, np.moveaxis(env.observation_space.low, 0, axis).shape, np.uint8)
        return gymnasium.wrappers.TransformObservation(env, lambda stack: np.moveaxis(stack, 0, axis), space)

    env = Environment(planned_new({}, Extras({"env_factory": stacked})).config, stacked)
    env.start(1)
    for _ in range(20):
        env.step(0)
    assert env.observation[0, 0].tolist() == [20, 30, 40, 50]


def test_an_environment_that_takes_seed_0_for_none_is_reproducible():
    class Careless(Corridor):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed or int(np.random.default_rng().integers(2**30)))

        def step(self, action):
            return int(self.np_random.integers(10, 15)), 0.0, False, False, {}

    for run in "one", "other":
        train(run, "", {"env_factory": Careless}, steps=30)
    assert run_info("one")["exact"]
    assert_same_run(Path("one"), Path("other"))


def test_an_id_of_the_old_gym_gets_the_cause(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "gym", SimpleNamespace(spec={"SuperMarioBros-v0": "a spec"}.__getitem__))
    status, _, error = cli("train", "SuperMarioBros-v0")
    assert status == 2 and "old `gym`" in error and "shimmy" in error and "Did you mean" not in error
    assert "Did you mean" in cli("train", "pnog")[2]
