"""A policy outside its folder: one file, other runtimes, and a user's own loop."""

import json
import shutil
from pathlib import Path

import av
import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from helpers import ROOT, Corridor, plain, train
from PIL import Image

import atari_dqn
from atari_dqn import InputError
from atari_dqn.envs.environment import Environment
from atari_dqn.evaluation.video import Video
from atari_dqn.plumbing.opencv import cv2

import keras  # isort: skip
import tensorflow as tf  # isort: skip

PONG = ROOT / "saved_models/pretrained/pong"
POOLED = {
    "grow_at": 0,
    "anneal_steps": 0,
    "architecture": "pooled",
    "quantiles": 3,
    "munchausen_temperature": 0.5,
}  # whose targets are never all 0


def test_one_file_knows_its_game_and_opens_in_plain_keras(cli, pong_run):
    assert cli("export", pong_run, "--out", "friend.keras")[0] == 0
    result = atari_dqn.evaluate("friend.keras", episodes=1)
    assert result == atari_dqn.evaluate(pong_run, episodes=1) and result.protocol.max_episode_steps == 30
    weights = atari_dqn.load_agent(pong_run).network.get_weights()
    np.testing.assert_equal(keras.saving.load_model("friend.keras").get_weights(), weights)
    assert train("warm", "pong", {"init_from": "friend.keras"}, steps=2).status == "finished"
    for out, cause in ("friend.keras", "a new file"), ("friend.h5", "must end in"):
        status, _, error = cli("export", pong_run, "--out", out)
        assert status == 2 and cause in error


def test_a_bare_released_model_needs_its_game(cli):
    shutil.copy(PONG / "model.keras", "bare.keras")
    assert "Name the game with --env" in cli("evaluate", "bare.keras")[2]
    assert "another game" in cli("evaluate", "bare.keras", "--env", "boxing")[2]
    words = "--env", "ALE/Pong-v5", "--episodes", 1, "--max-episode-steps", 5, "--json"
    assert json.loads(cli("evaluate", "bare.keras", *words)[1])["protocol"]["sticky"] == 0.25


@pytest.mark.parametrize(
    "env, settings",
    [("boxing", None), ("pong", None), ("boxing", POOLED), ("Taxi-v4", {}), ("Pendulum-v1", {})],
)
def test_other_runtimes_give_the_same_outputs(env, settings):
    path = train("run", env, steps=40, **settings).run if settings is not None else env
    with atari_dqn.Environments(plain(env=env, envs=1, action_masks=env == "Taxi-v4")) as envs:
        rng = np.random.default_rng(0)
        for _ in range(30):
            envs.step([envs.spaces.random_action(rng, envs.observations[0])])
    observations = envs.observations
    expected = atari_dqn.load_agent(path).outputs(observations)
    session = onnxruntime.InferenceSession(atari_dqn.export(path, "policy.onnx"))
    interpreter = tf.lite.Interpreter(str(atari_dqn.export(path, "policy.tflite")))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], observations)
    interpreter.invoke()
    lite = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    rounding = 0.05 * np.abs(expected).max() if env == "pong" else 1e-5  # its layers are bfloat16
    for outputs in session.run(["outputs"], {"observations": observations})[0], lite:
        np.testing.assert_allclose(outputs, expected, rtol=1e-3, atol=rounding)
    assert expected.any()


def own_loop(path, env, steps):
    player, actions, score = atari_dqn.load_player(path, env), [], 0
    observation, info = env.reset(seed=0)
    for _ in range(steps):
        actions.append(player.act(observation, info))
        observation, reward, terminated, truncated, info = env.step(actions[-1])
        score += reward
        if terminated or truncated:
            break
    return actions, score


@pytest.mark.parametrize("kind", ["every frame", "all actions", "wrapped"])
def test_a_player_wins_pong_from_the_environments_own_screens(kind):
    skip = 4 if kind == "all actions" else 1
    env = gymnasium.make(
        "ALE/Pong-v5", frameskip=skip, repeat_action_probability=0, full_action_space=skip == 4
    )
    env = FrameStackObservation(AtariPreprocessing(env), 4) if kind == "wrapped" else env
    assert own_loop(PONG, env, 500 * (4 if kind == "every frame" else 1))[1] > 0  # untrained: −12


