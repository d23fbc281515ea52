"""Plays whole episodes with a fixed policy, apart from training and its random streams."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.atari import AtariGame
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.game import Feedback
from atari_dqn.evaluation.scores import Evaluation, Protocol
from atari_dqn.seeds import Purpose, Stream, episode_seed, generator

# Q-values differ in their last bits with the batch size, enough to flip a tie, so there is only one.
BATCH = 10

Act = Callable[[np.ndarray], np.ndarray]


def episode_seeds(seed: int, purpose: Purpose, count: int) -> list[int]:
    return [episode_seed(seed, purpose, episode) for episode in range(count)]


class EpisodeStep(NamedTuple):
    """One step of one episode. The env already shows what came of it."""

    env: Environment
    observation: np.ndarray
    action: np.ndarray
    feedback: Feedback

    @property
    def last(self) -> bool:
        return self.feedback.terminated or self.feedback.truncated


class _Episode:
    def __init__(self, env: Environment, seed: int) -> None:
        env.start(seed)
        self.env = env
        self._rng = generator(seed, Stream.EVALUATION_ACTIONS)
        self._must_serve = True

    def take(self, action: np.ndarray, epsilon: float) -> EpisodeStep:
        game, observation = self.env.game, self.env.observation
        if self._rng.random() < epsilon:
            action = game.spaces.random_action(self._rng)
        if self._must_serve and game.serve_action is not None:
            # Otherwise a policy that never fires would wait out the whole cap in Breakout.
            action = np.asarray(game.serve_action)
        feedback = self.env.step(action)
        self._must_serve = feedback.life_lost
        return EpisodeStep(self.env, observation, action, feedback)


class Arena:
    def __init__(
        self, settings: EnvSettings, factory: EnvFactory | None = None, rendering: bool = False
    ) -> None:
        self.settings = settings
        self._new_env = lambda: Environment(settings, factory, rendering)
        self._envs = [self._new_env()]
        self.game = self._envs[0].game

    def steps(
        self, act: Act, seeds: Sequence[int], epsilon: float, at_once: int = BATCH
    ) -> Iterator[EpisodeStep]:
        """Every step of one episode per seed. An episode goes the same way however many play at once."""
        while len(self._envs) < min(at_once, len(seeds)):
            self._envs.append(self._new_env())
        waiting = iter(seeds)
        playing = [_Episode(*pair) for pair in zip(self._envs[:at_once], waiting, strict=False)]
        batch = np.zeros((BATCH, *self.game.spaces.observation_shape), self.game.spaces.observation_dtype)
        while playing:
            batch[: len(playing)] = [episode.env.observation for episode in playing]
            for episode, action in list(zip(playing, act(batch), strict=False)):
                step = episode.take(action, epsilon)
                yield step
                if step.last:
                    playing.remove(episode)
                    if (seed := next(waiting, None)) is not None:
                        playing.append(_Episode(episode.env, seed))

    def score(self, steps: Iterator[EpisodeStep], seeds: Sequence[int], epsilon: float) -> Evaluation:
        """The result of the episodes that end among `steps`, in the order of their seeds."""
        atari = isinstance(self.game, AtariGame)
        ended, games = {}, set()
        for step in steps:
            if step.last:
                env = step.env
                ended[env.seed] = (env.score, len(env.actions), step.feedback.truncated)
                # Frame counters in RAM make every start look new, so on Atari the play itself is compared.
                play = zlib.crc32(np.array(env.actions, int).tobytes()) if atari else env.digest
                games.add((env.score, play))
        rows: list[Any] = [ended[seed] for seed in seeds if seed in ended]
        scores, lengths, capped = ([row[column] for row in rows] for column in range(3))
        settings, cap = self.settings, self._envs[0].max_steps
        extras = (settings.sticky, settings.noops, self.game.serve_action is not None) if atari else ()
        return Evaluation(settings.env, scores, lengths, capped, len(games), Protocol(epsilon, cap, *extras))

    def evaluate(self, act: Act, seeds: Sequence[int], epsilon: float) -> Evaluation:
        return self.score(self.steps(act, seeds, epsilon), seeds, epsilon)

    def close(self) -> None:
        for env in self._envs:
            env.game.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
