"""Plays whole episodes with a fixed policy, apart from training and its random streams."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.atari import AtariGame
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.trial import is_reproducible
from atari_dqn.envs.worker import Worker
from atari_dqn.evaluation.episodes import EpisodeGroup, EpisodeStep, Outcome, ScoredEpisode
from atari_dqn.evaluation.scores import Evaluation, Protocol
from atari_dqn.machine import usable_cores
from atari_dqn.seeds import Purpose, episode_seed
from atari_dqn.terminal import StatusLine

# Q-values differ in their last bits with the batch size, enough to flip a tie, so there is only one.
BATCH = 10
MOST_PROCESSES = 5
SHORT_CAP = 1_000  # steps: such episodes end before a worker has started

Act = Callable[[np.ndarray], np.ndarray]
Watch = Callable[[int, int], None]
"""Told the episodes ended and the steps played so far. It may raise to abandon the evaluation."""


def episode_seeds(seed: int, purpose: Purpose, count: int) -> list[int]:
    return [episode_seed(seed, purpose, episode) for episode in range(count)]


def show_progress(status: StatusLine, episodes: int, ended: int, played: int) -> None:
    if status.due:
        status.show(
            ended / episodes, f"evaluating: {ended} of {episodes} episodes ended, {played:,} steps played"
        )


class Arena:
    """An episode goes the same way however many are played at once, and in whichever process."""

    def __init__(
        self, settings: EnvSettings, factory: EnvFactory | None = None, rendering: bool = False
    ) -> None:
        self.settings = settings
        self._local = EpisodeGroup(settings, factory, rendering)
        self._workers: list[Worker] = []
        self.game, self._cap = self._local.env(0).game, self._local.env(0).max_steps
        self._atari = isinstance(self.game, AtariGame)

    def _empty_batch(self) -> np.ndarray:
        return np.zeros((BATCH, *self.game.spaces.observation_shape), self.game.spaces.observation_dtype)

    def evaluate(
        self, act: Act, seeds: Sequence[int], epsilon: float, watch: Watch | None = None
    ) -> Evaluation:
        """One episode per seed. On Atari, where emulating takes most of the time, it uses idle cores."""
        processes = (
            min(usable_cores(), MOST_PROCESSES, len(seeds)) if self._atari and self._cap > SHORT_CAP else 1
        )
        while len(self._workers) < processes - 1:
            self._workers.append(Worker(partial(EpisodeGroup, self.settings, None)))
        waiting, batch = iter(seeds), self._empty_batch()
        starts = dict(zip(range(BATCH), waiting, strict=False))
        actions: dict[int, np.ndarray] = {}
        outcomes: list[Outcome] = []
        played = 0
        while starts or actions:
            if watch:
                watch(len(outcomes), played)
            results, played = self._advance(starts, actions, epsilon), played + len(actions)
            ended = {row: result for row, result in results.items() if isinstance(result, Outcome)}
            outcomes += ended.values()
            starts = dict(zip(sorted(ended), waiting, strict=False))
            for row in results.keys() - ended.keys():
                batch[row] = results[row]
            actions = {
                row: action for row, action in enumerate(act(batch)) if row in results and row not in ended
            }
        return self.score(outcomes, seeds, epsilon)

    def _advance(self, starts: dict[int, int], actions: dict[int, Any], epsilon: float) -> dict[int, Any]:
        def share(by_row: dict[int, Any], process: int) -> dict[int, Any]:
            return {row: each for row, each in by_row.items() if row % (1 + len(self._workers)) == process}

        for process, worker in enumerate(self._workers, 1):
            worker.ask("advance", share(starts, process), share(actions, process), epsilon)
        results = self._local.advance(share(starts, 0), share(actions, 0), epsilon)
        for worker in self._workers:
            results |= worker.answer()
        return results

    def steps(
        self, act: Act, seeds: Sequence[int], epsilon: float, at_once: int = 1
    ) -> Iterator[EpisodeStep]:
        """Every step of one episode per seed, played in this process so that it can be looked at."""
        waiting, batch = iter(seeds), self._empty_batch()
        playing = [
            ScoredEpisode(self._local.env(row), seed)
            for row, seed in zip(range(at_once), waiting, strict=False)
        ]
        while playing:
            batch[: len(playing)] = [episode.env.observation for episode in playing]
            for episode, action in list(zip(playing, act(batch), strict=False)):
                step = episode.take(action, epsilon)
                yield step
                if step.last:
                    playing.remove(episode)
                    if (seed := next(waiting, None)) is not None:
                        playing.append(ScoredEpisode(episode.env, seed))

    def score(self, outcomes: Iterable[Outcome], seeds: Sequence[int], epsilon: float) -> Evaluation:
        """Lists the episodes in the order of their seeds."""
        by_seed = {outcome.seed: outcome for outcome in outcomes}
        _, scores, lengths, capped, plays = map(list, zip(*(by_seed[seed] for seed in seeds), strict=True))
        settings, distinct = self.settings, len(set(zip(scores, plays, strict=True)))
        protocol = Protocol(epsilon, self._cap)
        if self._atari:
            atari = settings.model_dump(
                include={"sticky", "noops", "full_action_space", "mode", "difficulty", "observe"}
            )
            protocol = replace(protocol, auto_serve=self.game.serve_action is not None, **atari)
        return Evaluation(settings.env, scores, lengths, capped, distinct, protocol)

    def is_reproducible(self) -> bool:
        return is_reproducible(self._local.env(0))

    def close(self) -> None:
        self._local.close()
        for worker in self._workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