def test_a_player_sees_what_the_network_saw_in_training(monkeypatch):
    env = gymnasium.make("ALE/Pong-v5", repeat_action_probability=0)
    player, ours = atari_dqn.load_player(PONG, env), Environment(plain(env="pong", noops=0), None)
    seen = []
    monkeypatch.setattr(player.policy, "act", lambda stack: seen.append(stack) or 2)
    observation, _ = env.reset()
    ours.start(0)
    for _ in range(30):
        ours.step(action := player.act(observation))
        observation, *_ = env.step(action)
    player.act(observation)
    np.testing.assert_array_equal(seen[-1], ours.observation)


def test_a_player_gives_the_environments_own_actions_and_obeys_masks():
    train("corridor", "", {"env_factory": Corridor}, steps=2)
    assert set(own_loop("corridor", Corridor(), 3)[0]) == {1}  # untrained, it takes the first of (1, 2)
    train("taxi", "Taxi-v4", steps=2)
    env = gymnasium.make("Taxi-v4")
    player = atari_dqn.load_player("taxi", env)
    assert player.act(3, {"action_mask": np.array([0, 0, 0, 1, 0, 0])}) == 3
    with pytest.raises(InputError, match="needs the action mask"):
        player.act(3)
    for path, cause in (PONG, "a model for pong"), ("corridor", "this environment has"):
        with pytest.raises(InputError, match=cause):
            atari_dqn.load_player(path, env)


def test_a_player_flattens_a_dict_as_training_does():
    class Parts(Corridor):
        observation_space = spaces.Dict(place=Corridor.observation_space, lamp=spaces.Box(0, 1))

        def reset(self, **options):
            return {"place": super().reset(**options)[0], "lamp": np.ones(1, "f")}, {}

        def step(self, action):
            place, *rest = super().step(action)
            return {"place": place, "lamp": np.ones(1, "f")}, *rest

    train("run", "", {"env_factory": Parts}, steps=60)
    ours, policy = Environment(plain(), Parts), atari_dqn.load_agent("run")
    ours.start(0)
    for action in own_loop("run", Parts(), 6)[0]:
        assert action == policy.act(ours.observation) + 1
        ours.step(action - 1)


def test_an_atari_video_has_every_frame_and_a_timeline_every_kept_policy(cli, pong_run, cartpole_run):
    atari_dqn.evaluate(pong_run, episodes=1, max_episode_steps=10, video="play.webm")
    video = cv2.VideoCapture("play.webm")
    assert (round(video.get(cv2.CAP_PROP_FPS)), sum(1 for _ in iter(video.grab, False))) == (60, 40)
    assert "\nstep 100: sticky actions" in cli("timeline", pong_run, "--video", "learning.gif")[1]
    assert Image.open("learning.gif").width == 2 * 244
    assert (
        "\n50: sticky actions"
        in cli(
            "timeline",
            pong_run,
            shutil.copy(pong_run / "policies/50.keras", "."),
            "--env=pong",
            "--video=two.mp4",
            "--video-seconds=1",
        )[1]
    )
    shutil.rmtree(shutil.copytree(cartpole_run, Path("none")) / "policies")
    assert "--keep-every" in cli("timeline", "none", "--video", "learning.gif")[2]


@pytest.mark.parametrize("name, codec", [("play.mp4", "h264"), ("play.webm", "vp8")])
def test_a_video_has_the_games_sound_in_step_with_its_pictures(name, codec):
    env = Environment(plain(env="pong"), None, rendering=True)
    env.start(0)
    Video(name).write((shot for _ in range(60) if env.step(0) for shot in env.game.shots()), 60)
    with av.open(name) as file:
        assert file.streams.video[0].codec_context.name == codec
        wave = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert len(wave) / 48_000 == pytest.approx(4, abs=0.06) and np.abs(wave).max() > 0.05
    unseen = Environment(plain(env="pong"), None)
    assert unseen.restore(env.save())  # sound changes nothing in the game


def test_a_model_from_elsewhere_may_take_its_frames_first():
    layers = [keras.layers.Permute((2, 3, 1)), keras.layers.Conv2D(2, 8, 8), keras.layers.Flatten()]
    model = keras.Sequential([keras.Input((4, 84, 84)), *layers, keras.layers.Dense(4)])
    model.save("theirs.keras")
    frames = np.random.default_rng(0).integers(256, size=(1, 84, 84, 4))
    ours = atari_dqn.load_agent("theirs.keras", env="breakout").q_values(frames)
    np.testing.assert_allclose(ours, model(frames.transpose(0, 3, 1, 2)), rtol=1e-4)
