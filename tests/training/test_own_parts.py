import csv
import runpy
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from helpers import ROOT, TINY, Corridor, assert_same_run, outcome, stop_at, tiny, train

import atari_dqn
from atari_dqn import DQN, InputError
from atari_dqn.runs.log_files import read_log
from atari_dqn.runs.status import run_info
from atari_dqn.training.marks import mark

import keras  # isort: skip

EXAMPLE = ROOT / "scripts/examples/own_loss.py"


@pytest.mark.usefixtures("forked_jobs")
def test_the_example_loss_resumes_exactly_and_is_swept_against_the_stock_agent(cli, monkeypatch):
    loss, own = {"loss": runpy.run_path(str(EXAMPLE))["regularized"]}, {"penalty": 0.1}
    run = Path("stopped")
    assert train(run, extras=loss | stop_at(40), own=own, final_episodes=1).status == "stopped"
    with pytest.raises(InputError, match='--own is {"penalty": 0.1} in the run'):
        train(run, extras=loss, own={"penalty": 0.2})
    atari_dqn.resume(run, quiet=True, **loss)
    assert all(row["own_td_size"] > 0 for row in read_log(run, "metrics"))

    shutil.copy(EXAMPLE, ".")
    monkeypatch.delitem(sys.modules, "own_loss", raising=False)
    variants = {"stock": {}, "mine": {"loss": "own_loss:regularized", "own": own, "label": "DQN-Reg"}}
    sweep = {"games": "CartPole-v1", "settings": TINY | {"final_episodes": 1}, "variants": variants}
    Path("grid.toml").write_text(tomli_w.dumps(sweep))
    assert cli("sweep", "grid.toml")[0] == 0
    assert_same_run(run, Path("saved_models/grid/CartPole-v1-mine-0"))

    del sys.modules["own_loss"]
    assert cli("report", "saved_models/grid", "--out", "report")[0] == 0
    rows = csv.DictReader(Path("report/scores.csv").read_text().splitlines())
    assert [(row["variant"], row["seeds"]) for row in rows] == [("DQN-Reg", "1"), ("stock", "1")]
    assert cli("resume", "saved_models/grid/CartPole-v1-mine-0", "--steps", 110)[0] == 2
    assert "own_loss" not in sys.modules


def test_a_subclass_and_the_stock_loss_give_the_stock_agents_bits_across_a_growth():
    class Same(DQN):
        def __init__(self, config, spaces, network, exploration):
            super().__init__(config, spaces, network.model, exploration)

        def learn(self, *arguments):
            self.last = super().learn(*arguments)
            return self.last

        def logged(self):
            return {"loss": self.last.loss}

    settings = {"chain": 1, "grow_at": 50, "anneal_steps": 0, "steps": 60}
    train("stock", "pong", **settings)
    for name, part in ("agent", Same), ("loss", atari_dqn.td_loss):
        train(name, "pong", {name: part}, **settings)
        np.testing.assert_equal(outcome(Path(name))["agent"], outcome(Path("stock"))["agent"])
    assert "advantage_table" in [layer.name for layer in atari_dqn.load_agent("loss").network.layers]


@pytest.mark.parametrize(
    "file, kind, name, settings",
    [
        pytest.param(
            "self_predictive.py",
            "loss",
            "LOSS",
            {"own": {"weight": 1}, "window_steps": 3},
            marks=pytest.mark.slow,
        ),
        ("exploration_bonus.py", "reward", "CountBonus", {"own": {"bonus": 0.5}}),
    ],
)
def test_the_short_examples_learn_something_else_and_resume_exactly(file, kind, name, settings, cartpole_run):
    parts = {kind: runpy.run_path(str(EXAMPLE.with_name(file)))[name]}
    for run, steps in [("straight", 100), ("resumed", 60), ("resumed", 100)]:
        train(run, extras=parts, steps=steps, **settings)
    assert_same_run(Path("resumed"), Path("straight"))
    assert run_info("resumed")["weights_sha256"] != run_info(cartpole_run)["weights_sha256"]
    assert all(row["score"] == row["length"] for row in read_log(Path("resumed"), "episodes"))
    source = EXAMPLE.with_name(file).read_text()
    assert len(source.splitlines()) <= 40 and "from atari_dqn." not in source


def test_a_reward_object_with_hyperparameters_keeps_its_state():
    class Counting:
        calls = 0

        def __call__(self, steps, rewards, beta):
            self.calls += beta
            return rewards

        def save(self):
            return {"calls": self.calls}

    train("run", extras={"reward": Counting()}, own={"beta": 2}, steps=6)
    assert outcome(Path("run"))["loop"]["reward"] == {"calls": 6}


