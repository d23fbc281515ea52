"""Wrappers, other frame skips and patched cartridges."""

import contextlib
import shutil
from pathlib import Path

import ale_py
import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from helpers import ROOT, assert_same_run, flags, plain, planned_new, train

import atari_dqn
from atari_dqn import InputError
from atari_dqn.envs.environment import Environment
from atari_dqn.evaluation.arena import Arena
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.launch.extras import Extras
from atari_dqn.replay.rewards import TypicalReward, clipped

# A program that signals one frame after another, and draws nothing.
BLANK = bytes.fromhex("a902 8500 8502 8502 a900 8500 4c00f0").ljust(4092, b"\0") + b"\x00\xf0" * 2


def bonus(env):
    return wrappers.TransformReward(env, lambda reward: reward + 0.1)


def crop(env):
    space = gymnasium.spaces.Box(0, 255, (160, 160, 3), np.uint8)
    return wrappers.TransformObservation(env, lambda screen: screen[34:194], space)


def fewer(env):
    return wrappers.TransformAction(env, [3, 2, 1].__getitem__, gymnasium.spaces.Discrete(3))


def planned(env_id, wrapper, **given):
    def factory():
        return wrapper(gymnasium.make(env_id))

    plan = planned_new(given, Extras({"env_factory": factory}))
    return plan, Environment(plan.config, factory)


@pytest.mark.parametrize(
    "env_id, wrapper, sticky, actions",
    [
        ("ALE/Breakout-v5", crop, 0.25, "NOOP FIRE RIGHT LEFT"),
        ("BreakoutNoFrameskip-v4", fewer, 0, "LEFT RIGHT FIRE"),
        ("BreakoutNoFrameskip-v4", wrappers.AtariPreprocessing, 0, "NOOP FIRE RIGHT LEFT"),
    ],
)
def test_a_game_under_wrappers_is_atari(env_id, wrapper, sticky, actions):
    plan, env = planned(env_id, wrapper)
    config, names = plan.config, actions.split()
    assert (config.preset, config.game, config.sticky, config.frame_skip) == (
        "atari",
        "breakout",
        sticky,
        4,
    )
    assert (list(env.game.spaces.action_names), env.game.serve_action) == (names, names.index("FIRE"))
    env.start(0)
    before = env.game.info["episode_frame_number"]
    lost = [env.step(env.game.serve_action).life_lost for _ in range(60)]
    assert any(lost) and env.game.info["episode_frame_number"] - before == 240 and env.max_steps == 27_000
    digest = env.digest
    assert env.restore(env.save()) and env.digest == digest and "irreproducible" not in plan.identity.traits


def test_only_the_games_own_score_is_normalised_and_a_small_bonus_stays_small():
    plan, _ = planned("ALE/Breakout-v5", bonus, seed=1)
    with Arena(plan.config, lambda: bonus(gymnasium.make("ALE/Breakout-v5"))) as arena:
        result = arena.evaluate(lambda observations: np.full(len(observations), 2), [0], 0)
    assert result.shaped[0] == pytest.approx(result.scores[0] + 0.1 * result.lengths[0])
    assert result.mean in range(12) and result.human_normalized == (result.mean - 1.7) / 28.8
    assert clipped(plan.config, np.array([0.1, 7, -3]), TypicalReward()).tolist() == [0.1, 1, -1]


def test_a_reset_that_starts_no_game_is_refused():
    class OneLife(gymnasium.Wrapper):
        seen = None

        def reset(self, **arguments):
            self.seen = self.seen or super().reset(**arguments)
            return self.seen

    with pytest.raises(InputError, match="EpisodicLifeEnv"):
        planned("ALE/Breakout-v5", OneLife)


