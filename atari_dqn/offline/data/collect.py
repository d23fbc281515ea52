"""The `offline collect` job."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from atari_dqn.envs.environment import EnvFactory
from atari_dqn.evaluation.episodes import EpisodeStep
from atari_dqn.evaluation.evaluate import requested_episodes
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.offline.data import minari_format
from atari_dqn.offline.data.dataset import ENV_SETTINGS
from atari_dqn.offline.data.trajectories import Trajectory
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.output import make_folder
from atari_dqn.seeds import SEEDS_PER_PURPOSE
from atari_dqn.spaces import BATCH


def collect(
    path: str | Path,
    out: str | Path,
    *,
    which: str | int | None = None,
    episodes: int = 100,
    epsilon: float = 0.1,
    seed: int = 0,
    env: str | None = None,
    env_factory: EnvFactory | None = None,
) -> Path:
    """Logs episodes of a saved policy as a Minari data set in the new folder `out`."""
    seeds, epsilon = requested_episodes(episodes, seed, epsilon)
    seeds = [seed ^ SEEDS_PER_PURPOSE // 2 for seed in seeds]  # not the episodes that `evaluate` scores
    saved, out = SavedPolicy.find(path, which, env), Path(out).expanduser()
    spaces = saved.identity.spaces
    if not spaces.discrete:
        raise InputError(f"{path} has continuous actions. Offline learning needs discrete ones.")
    require_new_folder(out)
    with saved.arena(env, env_factory) as arena:
        # An episode is held unpacked until it ends, so frames are played one episode at a time.
        steps = arena.steps(
            saved.load(frozen=True).play, seeds, epsilon, at_once=1 if spaces.frames else BATCH
        )
        settings = {} if env_factory else arena.settings.model_dump(mode="json", include=ENV_SETTINGS)
        settings |= {"action_masks": spaces.masked}
        minari_format.write(out, _trajectories(steps), spaces, settings)
    return out


def require_new_folder(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir()) or out.samefile(".")):
        raise InputError(f"{out} exists already. Choose another folder.")
    minari_format.require_minari()
    make_folder(out.parent)


def _trajectories(steps: Iterator[EpisodeStep]) -> Iterator[Trajectory]:
    playing: dict[int, list[EpisodeStep]] = {}
    for step in steps:
        playing.setdefault(step.env.seed, []).append(step)
        if step.last:
            episode = playing.pop(step.env.seed)
            yield Trajectory(
                np.stack([*(each.observation for each in episode), step.env.observation]),
                np.array([each.action for each in episode]),
                np.array([each.feedback.reward for each in episode]),
                step.feedback.terminated,
            )
