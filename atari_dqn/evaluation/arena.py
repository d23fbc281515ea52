"""Plays whole episodes with a fixed policy, apart from training and its random streams."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.environment import EnvFactory
from atari_dqn.envs.processes.spreading import affordable, spare_workers, spreads
from atari_dqn.envs.processes.worker import Worker
from atari_dqn.envs.stacks import Stacks
from atari_dqn.envs.trial import is_reproducible
from atari_dqn.evaluation.episodes import EpisodeGroup, EpisodeStep, Outcome, ScoredEpisode
from atari_dqn.evaluation.scores import Evaluation, Protocol
from atari_dqn.plumbing.machine import usable_cores
from atari_dqn.plumbing.terminal import StatusLine
from atari_dqn.seeds import Purpose, episode_seed
from atari_dqn.spaces import BATCH

SHORT_CAP = 1_000  # steps: such episodes end before a worker has started

ATARI_RULES = {field.name for field in fields(Protocol)} - {"epsilon", "max_episode_steps", "auto_serve"}

Act = Callable[[np.ndarray], np.ndarray]
"""From the observations of the episodes under way to their actions, as `Policy.play`."""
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
        self._spreads = spreads(settings, factory) and self._cap > SHORT_CAP

    @property
    def has_spare_core(self) -> bool:
        """Whether it can play beside training."""
        return self._spreads and spare_workers() > 0

    def evaluate(
        self, act: Act, seeds: Sequence[int], epsilon: float, watch: Watch | None = None, aside: bool = False
    ) -> Evaluation:
        """One episode per seed, on the idle cores. `aside` plays none in this process, which is training."""
        episodes = min(BATCH, len(seeds))
        count = min(spare_workers(), episodes) if aside else affordable(min(usable_cores(), episodes) - 1)
        count *= self._spreads
        while len(self._workers) < count:
            self._workers.append(Worker(partial(EpisodeGroup, self.settings, None)))
        advance = partial(self._advance, self._workers[:count], not (aside and count), epsilon)
        waiting, stacks = iter(seeds), Stacks(self.game.spaces, episodes)
        starts = dict(zip(range(BATCH), waiting, strict=False))
        actions: dict[int, np.ndarray] = {}
        outcomes: list[Outcome] = []
        played = 0
        while starts or actions:
            if watch:
                watch(len(outcomes), played)
            results, played = advance(starts, actions), played + len(actions)
            ended = {row: results.pop(row) for row in sorted(results) if isinstance(results[row], Outcome)}
            outcomes += ended.values()
            stacks.push(np.array([results.get(row, stacks.blank) for row in range(episodes)]))
            for row in starts:
                stacks.set(row, [results[row]])
            starts = dict(zip(ended, waiting, strict=False))
            alive = sorted(results)
            actions = dict(zip(alive, act(stacks.observations(alive)), strict=True)) if alive else {}
        return self.score(outcomes, seeds, epsilon)

    def _advance(
        self, workers: list[Worker], here: bool, epsilon: float, *orders: dict[int, Any]
    ) -> dict[int, Any]:
        def share(process: int) -> list[Any]:
            mine = range(process, BATCH, len(workers) + here)
            return [*({row: by_row[row] for row in mine if row in by_row} for by_row in orders), epsilon]

        for process, worker in enumerate(workers):
            worker.ask("advance", *share(process))
        results = self._local.advance(*share(len(workers))) if here else {}
        for worker in workers:
            results |= worker.answer()
        return results

    def steps(
        self, act: Act, seeds: Sequence[int], epsilon: float, at_once: int = 1
    ) -> Iterator[EpisodeStep]:
        """Every step of one episode per seed, played in this process so that it can be looked at."""
        waiting = iter(seeds)
        playing = [
            ScoredEpisode(self._local.env(row), seed)
            for row, seed in zip(range(at_once), waiting, strict=False)
        ]
        while playing:
            batch = np.array([episode.env.observation for episode in playing])
            for episode, action in list(zip(playing, act(batch), strict=True)):
                step = episode.take(action, epsilon)
                yield step
                if step.last:
                    playing.remove(episode)
                    if (seed := next(waiting, None)) is not None:
                        playing.append(ScoredEpisode(episode.env, seed))

    def score(self, outcomes: Iterable[Outcome], seeds: Sequence[int], epsilon: float) -> Evaluation:
        """Lists the episodes in the order of their seeds."""
        by_seed = {outcome.seed: outcome for outcome in outcomes}
        _, scores, lengths, capped, plays, sums, cuts = map(
            list, zip(*(by_seed[seed] for seed in seeds), strict=True)
        )
        settings, distinct = self.settings, len(set(zip(scores, plays, strict=True)))
        protocol = replace(self.protocol(epsilon), cut_short=any(cuts))
        return Evaluation(
            settings.game, scores, lengths, capped, distinct, protocol, sums if sums != scores else None
        )

    def protocol(self, epsilon: float) -> Protocol:
        atari = self.settings.model_dump(include=ATARI_RULES) if self.game.atari else {}
        return Protocol(epsilon, self._cap, auto_serve=self.game.serve_action is not None, **atari)

    def is_reproducible(self) -> bool:
        return is_reproducible(self._local.env(0), self.settings)

    def close(self) -> None:
        self._local.close()
        for worker in self._workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
