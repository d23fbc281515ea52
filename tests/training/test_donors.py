"""Runs that start from a trained policy."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, outcome, stop_at, tiny, train

import atari_dqn
from atari_dqn import Config, InputError, build_network, offline
from atari_dqn.config.values import value_at
from atari_dqn.launch.extras import Extras
from atari_dqn.launch.plan import plan_training
from atari_dqn.runs.status import run_info
from atari_dqn.spaces import Spaces

PRETRAINED, FORMAT_1 = ROOT / "saved_models/pretrained", ROOT / "tests/data/format-1"
PONG = Spaces((84, 84, 4), tuple("abcdef"))


def planned(donor, env="breakout", **settings):
    return plan_training(Config(env=env, **settings), None, Extras(init_from=donor))


def test_it_goes_on_where_the_donor_ended_under_its_protocol_in_a_folder_of_its_own():
    plan = planned("breakout", steps=9600)
    config = plan.config
    assert plan.folder.path == Path("saved_models/breakout-from-breakout-0")
    assert (config.epsilon, config.anneal_steps, len(config.learning_rate)) == (((0, 0.01),), 0, 1)
    assert value_at(config.learning_rate, 0) == pytest.approx(3e-4)
    assert (config.sticky, config.average, config.eval_every) == (
        0.25,
        0.1,
        "auto",
    ) and config.preset == "long-v3"
    settings = shutil.copytree(FORMAT_1, Path("plain")) / "config.toml"
    settings.write_text(settings.read_text().replace("sticky = 0.25", "sticky = 0.0"))
    other = planned("plain").config
    assert (other.sticky, other.architecture, other.optimizer) == (0, "light", "adam")
    assert planned("plain", "ALE/Breakout-v5").config.sticky == 0.25


def test_schedules_that_were_under_way_go_on(pong_run):
    config, donor = planned(pong_run / "policies/50.keras", "pong").config, Config(preset="fast-v3")
    assert config.anneal_steps == donor.anneal_steps - 30
    for name, step in ("epsilon", 500), ("learning_rate", 500), ("life_loss_discount", 200_000):
        expected = value_at(getattr(donor, name), step + 30)
        assert value_at(getattr(config, name), step) == pytest.approx(expected)


def test_every_policy_file_carries_its_step_its_reward_scale_and_its_head():
    settings = {"steps": 1000, "head": "categorical", "quantiles": 0, "keep_every": 20}
    train("donor", "skiing", stop_at(30), **settings)
    atari_dqn.export("donor", "exported.keras")
    shutil.copy("donor/policies/20.keras", "kept.keras")
    for file, step in ("exported.keras", 30), ("kept.keras", 20):
        plan = planned(file, "skiing")
        assert (plan.donor.step, plan.config.head) == (step, "categorical")
        assert value_at(plan.config.epsilon, 0) > 0.99
    train("run", "skiing", {"init_from": "exported.keras"} | stop_at(0), steps=4)
    train("run", "skiing", {"init_from": "exported.keras"}, steps=4)
    assert outcome(Path("run"))["loop"]["typical_reward"]["count"] == 30 + 4


def test_a_file_that_does_not_say_what_it_is_is_not_guessed_at():
    logits = build_network(tiny("pong", head="categorical", atoms=16, preset="fast-v3"), PONG)
    logits.set_weights([np.random.default_rng(0).uniform(0.1, 1, w.shape) ** 4 for w in logits.weights])
    logits.save("bare.keras")
    plan = planned("bare.keras", "pong")
    assert plan.donor.step is None and value_at(plan.config.epsilon, 0) == 1
    with pytest.raises(InputError, match="It does not say which"):
        train("run", "pong", {"init_from": "bare.keras"}, steps=2)  # its 16 logits would fit 16 quantiles
    assert train("run", "pong", {"init_from": "bare.keras"}, steps=2, head="categorical", atoms=16).step == 2


def test_the_weights_are_the_donors_which_competes_and_the_rate_eases_in(pong_run):
    settings = {"steps": 2, "seed": 5, "eval_every": 60, "eval_episodes": 1}
    result = train(Path("run"), "pong", {"init_from": pong_run / "model.keras"}, **settings)
    assert run_info("run")["weights_sha256"] == run_info(pong_run)["weights_sha256"]
    assert result.best_score is not None and outcome(result.run)["agent"]["easing"] == [20, 120]


def test_a_cloned_policy_chooses_as_before(cartpole_run, monkeypatch):
    monkeypatch.setattr("atari_dqn.offline.supervised.MOST_EPOCHS", 1)
    offline.train(cartpole_run, "clone", method="clone", hidden=16, xla=False, quiet=True)
    train("run", extras={"init_from": "clone"}, steps=2)
    seen = np.random.default_rng(0).normal(size=(9, 4))
    before, after = (atari_dqn.load_agent(run).probabilities(seen) for run in ("clone", "run"))
    np.testing.assert_allclose(after, before, atol=1e-5)
    assert before.std() > 0


def test_a_policy_serves_although_its_checkpoints_are_damaged(pong_run):
    for manifest in shutil.copytree(pong_run, Path("donor")).glob("checkpoints/*/manifest.json"):
        manifest.write_text("")
    assert planned("donor", "pong").donor.step == 100


def test_ddpg_takes_the_critic_too():
    train(Path("donor"), "Pendulum-v1", steps=40)
    train(Path("run"), "Pendulum-v1", {"init_from": "donor"}, steps=2)
    donor, run = (outcome(Path(name))["agent"]["variables"] for name in ("donor", "run"))
    np.testing.assert_equal(run["critic target"], donor["critic online"])


def test_the_donor_is_recorded_gives_its_network_and_cannot_be_swapped(cartpole_run, cartpole_copy):
    def start(donor, run="run"):
        config = Config(env="CartPole-v1", steps=16, final_episodes=0, eval_every=0)
        return atari_dqn.train(config, run, init_from=donor, quiet=True)

    start(cartpole_copy)
    assert "hidden = [\n    16,\n]" in Path("run/config.toml").read_text()
    assert start(cartpole_run).status == "finished"  # the same file, somewhere else
    with pytest.raises(InputError, match="began from copy, not run"):
        start("run")
    with pytest.raises(InputError, match="began without --init-from"):
        start(cartpole_run, cartpole_copy)


def test_another_games_policy_gives_its_hidden_layers_and_says_which(capsys):
    donor = PRETRAINED / "boxing"
    settings = {
        "envs": 1,
        "steps": 1,
        "threads": 1,
        "final_episodes": 0,
        "eval_every": 0,
        "optimizer": "adam",
    }
    atari_dqn.train(Config(env="pong", **settings), "run", init_from=donor)
    assert "layers conv1, conv2, conv3, dense1, norm1, and starts afresh with" in capsys.readouterr().out
    ours, theirs = atari_dqn.load_agent("run"), atari_dqn.load_agent(donor)
    for name in ("conv2", "dense1"):
        np.testing.assert_equal(ours.layer(name).get_weights(), theirs.layer(name).get_weights())
    assert not ours.q_values(np.zeros((84, 84, 4), int)).any()
    assert planned(donor, "pong").config.epsilon == Config(preset="fast-v3").epsilon


def test_a_donors_recipe_gives_way_to_the_rewards_that_are_asked_for_and_may_have_resets():
    train("donor", steps=2, reward_limit=1, reset_every=50, average=0)
    config = planned("donor", "CartPole-v1", clip_rewards=True).config
    assert (config.reward_limit, config.reset_every, config.average) == (0, 50, 0)