def test_an_own_agent_keeps_its_state_and_logs_its_values(tmp_path):
    class Centred(DQN):
        def __init__(self, config, *parts):
            super().__init__(config, *parts)
            self.rate, self.centre = config.own["rate"], 0.0

        def learn(self, batch, step=0, updates=1):
            self.centre += self.rate * (float(batch.returns.mean()) - self.centre)
            return super().learn(batch._replace(returns=batch.returns - self.centre), step, updates)

        def logged(self):
            return {"centre": self.centre} if self.updates > 5 else {}

        def save(self):
            return super().save() | {"centre": self.centre}

        def restore(self, state):
            super().restore(state)
            self.centre = state["centre"]

    for run, steps in [("straight", 100), ("resumed", 60), ("resumed", 100)]:
        train(tmp_path / run, extras={"agent": Centred}, own={"rate": 0.1}, steps=steps)
    assert_same_run(tmp_path / "resumed", tmp_path / "straight")
    centres = [row["own_centre"] for row in read_log(tmp_path / "resumed", "metrics")]
    assert centres[0] is None and 0 < centres[1] < centres[3] and run_info(tmp_path / "resumed")["exact"]


@pytest.mark.parametrize(
    "parts, own, cause",
    [
        ({}, {"a": 1}, "--own has 'a'"),
        ({"loss": lambda networks, batch, key, alpha: 0}, {"alhpa": 1}, "alpha"),
        ({"reward": lambda steps: 0}, {}, "must take .steps, rewards"),
        ({"loss": {"td": 3}}, {}, "must be a function"),
        ({"loss": "helpers"}, {}, "module:name"),
        ({"loss": "helpers:tinny"}, {}, "Did you mean 'tiny'"),
        ({"agent": lambda *_: 0}, {}, "must make a DQN"),
    ],
)
def test_bad_parts_are_refused(parts, own, cause):
    with pytest.raises(InputError, match=cause):
        train("run", extras=parts, own=own)
    assert not Path("run").exists()


def test_a_part_may_be_annotated_with_what_only_a_type_checker_imports():
    def scaled(steps: Steps, rewards, by):  # noqa: F821
        return by * rewards

    assert train("run", extras={"reward": scaled}, own={"by": 2}, steps=30).step == 30


def test_a_changed_network_is_noticed(tmp_path, caplog):
    options = {"activation": "relu"}  # out of sight of the code's hash

    def network(spaces):
        return keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, **options), keras.layers.Dense(2)])

    train(tmp_path / "run", extras={"network": network}, steps=10)
    options["activation"] = "tanh"
    train(tmp_path / "run", extras={"network": network}, steps=20)
    assert "other layers" in caplog.text and not run_info(tmp_path / "run")["exact"]


def test_a_second_env_factory_does_not_get_the_first_ones_run(caplog):
    config = tiny("", steps=4, max_episode_steps=5)
    run = atari_dqn.train(config, env_factory=partial(Corridor, 1), quiet=True).run
    assert atari_dqn.train(config, env_factory=partial(Corridor, 1), quiet=True).run == run
    with pytest.raises(InputError, match="holds another run: its env_factory"):
        atari_dqn.train(config, env_factory=partial(Corridor, 2), quiet=True)
    atari_dqn.train(config.replace(steps=8), run, env_factory=partial(Corridor, 2), quiet=True)
    assert "other code" in caplog.text and not run_info(run)["exact"]


def test_a_mark_follows_code_and_constants_but_not_comments():
    def marked(source):
        module = {"__name__": "idea"}
        exec(source, module)
        return mark(module["part"])["code"]

    source = "SIZE = 1\ndef helper(): return SIZE + 2\ndef part(rate=3): return [helper() for _ in 'ab']\n"
    assert marked(source) == marked("# why\n\n" + source)
    assert len({marked(source.replace(old, new)) for old, new in ["11", "15", "25", "35", "+-"]}) == 5
    assert marked("def part(q): return q[:, 1:]") != marked("def part(q): return q[:, 2:]")


def test_lambda_layers_and_names_that_look_like_ours(tmp_path):
    def network(spaces):
        doubled = keras.layers.Lambda(lambda x: keras.ops.multiply(x, 2), name="halved")
        layers = doubled, keras.layers.Dense(4, name="normalize"), keras.layers.Dense(2)
        return keras.Sequential([keras.Input((4,)), *layers])

    for run, steps in [("straight", 60), ("resumed", 40), ("resumed", 60)]:
        train(tmp_path / run, extras={"network": network}, steps=steps, keep_every=30)
    assert_same_run(tmp_path / "resumed", tmp_path / "straight")
    assert np.isfinite(
        atari_dqn.load_agent(tmp_path / "resumed", network=network).q_values([0, 1, 0, 0])
    ).all()
