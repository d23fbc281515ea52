"""The `inspect` job."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atari_dqn.envs.game import Shot
from atari_dqn.evaluation import dashboard
from atari_dqn.evaluation.episodes import EpisodeStep
from atari_dqn.evaluation.evaluate import requested_episodes
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.evaluation.video import Video
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.terminal import say

if TYPE_CHECKING:
    from atari_dqn.agents.policy import Policy


def inspect(
    path: str | Path,
    which: str | None,
    seed: int,
    epsilon: float | None,
    env: str | None,
    video: str | Path | None,
    video_seconds: float | None,
) -> list[dict[str, Any]]:
    """Describes each layer and, with `video`, films one episode from the inside."""
    saved = SavedPolicy.find(path, which, env)
    seeds, epsilon = requested_episodes(1, seed, saved.epsilon if epsilon is None else epsilon)
    film = Video(video, video_seconds) if video else None
    if film and not saved.identity.spaces.discrete:
        raise InputError("An actor for continuous actions has no Q-values to show. Use `evaluate --video`.")
    policy = saved.load()
    if film:
        with saved.arena(env, None, rendering=True) as arena:
            film.write(
                _pictures(policy, arena.steps(policy.play, seeds, epsilon)), arena.game.steps_per_second
            )
            say(f"The film's protocol: {arena.protocol(epsilon)}.")
    return [
        {
            "name": layer.name,
            "type": type(layer).__name__,
            "shape": list(layer.output.shape[1:]),
            "parameters": layer.count_params(),
        }
        for layer in policy.network.layers
    ]


def _pictures(policy: Policy, steps: Iterator[EpisodeStep]) -> Iterator[Shot]:
    """Each shows the screen that a step led to, and what the policy makes of it."""
    values: list[float] = []
    for step in steps:
        observation = step.env.observation
        q_values = policy.q_values(observation)
        action = int(q_values.argmax())
        values.append(float(q_values.max()))
        heat = policy.grad_cam(observation, action) if policy.spaces.frames else None
        screen, names = step.env.game.render(), policy.spaces.action_names
        yield Shot(dashboard.draw(screen, heat, names, q_values, action, values))
