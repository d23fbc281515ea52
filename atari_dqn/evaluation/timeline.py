"""The `timeline` job: a run's kept policies, or several agents, play the same episode side by side."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from atari_dqn.envs.game import Shot
from atari_dqn.evaluation.episodes import EpisodeStep
from atari_dqn.evaluation.evaluate import requested_episodes
from atari_dqn.evaluation.film import Film
from atari_dqn.evaluation.saved import SavedPolicy
from atari_dqn.evaluation.video import Video
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.opencv import cv2
from atari_dqn.runs.folder import PolicyFolder
from atari_dqn.runs.status import run_info

MOST_POLICIES, COLUMNS = 8, 4
WIDTH, CAPTION = 240, 24  # pixels
LETTERS = 22  # of a name that fit beside the score


def timeline(
    paths: str | Path | Sequence[str | Path],
    video: str | Path,
    *,
    video_seconds: float | None = None,
    seed: int = 0,
    epsilon: float | None = None,
    env: str | None = None,
) -> Film:
    """Films several policies side by side or, given one run, the policies that it has kept."""
    paths = [paths] if isinstance(paths, str | Path) else paths
    film = Video(video, video_seconds)
    if not 0 < len(paths) <= MOST_POLICIES:
        raise InputError(f"A timeline shows one run, or at most {MOST_POLICIES} policies, not {len(paths)}.")
    if len(paths) > 1:
        found = [SavedPolicy.find(path, env=env) for path in paths]
        shown = [(saved.short_name, saved) for saved in found]
    else:
        files = _evenly_spaced(PolicyFolder(paths[0]))
        shown = [(f"step {step:,}", SavedPolicy.find(file)) for step, file in files.items()]
    with ExitStack() as stack:
        panels, captions = [], []
        for caption, saved in shown:
            arena = stack.enter_context(saved.arena(env, None, rendering=True))
            seeds, chance = requested_episodes(1, seed, saved.epsilon if epsilon is None else epsilon)
            panels.append(_panels(arena.steps(saved.load(frozen=True).play, seeds, chance), caption))
            captions.append(f"{caption}: {arena.protocol(chance)}")
        written = film.write(map(Shot, _side_by_side(panels)), arena.game.pictures_per_second)
    return replace(written, captions=tuple(captions))


def _evenly_spaced(folder: PolicyFolder) -> dict[int, Path]:
    folder.require_whole()
    if not (files := folder.kept_policies()):
        raise InputError(f"{folder.path} has no kept policies. Train with --keep-every, such as 50k.")
    facts = run_info(folder.path)
    if facts["status"] != "running" and (facts["step"] or 0) > max(files):
        files[facts["step"]] = folder.model_file
    chosen = np.linspace(0, len(files) - 1, min(len(files), MOST_POLICIES)).round()
    return {step: file for number, (step, file) in enumerate(files.items()) if number in chosen}


def _panels(steps: Iterator[EpisodeStep], name: str) -> Iterator[np.ndarray]:
    for step in steps:
        for picture, _ in step.env.game.shots():
            size = WIDTH, 2 * round(len(picture) * WIDTH / picture.shape[1] / 2)
            panel = np.pad(
                cv2.resize(picture, size, interpolation=cv2.INTER_AREA), ((CAPTION, 2), (2, 2), (0, 0))
            )
            caption = f"{name[-LETTERS:]}:  {step.env.score:.6g}"
            cv2.putText(
                panel, caption, (6, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA
            )
            yield panel


def _side_by_side(panels: list[Iterator[np.ndarray]]) -> Iterator[np.ndarray]:
    """An episode that has ended keeps its last picture until all have."""
    rows = -(-len(panels) // COLUMNS)
    columns = -(-len(panels) // rows)
    shown: dict[int, np.ndarray] = {}
    for pictures in zip_longest(*panels):
        shown |= {place: picture for place, picture in enumerate(pictures) if picture is not None}
        height = max(map(len, shown.values()))  # games differ in it
        shown = {
            place: np.pad(each, ((0, height - len(each)), (0, 0), (0, 0))) for place, each in shown.items()
        }
        blank = np.zeros_like(shown[0])
        yield np.vstack(
            [
                np.hstack([shown.get(row * columns + column, blank) for column in range(columns)])
                for row in range(rows)
            ]
        )
