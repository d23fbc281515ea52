import cv2
import numpy as np
import pytest
from helpers import files, plain
from PIL import Image

import atari_dqn
from atari_dqn.evaluation.arena import Arena
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.evaluation.scores import Evaluation, Protocol, human_normalized


def always(action):
    return lambda observations: np.full(len(observations), action)


def test_a_policy_that_never_fires_still_ends_and_repeats_count_once():
    result = Arena(plain(env="breakout")).evaluate(always(0), range(8), epsilon=0)
    assert max(result.lengths) < 500 and not any(result.capped)
    assert result.distinct <= 4 and result.protocol.auto_serve


def test_scores_are_raw_sums_over_all_lives():
    arena = Arena(plain(env="space_invaders", clip_rewards=True, life_loss_terminal=True))
    steps = list(arena.steps(always(1), [0], epsilon=0.5))
    rewards = [step.feedback.reward for step in steps]
    assert sum(step.feedback.life_lost for step in steps) >= 2 and max(rewards) > 1
    assert steps[-1].env.score == sum(rewards)


def test_many_at_once_score_as_one_at_a_time(cartpole_run):
    arena, act, seeds = Arena(plain(env="CartPole-v1")), atari_dqn.load_agent(cartpole_run).act, range(25)
    one_by_one = arena.score(
        (step.outcome() for step in arena.steps(act, seeds, 0.5) if step.last), seeds, 0.5
    )
    assert arena.evaluate(act, seeds, 0.5) == one_by_one and len(set(one_by_one.scores)) > 5


@pytest.mark.slow
def test_idle_cores_change_no_score(monkeypatch):
    def by_the_screen(observations):
        return observations.reshape(len(observations), -1).sum(axis=1) % 4

    results = []
    for cores in (1, 3):
        monkeypatch.setattr("atari_dqn.evaluation.arena.usable_cores", lambda cores=cores: cores)
        with Arena(plain(env="breakout", sticky=0.25)) as arena:
            results.append(arena.evaluate(by_the_screen, range(12), 0.1))
            assert len(arena._workers) == cores - 1
    assert results[0] == results[1] and len(set(results[0].lengths)) > 5


def test_the_interval_by_hand():
    def result(scores, distinct, sticky=0.0):
        return Evaluation("pong", scores, [], [], distinct, Protocol(0, 1, sticky))

    assert result([1, 2, 3], 3).interval == pytest.approx((2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3)
    assert np.ptp(result([1, 2, 3] * 10, 3).interval) > 4
    # Anywhere but on Atari without sticky actions, equal episodes are independent draws.
    assert result([1, 2, 3] * 10, 3, None).interval == pytest.approx((1.69, 2.31), abs=1e-3)
    assert result([21] * 10, 1).interval is None
    assert (human_normalized("pong", 14.6), human_normalized("CartPole-v1", 5)) == (1, None)
    whole, cut_short = (
        Evaluation("pong", [14.6], [9], [False], 1, Protocol(0, cap, 0)) for cap in (27_000, 50)
    )
    assert (whole.human_normalized, cut_short.human_normalized) == (1, None)
    assert not Protocol(0, 27_000).comparable_to_humans  # a Gymnasium environment that has a game's name


def test_which_policy(pong_run, cartpole_run):
    assert SavedPolicy.find(pong_run).file.name == "best.keras"
    assert SavedPolicy.find(cartpole_run).file.name == "model.keras"
    assert SavedPolicy.find(pong_run, "50") == SavedPolicy.find(pong_run / "policies/50.keras")


def test_videos_are_in_colour_enlarged_bounded_and_change_nothing(pong_run):
    before = files(pong_run)
    result = atari_dqn.evaluate(pong_run, episodes=1, video="a.WEBM")
    video = cv2.VideoCapture("a.WEBM")
    frame = video.read()[1]
    assert (frame.shape, round(video.get(cv2.CAP_PROP_FPS))) == ((420, 320, 3), 60)
    assert np.ptp(frame[200, 100]) > 50 and result.capped == [True]
    atari_dqn.evaluate(pong_run, episodes=1, video="a.gif", video_seconds=1)
    with Image.open("a.gif") as gif:
        assert 1 < gif.n_frames <= 20
    assert files(pong_run) == before


def test_inspect_lists_layers_and_films(pong_run, cli):
    status, output, _ = cli("inspect", pong_run, "--video", "inside.webm", "--video-seconds", 1)
    assert status == 0 and "conv2" in output and "9 x 9 x 32" in output
    assert cv2.VideoCapture("inside.webm").read()[1].shape[1] == 3 * 320


def test_another_mode_and_no_serve_are_part_of_the_protocol(pong_run, cli):
    output = cli("evaluate", pong_run, "--episodes", 1, "--mode", 1, "--difficulty", 2, "--no-auto-serve")[1]
    assert "mode 1, difficulty 2, sticky actions 0.25" in output and "automatic serve off" in output
    assert Evaluation("pong", [1], [9], [False], 1, Protocol(0, 27_000, 0, mode=1)).human_normalized is None
    stands = Arena(plain(env="breakout", auto_serve=False, max_episode_steps=600)).evaluate(always(0), [0], 0)
    assert stands.capped == [True]


def test_other_arguments_and_another_id_with_the_same_spaces(cartpole_run):
    usual = atari_dqn.evaluate(cartpole_run, episodes=1)
    assert atari_dqn.evaluate(cartpole_run, episodes=1, env_args='{"sutton_barto_reward": true}').scores == [
        -1
    ]
    other = atari_dqn.evaluate(cartpole_run, episodes=1, env="CartPole-v0")
    assert (other.env, other.protocol.max_episode_steps, other.scores) == ("CartPole-v0", 200, usual.scores)
    with pytest.raises(atari_dqn.InputError, match="this environment has"):
        atari_dqn.evaluate(cartpole_run, env="Acrobot-v1")
