"""Episodes that are played for a score. The policy is elsewhere, so a worker process can play them too."""

import zlib
from typing import NamedTuple

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.atari.wrapped import WrappedGame
from atari_dqn.envs.environment import EnvFactory, Environment
from atari_dqn.envs.game import Feedback
from atari_dqn.seeds import Stream, generator


class Outcome(NamedTuple):
    seed: int
    score: float
    length: int
    capped: bool
    play: int  # a hash that is the same for repeats of one game
    reward_sum: float
    cut_short: bool  # by wrappers


class EpisodeStep(NamedTuple):
    """One step of one episode. The environment already shows what came of it."""

    env: Environment
    observation: np.ndarray
    action: np.ndarray
    feedback: Feedback

    @property
    def last(self) -> bool:
        return self.feedback.terminated or self.feedback.truncated

    def outcome(self) -> Outcome:
        env = self.env
        # Frame counters in RAM make every start look new, so on Atari the actions are compared.
        play = zlib.crc32(np.array(env.actions, int).tobytes()) if env.game.atari else env.digest
        capped, cut_short = self.feedback.truncated, isinstance(env.game, WrappedGame) and env.game.cut_short
        return Outcome(env.seed, env.score, len(env.actions), capped, play, env.reward_sum, cut_short)


class ScoredEpisode:
    def __init__(self, env: Environment, seed: int) -> None:
        env.start(seed)
        self.env = env
        self._rng = generator(seed, Stream.EVALUATION_ACTIONS)
        self._must_serve = True

    def take(self, action: np.ndarray, epsilon: float) -> EpisodeStep:
        game, observation = self.env.game, self.env.observation
        if self._rng.random() < epsilon:
            action = game.spaces.random_action(self._rng, observation)
        if self._must_serve and game.serve_action is not None:
            # Otherwise a policy that never fires would wait out the whole cap in Breakout.
            action = np.asarray(game.serve_action)
        feedback = self.env.step(action)
        self._must_serve = feedback.life_lost
        return EpisodeStep(self.env, observation, action, feedback)


class EpisodeGroup:
    """The episodes of one process, by their row in the policy's batch."""

    def __init__(self, settings: EnvSettings, factory: EnvFactory | None, rendering: bool = False) -> None:
        self._arguments = settings, factory, rendering
        self._envs: dict[int, Environment] = {}
        self._episodes: dict[int, ScoredEpisode] = {}

    def env(self, row: int) -> Environment:
        if row not in self._envs:
            self._envs[row] = Environment(*self._arguments)
        return self._envs[row]

    def advance(
        self, seeds: dict[int, int], actions: dict[int, np.ndarray], epsilon: float
    ) -> dict[int, np.ndarray | Outcome]:
        """Starts some episodes and steps others. Returns each one's newest frame, or how it ended."""
        results: dict[int, np.ndarray | Outcome] = {}
        for row, seed in seeds.items():
            self._episodes[row] = ScoredEpisode(self.env(row), seed)
            results[row] = self.env(row).recent[-1]
        for row, action in actions.items():
            step = self._episodes[row].take(action, epsilon)
            results[row] = step.outcome() if step.last else step.env.recent[-1]
        return results

    def close(self) -> None:
        for env in self._envs.values():
            env.close()