@pytest.mark.slow
def test_a_named_wrapper_resumes_exactly_and_is_needed_again(cli):
    Path("shaping.py").write_text(
        "import gymnasium\ndef bonus(env): return gymnasium.wrappers.TransformReward(env, lambda r: r + 0.1)"
    )
    for run, steps in ("straight", 60), ("resumed", 40), ("resumed", 60):
        train(
            run,
            "breakout",
            {"wrapper": "shaping:bonus"},
            architecture="light",
            steps=steps,
            max_episode_steps=25,
        )
    assert_same_run(Path("straight"), Path("resumed"))
    assert "pass `wrapper` again" in cli("evaluate", "resumed")[2]
    printed = cli("evaluate", "resumed", "--episodes", 1, "--part", "wrapper=shaping:bonus")[1]
    assert "episode 1: 0 in 25 steps" in printed and "wrappers 2.50" in printed
    env = bonus(gymnasium.make("BreakoutNoFrameskip-v4"))
    player = atari_dqn.load_player("resumed", env)
    player.act(env.reset(seed=0)[0])
    assert player._next_frame == 4


@pytest.mark.parametrize("skip, pool", [(1, 2), (3, 1), (4, 4), (2, 5)])
def test_the_maximum_is_over_the_last_frames_whatever_the_skip(skip, pool):
    ours = Environment(plain(env="pacman", noops=0, frame_skip=skip, frame_pool=pool), None)
    theirs = gymnasium.make("ALE/Pacman-v5", frameskip=1, repeat_action_probability=0, obs_type="grayscale")
    ours.start(0), theirs.reset(seed=0)
    screens = [theirs.step(0)[0] for _ in range(12 * skip)]
    for _ in range(12):
        ours.step(0)
    np.testing.assert_array_equal(ours.game.unshrunk(), np.max(screens[-pool:], axis=0))
    assert ours.max_steps == 108_000 // skip


def test_a_new_run_on_pacman_sees_all_four_ghosts_and_says_how():
    config = planned_new({"env": "pacman", "frame_skip": 8}, Extras()).config
    with Arena(config.replace(max_episode_steps=3)) as arena:
        protocol = str(arena.evaluate(lambda x: np.zeros(len(x), int), [0], 0).protocol)
    assert protocol.startswith("frame skip 8, maximum of 4 frames") and "cap 24 frames" in protocol


def patched(name, game="freeway"):
    content = bytearray(ale_py.roms.get_rom_path(game).read_bytes())
    content[-6] ^= 1  # a byte that the game never reads
    Path(name).write_bytes(content)
    return name


def test_a_patched_rom_is_played_recorded_and_needed_again(cli):
    rom = patched("Freeway (short).BIN")
    status, printed, _ = cli("train", rom, "--run", "run", *flags(steps=10, max_episode_steps=5))
    assert status == 0 and "--rom 'Freeway (short).BIN'" in printed
    saved = Path("run/config.toml").read_text()
    assert 'env = "freeway"' in saved and "short" not in saved and 'rom_sha256 = ""' not in saved
    assert "Give it again with --rom" in cli("resume", "run", "--steps", 20)[2]
    original = ale_py.roms.get_rom_path("freeway")
    assert "is not the ROM" in cli("resume", "run", "--steps", 20, "--rom", original)[2]
    assert "ROM " in cli("evaluate", "run", "--rom", rom, "--episodes", 1)[1]


def digest(game, actions, **settings):
    with contextlib.closing(Environment(plain(env=game, **settings), None)) as env:
        env.start(1)
        for action in actions:
            env.step(action)
        return env.digest, env.observation.tobytes()


def test_a_patch_plays_as_the_original_does_and_its_change_is_played():
    up, down = [1] * 40, [2] * 40
    assert digest("freeway", up, rom=patched("a.bin")) == digest("freeway", up) != digest("freeway", down)
    content = bytearray(ale_py.roms.get_rom_path("breakout").read_bytes())
    content[content.index(b"\x86\xb9")] = 0xE6  # no longer sets the lives to five
    Path("b.bin").write_bytes(content)
    assert digest("breakout", up, rom="b.bin") != digest("breakout", up)


