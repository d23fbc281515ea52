import ale_py
import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing
from helpers import plain

from atari_dqn import Environments, InputError
from atari_dqn.envs.atari.emulator import AtariGame
from atari_dqn.envs.environment import Environment
from atari_dqn.envs.names import canonical
from atari_dqn.envs.shrinking import Shrinker, shrink
from atari_dqn.seeds import Purpose, Stream, episode_seed, generator

gymnasium.register_envs(ale_py)


@pytest.mark.parametrize("game, env_id", [("pong", "Pong"), ("space_invaders", "SpaceInvaders")])
def test_frames_equal_gymnasiums(game, env_id):
    ours = AtariGame(plain(env=game, noops=0))
    theirs = AtariPreprocessing(gymnasium.make(f"{env_id}NoFrameskip-v4"), noop_max=0)
    ours.reset(0)
    np.testing.assert_array_equal(ours.observe(), theirs.reset(seed=0)[0])
    for action in np.random.default_rng(0).integers(6, size=200):
        frame, reward, *_ = theirs.step(action)
        assert ours.step(action).reward == reward
        np.testing.assert_array_equal(ours.observe(), frame)


@pytest.mark.parametrize(
    "typed, expected",
    [
        ("Pong", {"env": "pong"}),
        ("SpaceInvaders", {"env": "space_invaders"}),
        ("Ms. Pac-Man", {"env": "ms_pacman"}),
        ("ALE/Pong-v5", {"env": "pong", "sticky": 0.25}),
        ("Pong-v0", {"env": "pong", "sticky": 0.25}),
        ("PongNoFrameskip-v4", {"env": "pong", "sticky": 0}),
        ("BreakoutDeterministic-v4", {"env": "breakout", "sticky": 0}),
        ("Breakout-ram-v4", {"env": "breakout", "sticky": 0, "observe": "ram"}),
        ("ALE/Pong-ram-v5", {"env": "pong", "sticky": 0.25, "observe": "ram"}),
        ("Blackjack-v1", {"env": "Blackjack-v1"}),
        ("mine:Pong-v0", {"env": "mine:Pong-v0"}),
    ],
)
def test_spellings(typed, expected):
    assert canonical({"env": typed}) == expected


def test_a_v5_id_acts_once_per_four_frames_and_is_sticky():
    envs = Environments(plain(env="ALE/Pong-v5", noops=0))
    game = envs._local._envs[0].game
    for _ in range(5):
        envs.step([0])
    assert (game._ale.getEpisodeFrameNumber(), game._sticky) == (20, 0.25)


def test_sticky_actions_repeat_per_frame():
    game, held = AtariGame(plain(env="pong", sticky=0.75, noops=0)), 0
    game.reset(0)
    for _ in range(400):
        action = 2 if game._held != game._actions[2] else 3
        game.step(action)
        held += game._held != game._actions[action]
    assert held / 400 == pytest.approx(0.75**4, abs=0.07)


@pytest.mark.parametrize("game", ["combat", "joust", "maze_craze", "warlords"])
def test_games_that_would_end_the_process_are_refused(game):
    with pytest.raises(InputError, match="cannot load"):
        Environments(plain(env=game))


def test_a_game_that_ends_during_the_no_ops_starts_again():
    # A player who does nothing loses after 3,056 frames.
    game = AtariGame(plain(env="pong").model_copy(update={"noops": 4000}))
    seed = next(s for s in range(99) if generator(s, Stream.STICKY_ACTIONS).integers(1, 4001) > 3100)
    game.reset(seed)
    assert not game._ale.game_over() and game._ale.getEpisodeFrameNumber() < 1000


def test_a_lost_life_does_not_end_the_game_or_its_stack():
    envs = Environments(plain(env="breakout"))
    steps = [envs.step([1]) for _ in range(60)]
    lost = next(index for index, step in enumerate(steps) if step.life_lost[0])
    assert not steps[lost].terminated[0]
    np.testing.assert_array_equal(steps[lost + 1].observations, steps[lost].next_observations)


def test_workers_change_nothing():
    seen = []
    for workers in (0, 2):
        with Environments(
            plain(env="qbert", envs=3, workers=workers, sticky=0.25, max_episode_steps=20)
        ) as envs:
            seen.append(
                [envs.step(actions) for actions in np.random.default_rng(0).integers(6, size=(30, 3))]
            )
    np.testing.assert_equal(*seen)


def test_runs_and_purposes_share_no_episode_seed():
    seeds = [episode_seed(run, purpose, n) for run in range(5) for purpose in Purpose for n in range(20_000)]
    assert len(set(seeds)) == len(seeds) and max(seeds) < 2**32


def test_mode_difficulty_all_actions_and_ram_equal_gymnasiums():
    options = {"mode": 8, "difficulty": 1, "full_action_space": True}
    ours = AtariGame(plain(env="breakout", noops=0, observe="ram", **options))
    usual = AtariGame(plain(env="breakout", noops=0, observe="ram", full_action_space=True))
    theirs = gymnasium.make("ALE/Breakout-v5", obs_type="ram", repeat_action_probability=0, **options)
    ours.reset(0), usual.reset(0), theirs.reset(seed=0)
    for action in np.random.default_rng(0).integers(18, size=100):
        ours.step(action), usual.step(action)
        np.testing.assert_array_equal(np.rint(255 * ours.observe()), theirs.step(action)[0])
    assert not np.array_equal(ours.observe(), usual.observe())
    with pytest.raises(InputError, match="no --mode 3. It has 0, 4, 8"):
        AtariGame(plain(env="breakout", mode=3))


def test_a_score_counter_that_rolls_over_gives_the_points_that_were_won():
    env = Environment(plain(env="up_n_down", noops=0), None)
    env.start(0)
    for _ in range(5):
        env.step(1)
    for cell, digits in enumerate((0x99, 0x99, 0x90)):
        env.game._ale.setRAM(cell, digits)
    env.step(1)  # the jump to 999,990
    rewards = [env.step(2).reward for _ in range(100)]
    assert min(rewards) == 0 < max(rewards) < 1000 and env.game._ale.getRAM()[0] == 0
    assert [env.game._points(change) for change in (-1, -1000, -999_900)] == [-1, -1000, 100]


def test_shrinking_only_what_changed_gives_the_same_frames():
    rng, shrinker, screen = np.random.default_rng(0), Shrinker(), np.zeros((210, 160), np.uint8)
    for rows in rng.integers(0, 60, 100) ** 2 // 17:
        screen = screen.copy()
        screen[rng.integers(210, size=rows), rng.integers(160) :] = rng.integers(256, size=(rows, 1))
        screen[rng.integers(210, size=rows)] = rng.integers(256, size=(rows, 160))
        np.testing.assert_array_equal(shrinker(screen), shrink(screen))
