import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from helpers import Corridor, plain

from atari_dqn import Environments, InputError
from atari_dqn.envs.environment import Environment
from atari_dqn.envs.gym.actions import actions_for
from atari_dqn.envs.gym.game import STEPS_IF_ENDLESS
from atari_dqn.envs.gym.observations import reader_for
from atari_dqn.envs.merton import Market

TWO = spaces.Discrete(2)


@pytest.mark.parametrize(
    "space, shape",
    [
        (spaces.Discrete(5, start=3), (5,)),
        (spaces.Dict(a=spaces.Box(0, 1, (2, 3)), b=spaces.Tuple([TWO, spaces.MultiBinary(4)])), (12,)),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), (147,)),
        (spaces.Box(0, 255, (96, 120, 3), np.uint8), (84, 84, 4)),
        (spaces.Box(0, 255, (40, 40, 1), np.uint8), (84, 84, 4)),
        (spaces.Box(0, 1, (30, 30)), (900,)),
    ],
)
def test_observations_become_vectors_or_frames(space, shape):
    assert reader_for(space).shape == shape
    assert reader_for(space)(space.sample()).shape == shape[:2]


@pytest.mark.parametrize(
    "observations, actions, wrapper",
    [
        (spaces.Sequence(TWO), TWO, "TransformObservation"),
        (spaces.Box(-1, 1, (3, 64, 64)), TWO, "TransformObservation"),
        (TWO, spaces.MultiDiscrete([40, 40]), "TransformAction"),
        (TWO, spaces.Box(-np.inf, np.inf), "TransformAction"),
    ],
)
def test_unsupported_spaces_name_the_wrapper(observations, actions, wrapper):
    with pytest.raises(InputError, match=wrapper):
        reader_for(observations), actions_for(actions)


def test_an_endless_environment_gets_a_cap_that_truncates():
    assert Environment(plain(), Corridor).max_steps == STEPS_IF_ENDLESS
    envs = Environments(plain(max_episode_steps=5), Corridor)
    last = [envs.step([1]) for _ in range(5)][-1]
    assert (last.truncated[0], last.terminated[0], envs.finished[0].length) == (True, False, 5)
    assert last.next_observations[0].tolist() == [0, 0, 0, 0, 1]


def test_the_cap_can_exceed_the_environments_own():
    envs = Environments(plain(env="MountainCar-v0", max_episode_steps=250))
    assert [envs.step([1]).truncated[0] for _ in range(250)].index(True) == 249


@pytest.mark.parametrize("arguments", [{}, {"continuous": True, "utility": "quadratic"}])
@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_the_market_is_a_proper_environment(arguments):
    env = gymnasium.make("Merton-v0", **arguments)
    check_env(env.unwrapped)
    assert env.reset(seed=0)[0].tolist() == [0, 100, 100]
    assert [env.step(env.action_space.sample())[2] for _ in range(20)] == [False] * 19 + [True]


def test_mertons_ratio_gives_the_theorys_log_wealth():
    market, price, wealth = Market(), np.full(100_000, 100.0), np.full(100_000, 100.0)
    assert market.merton_share(100.0) == pytest.approx(2)
    for shock in np.random.default_rng(0).standard_normal((20, 100_000)):
        price, wealth, _ = market.advance(price, wealth, market.merton_share(wealth), shock)
    assert np.log(wealth).mean() == pytest.approx(4.705, abs=0.01)


def test_the_floor_and_the_quadratic_reward():
    _, wealth, reward = Market(utility="quadratic").advance(100.0, 100.0, 5.0, -20.0)
    assert wealth == 1
    assert reward == pytest.approx((-99 - 0.004 * 99**2) / 100)


RED = np.tile(np.uint8([255, 0, 0]), (30, 40, 1))  # 76 in grey


@pytest.mark.parametrize(
    "picture, high",
    [
        (RED.transpose(2, 0, 1), 255),
        (RED / np.float32(255), 1),
        (RED.astype(np.float32), 255),
        (np.stack([0 * RED, RED]), 255),
        (np.uint8([1, 2, 3, 76])[:, None, None] * np.ones((4, 30, 40), np.uint8), 255),
        (np.uint8([1, 2, 3, 76]) * np.ones((84, 84, 4), np.uint8), 255),
    ],
)
def test_pictures_in_any_layout_give_the_same_frame(picture, high):
    frame = reader_for(spaces.Box(0, high, picture.shape, picture.dtype))(picture)
    assert frame.shape == (84, 84) and frame.dtype == np.uint8 and (frame == 76).all()


def test_several_choices_become_their_combinations():
    actions = actions_for(spaces.MultiDiscrete([2, 3], start=[0, 5]))
    assert actions.fields["action_names"] == ("0,5", "0,6", "0,7", "1,5", "1,6", "1,7")
    assert actions.native(4).tolist() == [1, 6]
    assert actions.allowed([0, 1, 1, 0, 1]).tolist() == [False, False, False, True, False, True]
    assert actions_for(spaces.MultiBinary(3)).native(6).tolist() == [1, 1, 0]


def test_float_renders_are_not_black():
    class Shown(Corridor):
        metadata, render_mode = {"render_modes": ["rgb_array"]}, "rgb_array"

        def render(self):
            return np.full((10, 10, 3), 0.4)

    assert (Environment(plain(), Shown).game.render() == 102).all()