@pytest.mark.parametrize(
    "game, cause", [("breakout", "controller"), ("pong", "controller"), ("qbert", "rows of the screen")]
)
def test_a_patch_that_would_play_otherwise_is_refused(game, cause, cli):
    for command in "train", "evaluate":
        status, _, error = cli(command, game, "--rom", patched("mine.bin", game))
        assert status == 2 and cause in error and not Path("saved_models").exists()
    assert planned_new({"env": game, "rom": str(ale_py.roms.get_rom_path(game))}, Extras()).config.rom_sha256


@pytest.mark.parametrize("wrapper, kept", [(crop, True), (fewer, True), (bonus, False)])
def test_a_wrapper_that_leaves_the_rewards_alone_leaves_the_recipe_alone(wrapper, kept):
    plain, config = (
        planned_new({"env": "breakout"}, Extras(parts)).config for parts in ({}, {"wrapper": wrapper})
    )
    assert (config.replace(wrapped="").model_dump() == plain.model_dump()) == kept


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("freeway.bin", BLANK, "cannot play"),
        ("breakout.bin", b"PK", "no Atari 2600 ROM"),
        ("mine.bin", b"\x02" * 4096, "does not know"),
        ("pong.bin", "combat", "does not know"),
    ],
    ids=["junk", "small", "unknown", "unloadable"],
)
def test_a_file_that_cannot_be_played_is_refused(name, content, message, cli, monkeypatch):
    monkeypatch.setattr("atari_dqn.envs.atari.cartridges.TRIAL_SECONDS", 2)
    if isinstance(content, str):
        name, content = f"{content}.bin", ale_py.roms.get_rom_path(content).read_bytes()
    Path(name).write_bytes(content)
    status, _, error = cli("train", name)
    assert status == 2 and message in error


@pytest.mark.parametrize(
    "wrapper", [wrappers.AtariPreprocessing, lambda env: wrappers.MaxAndSkipObservation(env, 4)]
)
def test_a_wrapper_that_skips_frames_does_it_in_our_place(wrapper):
    assert planned_new({"env": "breakout"}, Extras({"wrapper": wrapper})).config.frame_skip == 4


def test_no_limit_leaves_the_wrappers_rewards_as_they_are():
    config = planned_new({"env": "breakout", "reward_limit": 0}, Extras({"wrapper": bonus})).config
    assert clipped(config, np.array([0.1, 7]), TypicalReward()).tolist() == [0.1, 7]


def test_games_that_wrappers_end_early_are_not_compared_with_humans():
    def one_life(env):
        return wrappers.AtariPreprocessing(env, terminal_on_life_loss=True)

    extras = Extras({"wrapper": one_life})
    with Arena(planned_new({"env": "breakout"}, extras).config, extras.env_factory) as arena:
        result = arena.evaluate(lambda observations: np.full(len(observations), 2), [0], 0)
    assert result.human_normalized is None and "ended games early" in str(result)


def test_an_own_environment_keeps_its_rules_beside_a_donors_and_can_stay_plain_gymnasium():
    def variant():
        return gymnasium.make("ALE/Breakout-v5", mode=4, repeat_action_probability=0)

    donor = ROOT / "saved_models/pretrained/breakout"
    config = planned_new({"env": "breakout"}, Extras({"env_factory": variant}, init_from=donor)).config
    assert (config.mode, config.sticky) == (4, 0)
    assert planned_new({"wrapped": ""}, Extras({"env_factory": variant})).config.preset == "pixels-v2"


def test_a_folder_cannot_name_a_rom():
    folder = shutil.copytree(ROOT / "saved_models/pretrained/breakout", Path("theirs"))
    with (folder / "config.toml").open("a") as file:
        file.write(f'rom = "{patched("x.bin")}"\n')
    assert SavedPolicy.find(folder).config.rom == ""
