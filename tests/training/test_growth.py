"""A network and a replay that grow with the run."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, plain, tiny, train

import atari_dqn
from atari_dqn import DQN, Config, InputError, ReplayBuffer
from atari_dqn.agents.networks import stock_network
from atari_dqn.launch.layers import settle
from atari_dqn.runs.log_files import read_log
from atari_dqn.runs.status import run_info
from atari_dqn.spaces import STACK_SHAPE, Spaces
from atari_dqn.transitions import Batch, Steps

import keras  # isort: skip

SPACES = Spaces(STACK_SHAPE, ("a", "b", "c"))
FRAMES = np.random.default_rng(0).integers(256, size=(4, *STACK_SHAPE), dtype=np.uint8)
GROWING = {"grow_at": "75,100", "first_replay_size": 30, "anneal_steps": 0, "shared_torso": True, "chain": 2}
GROWING |= {"max_episode_steps": 22, "eval_every": 60, "eval_episodes": 1, "keep_every": 40}


def blocks(model):
    return [layer.name for layer in model.layers if layer.name in ("block1", "block2")]


def test_a_block_joins_without_changing_a_q_value_and_then_learns():
    config = plain(architecture="pooled", hidden=8, grow_at=10, average=0.5, learning_rate=0.01)
    small, large = (DQN(config, SPACES, stock_network(config.grown(step), SPACES)) for step in (9, 10))
    ones = np.ones(4, np.float32)
    batch = Batch(FRAMES, np.int32([0, 1, 2, 0]), ones, ones / 2, FRAMES[::-1], ones, np.arange(4))
    for _ in range(4):
        small.learn(batch)
    large.inherit(small)
    assert (blocks(small.policy.network), blocks(large.policy.network), large.updates) == ([], ["block1"], 4)
    for policy in "policy", "published":
        before, after = (getattr(agent, policy).q_values(FRAMES) for agent in (small, large))
        np.testing.assert_allclose(after, before, rtol=1e-6)
        assert before.all()
    np.testing.assert_allclose(large.learn(batch).td_errors, small.learn(batch).td_errors, rtol=1e-6)
    assert large.save()["variables"]["q online"]["block1_conv2/kernel"].any()


def test_a_run_that_is_extended_twice_across_growths_equals_a_straight_one():
    train("straight", "breakout", steps=130, **GROWING)
    train("extended", "breakout", steps=70, **GROWING)
    for steps in 100, 130:  # the first ends at the very step of a growth
        atari_dqn.resume("extended", steps=steps, quiet=True)
    assert_same_run(Path("extended"), Path("straight"))
    assert run_info("extended")["exact"]

    # Each file has the network of its step, and a run that starts from it grows where that one would have.
    for step, expected, to_come in (40, [], (35, 60)), (80, ["block1"], (0, 20)):
        file = f"straight/policies/{step}.keras"
        assert blocks(keras.saving.load_model(file)) == expected
        assert atari_dqn.load_agent(file).source.arithmetic == "folded"
        assert settle(Config(env="breakout"), init_from=file).grow_at == to_come
    grown = keras.saving.load_model(file)
    assert DQN(tiny("breakout"), atari_dqn.load_agent(file).spaces, grown).policy.network is grown
    assert train("heir", "breakout", {"init_from": file}, steps=24).status == "finished"
    assert blocks(atari_dqn.load_agent("heir", "latest").network) == ["block1", "block2"]


def test_a_donor_that_never_grew_gains_the_blocks_of_the_new_recipe():
    planned = Config(preset="atari").grow_at
    assert settle(Config(env="pong"), init_from="bank_heist").grow_at == planned
    assert settle(Config(env="bank_heist"), init_from="bank_heist").grow_at == ()
    going_on = settle(Config(env="bank_heist", preset="atari"), init_from="bank_heist")
    assert going_on.grow_at[:3] == (1, 1, planned[2] - 600_000)


def test_a_steered_replay_fills_up_to_the_size_that_was_given():
    train("run", steps=60, first_replay_size=30)
    atari_dqn.resume("run", steps=110, replay_size=70, log_every=2, quiet=True)
    sizes = {int(row["step"]): int(row["replay_size"]) for row in read_log(Path("run"), "metrics")}
    assert (sizes[50], sizes[110]) == (30, 70) and 30 < sizes[62] <= 62


@pytest.mark.parametrize(
    ("parts", "off"),
    [
        ({"loss": atari_dqn.td_loss}, {"chain"}),
        ({"agent": DQN}, {"chain", "patience"}),
        ({"exploration": lambda q_values, step, rng: 0}, {"patience"}),
        ({"network": lambda spaces, head: None}, {"grow_at", "shared_torso"}),
    ],
)
def test_the_recipe_keeps_out_of_the_way_of_own_parts(parts, off):
    stock, own = (settle(Config(env="pong"), **each).model_dump() for each in ({}, parts))
    assert {name for name in stock if stock[name] != own[name]} == off


def test_the_replay_keeps_the_newest_third_between_its_two_sizes():
    replay, sizes = ReplayBuffer(plain(first_replay_size=10, replay_size=20), Spaces((1,), ("a", "b"))), {}
    for step in range(1, 91):
        seen = np.float32([[step]])
        replay.add(Steps(seen, np.zeros(1), np.zeros(1), seen + 1, *np.zeros((3, 1), bool)))
        sizes[step] = len(replay)
        assert set(replay.sample(400).observations.ravel()) == set(range(step - len(replay) + 1, step + 1))
    assert [sizes[step] for step in (7, 10, 30, 45, 60, 90)] == [7, 10, 10, 15, 20, 20]


@pytest.mark.parametrize(
    "typed, steps", [("1e6, 2.5M", (10**6, 2_500_000)), ([5, "1k"], (5, 1000)), ("None", ())]
)
def test_the_steps_of_growth_as_people_type_them(typed, steps):
    assert tiny("pong", grow_at=typed).grow_at == steps
    with pytest.raises(InputError, match="no separator of thousands"):
        tiny("pong", grow_at="1,000,000")


def test_a_network_that_cannot_grow_is_refused():
    with pytest.raises(InputError, match="--grow-at none"):
        settle(Config(env="pong", architecture="nature", grow_at="1M"))
