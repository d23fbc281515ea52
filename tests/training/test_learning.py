"""That the whole loop learns."""

import gymnasium
import numpy as np
import pytest
from helpers import train

import atari_dqn
from atari_dqn import Config, ReplayBuffer
from atari_dqn.config.files import read_preset


class Catch(gymnasium.Env):
    """A ball falls in one of four lanes. Random play scores -0.5, and perfect play 1."""

    observation_space = gymnasium.spaces.Box(0, 255, (40, 40), np.uint8)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.ball, self.paddle = 0, *self.np_random.integers(4, size=2)
        return self.screen(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, np.clip(self.paddle + action - 1, 0, 3)
        landed = self.row == 3
        return self.screen(), landed * (1 if self.paddle == self.ball else -1), landed, False, {}

    def screen(self):
        board = np.zeros((4, 4), np.uint8)
        board[3, self.paddle], board[self.row, self.ball] = 128, 255
        return board.repeat(10, axis=0).repeat(10, axis=1)


def test_cartpole_is_learned():
    config = Config(env="CartPole-v1", steps="30k", target_score=200, eval_episodes=5, eval_every=1000)
    result = atari_dqn.train(config, "run", quiet=True)
    assert result.best_score >= 200 and result.final_score > 100  # random play scores 22


def test_the_default_atari_agent_learns_to_catch_a_ball():
    """Its whole recipe, with only the sizes and the lengths made smaller."""
    settings = {"preset": "fast-v3", "steps": 3200, "warmup_steps": 200, "envs": 8}
    settings |= {"update_every": 8, "batch_size": 32, "hidden": 32, "target_every": 32, "anneal_steps": 800}
    settings |= {"epsilon": "0:1,1200:0.1", "learning_rate": "0:0,80:4e-3", "final_episodes": 40}
    settings |= {"first_n_step": 3, "n_step": 1}  # an episode has three steps
    assert atari_dqn.train(Config(**settings), "run", env_factory=Catch, quiet=True).final_score >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["c51", "iqn", "rainbow", "der", "drq"])
def test_a_baseline_learns_to_catch_a_ball(preset):
    """Smaller and shorter, and so at a higher learning rate."""
    settings = read_preset(preset) | {"steps": 4000, "warmup_steps": 200, "envs": 4, "update_every": 4}
    settings |= {"hidden": 64, "batch_size": 16, "learning_rate": 1e-3, "final_episodes": 40}
    settings |= {"target_every": min(settings["target_every"], 40)}
    settings |= {} if settings.get("noisy") else {"epsilon": "0:1,1200:0.1"}
    settings |= {"quantiles": 8} if "quantiles" in settings else {}
    del settings["life_loss_terminal"], settings["life_loss_discount"]  # they are for Atari alone
    assert atari_dqn.train(Config(**settings), "run", env_factory=Catch, quiet=True).final_score >= 0.8


def test_the_loop_writes_each_batchs_td_errors_as_its_priorities(monkeypatch, tmp_path):
    sample, write = ReplayBuffer.sample, ReplayBuffer.update_priorities
    drawn, written = [], []

    def recording_sample(replay, *arguments):
        drawn.append(sample(replay, *arguments))
        return drawn[-1]

    def recording_write(replay, rows, td_errors):
        write(replay, rows, td_errors)
        written.append((rows, td_errors, replay.save()["sampler"]["priorities"][rows]))

    monkeypatch.setattr(ReplayBuffer, "sample", recording_sample)
    monkeypatch.setattr(ReplayBuffer, "update_priorities", recording_write)
    train(tmp_path / "run", prioritized=True, steps=40)
    assert len(written) == 10
    np.testing.assert_allclose(written[0][1], drawn[0].returns)  # a new network's Q is 0 everywhere
    for batch, (rows, td_errors, priorities) in zip(drawn, written, strict=False):
        np.testing.assert_array_equal(rows, batch.rows)
        np.testing.assert_allclose(priorities, (np.abs(td_errors) + 1e-3) ** 0.5, rtol=1e-5)
