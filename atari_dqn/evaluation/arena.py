"""Plays whole episodes with a fixed policy, apart from training and its random streams."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.atari import AtariGame
from atari_dqn.envs.game import Feedback
from atari_dqn.envs.player import EnvFactory, Player
from atari_dqn.evaluation.scores import Evaluation, Protocol
from atari_dqn.seeds import Purpose, Stream, episode_seed, generator

# Q-values differ in their last bits with the batch size, enough to flip a tie, so there is only one.
BATCH = 10

Act = Callable[[np.ndarray], np.ndarray]


def episode_seeds(seed: int, purpose: Purpose, count: int) -> list[int]:
    return [episode_seed(seed, purpose, episode) for episode in range(count)]


class Turn(NamedTuple):
    """One step of one episode. The player already shows what came of it."""

    player: Player
    observation: np.ndarray
    action: np.ndarray
    feedback: Feedback

    @property
    def last(self) -> bool:
        return self.feedback.terminated or self.feedback.truncated


class _Episode:
    def __init__(self, player: Player, seed: int) -> None:
        player.start(seed)
        self.player = player
        self._rng = generator(seed, Stream.EVALUATION_ACTIONS)
        self._must_serve = True

    def take(self, action: np.ndarray, epsilon: float) -> Turn:
        game, observation = self.player.game, self.player.observation
        if self._rng.random() < epsilon:
            action = game.spaces.random_action(self._rng)
        if self._must_serve and game.serve_action is not None:
            # Otherwise a policy that never fires would wait out the whole cap in Breakout.
            action = np.asarray(game.serve_action)
        feedback = self.player.step(action)
        self._must_serve = feedback.life_lost
        return Turn(self.player, observation, action, feedback)


class Arena:
    def __init__(
        self, settings: EnvSettings, factory: EnvFactory | None = None, rendering: bool = False
    ) -> None:
        self.settings = settings
        self._new_player = lambda: Player(settings, factory, rendering)
        self._players = [self._new_player()]
        self.game = self._players[0].game

    def turns(self, act: Act, seeds: Sequence[int], epsilon: float, at_once: int = BATCH) -> Iterator[Turn]:
        """Every step of one episode per seed. An episode goes the same way however many play at once."""
        while len(self._players) < min(at_once, len(seeds)):
            self._players.append(self._new_player())
        waiting = iter(seeds)
        playing = [_Episode(*pair) for pair in zip(self._players[:at_once], waiting, strict=False)]
        batch = np.zeros((BATCH, *self.game.spaces.observation_shape), self.game.spaces.observation_dtype)
        while playing:
            batch[: len(playing)] = [episode.player.observation for episode in playing]
            for episode, action in list(zip(playing, act(batch), strict=False)):
                turn = episode.take(action, epsilon)
                yield turn
                if turn.last:
                    playing.remove(episode)
                    if (seed := next(waiting, None)) is not None:
                        playing.append(_Episode(episode.player, seed))

    def score(self, turns: Iterator[Turn], seeds: Sequence[int], epsilon: float) -> Evaluation:
        """The result of the episodes that end among `turns`, in the order of their seeds."""
        atari = isinstance(self.game, AtariGame)
        ended, games = {}, set()
        for turn in turns:
            if turn.last:
                player = turn.player
                ended[player.seed] = (player.score, len(player.actions), turn.feedback.truncated)
                # Frame counters in RAM make every start look new, so on Atari the play itself is compared.
                play = zlib.crc32(np.array(player.actions, int).tobytes()) if atari else player.digest
                games.add((player.score, play))
        rows: list[Any] = [ended[seed] for seed in seeds if seed in ended]
        scores, lengths, capped = ([row[column] for row in rows] for column in range(3))
        settings, cap = self.settings, self._players[0].max_steps
        extras = (settings.sticky, settings.noops, self.game.serve_action is not None) if atari else ()
        return Evaluation(settings.env, scores, lengths, capped, len(games), Protocol(epsilon, cap, *extras))

    def evaluate(self, act: Act, seeds: Sequence[int], epsilon: float) -> Evaluation:
        return self.score(self.turns(act, seeds, epsilon), seeds, epsilon)

    def close(self) -> None:
        for player in self._players:
            player.game.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
