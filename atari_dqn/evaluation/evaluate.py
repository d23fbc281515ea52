"""The `evaluate` job."""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.envs.atari.wrapped import own_env
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.trial import IRREPRODUCIBLE
from atari_dqn.evaluation.arena import Arena, episode_seeds, show_progress
from atari_dqn.evaluation.episodes import EpisodeStep
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.evaluation.scores import Evaluation
from atari_dqn.evaluation.screens import Window, enlarge, require_display
from atari_dqn.evaluation.video import Video
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.terminal import StatusLine, say
from atari_dqn.seeds import Purpose

if TYPE_CHECKING:
    from atari_dqn.agents.networks import NetworkFactory
    from atari_dqn.agents.policy import Policy

log = logging.getLogger("atari_dqn")


def requested_episodes(episodes: int | str, seed: int | str, epsilon: float | str) -> tuple[list[int], float]:
    """Checks these arguments as the settings of the same meaning. Returns the seeds and epsilon."""
    try:
        checked = Config(eval_episodes=episodes, seed=seed, eval_epsilon=epsilon)
    except InputError as error:
        raise InputError(error.args[0].replace("--eval-", "--")) from None
    return episode_seeds(checked.seed, Purpose.ON_REQUEST, checked.eval_episodes), checked.eval_epsilon


def evaluate(
    path: str | Path,
    *,
    which: str | int | None = None,
    episodes: int = 10,
    seed: int = 0,
    epsilon: float | None = None,
    sticky: float | None = None,
    max_episode_steps: int | None = None,
    video: str | Path | None = None,
    video_seconds: float | None = None,
    window: bool = False,
    env: str | None = None,
    env_factory: EnvFactory | None = None,
    network: NetworkFactory | None = None,
    env_args: dict[str, Any] | str | None = None,
    mode: int | None = None,
    difficulty: int | None = None,
    auto_serve: bool | None = None,
    quiet: bool = False,
    wrapper: Callable[..., Any] | None = None,
    rom: str | Path | None = None,
    frame_skip: int | None = None,
    frame_pool: int | None = None,
    follow: bool = False,
) -> Evaluation:
    """Plays the greedy policy of a run folder (its best, or else its latest) or of a .keras file.

    It plays under the protocol that was saved with it, unless an argument changes that. `video` records the
    best episode. `epsilon=1` gives the random baseline under the same protocol.
    """
    if follow and (not window or video or which is not None):
        raise InputError(
            "--follow shows the newest policy live. Give it --window, and no --video or --which."
        )
    saved = SavedPolicy.find(path, "latest" if follow and not Path(path).is_file() else which, env)
    seeds, epsilon = requested_episodes(episodes, seed, saved.epsilon if epsilon is None else epsilon)
    film = Video(video, video_seconds) if video else None
    if window:
        require_display()
    rendering = window or film is not None
    changes: dict[str, Any] = {"sticky": sticky, "max_episode_steps": max_episode_steps, "env_args": env_args}
    changes |= {"mode": mode, "difficulty": difficulty, "auto_serve": auto_serve}
    changes |= {"rom": rom and str(rom), "frame_skip": frame_skip, "frame_pool": frame_pool}
    with saved.arena(env, own_env(env_factory, wrapper), rendering, **changes) as arena:
        if follow:
            return _followed(saved, network, arena, seeds[0], epsilon)
        act = saved.load(network, frozen=True).play
        if window:
            with closing(Window()) as screen:
                shown = _shown(arena.steps(act, seeds, epsilon), screen)
                result = arena.score((step.outcome() for step in shown if step.last), seeds, epsilon)
        else:
            with StatusLine(quiet, sys.stderr) as status:
                result = arena.evaluate(act, seeds, epsilon, partial(show_progress, status, len(seeds)))
        if film:
            if not arena.is_reproducible():
                log.warning("The video shows a new episode, and not the best one: %s.", IRREPRODUCIBLE)
            best = arena.steps(act, [seeds[int(np.argmax(result.scores))]], epsilon)
            shots = (shot for step in best for shot in step.env.game.shots())
            written = film.write(
                (shot._replace(picture=enlarge(shot.picture)) for shot in shots),
                arena.game.pictures_per_second,
            )
            result = replace(result, video=written)
    return result


def _followed(
    saved: SavedPolicy, network: NetworkFactory | None, arena: Arena, seed: int, epsilon: float
) -> Evaluation:
    """Plays until the window is closed, and takes up each save at once. Gives the last episode's score."""

    @lru_cache(1)
    def policy_of(saved_at: int) -> Policy:
        latest = replace(saved)  # all of it is read again, since its network may have grown
        policy, step = latest.load(network, frozen=True), latest.origin.step
        say("Playing the policy", f"of step {step:,}." if step is not None else "that was saved last.")
        return policy

    def newest(observations: np.ndarray) -> np.ndarray:
        return policy_of(saved.file.stat().st_mtime_ns).play(observations)

    policy_of(saved.file.stat().st_mtime_ns)  # a bad file is refused before a window opens
    with closing(Window()) as window:
        for each in count(seed):
            (last,) = deque(_shown(arena.steps(newest, [each], epsilon), window), maxlen=1)
            if not window.open:
                break
            say(f"An episode has ended with {last.env.score:g}.")
    return arena.score([last.outcome()], [each], epsilon)


def _shown(steps: Iterator[EpisodeStep], window: Window) -> Iterator[EpisodeStep]:
    """Once the window is closed, the rest is played unseen, at full speed."""
    for step in steps:
        for picture, _ in step.env.game.shots() if window.open else ():
            if window.open:
                window.show(picture, step.env.game.pictures_per_second)
        yield step
