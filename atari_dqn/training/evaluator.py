"""A run's periodic evaluations and its final score."""

from collections.abc import Callable
from functools import partial

from atari_dqn.config.groups import EvaluationSettings
from atari_dqn.config.values import crossings
from atari_dqn.evaluation.arena import Arena, episode_seeds
from atari_dqn.evaluation.scores import Evaluation
from atari_dqn.seeds import Purpose
from atari_dqn.state import State
from atari_dqn.training.loop import Loop


class Evaluator:
    """`heartbeat` is an arena's `Watch` that is first told the number of episodes."""

    def __init__(
        self,
        settings: EvaluationSettings,
        loop: Loop,
        arena: Callable[[], Arena],
        heartbeat: Callable[[int, int, int], None],
    ) -> None:
        self._settings, self._loop, self._arena, self._heartbeat = settings, loop, arena, heartbeat
        self._last_step = 0
        self.last_score: float | None = None
        self.best_score: float | None = None

    @property
    def due(self) -> bool:
        """Stays true until one is completed, so an abandoned evaluation is done again after a resume."""
        return crossings(self._last_step, self._loop.step, self._settings.eval_every) > 0

    def periodic(self) -> tuple[Evaluation, bool]:
        """The result, and whether it is the best so far. Among equals, the later policy wins."""
        result = self._play(Purpose.PERIODIC_EVALUATION, self._settings.eval_episodes)
        self._last_step, self.last_score = self._loop.step, result.mean
        is_best = self.best_score is None or result.mean >= self.best_score
        if is_best:
            self.best_score = result.mean
        return result, is_best

    def final(self) -> Evaluation:
        """On seeds of its own: the episodes that chose the best policy flatter it."""
        return self._play(Purpose.FINAL_SCORE, self._settings.final_episodes)

    def _play(self, purpose: Purpose, episodes: int) -> Evaluation:
        arena, epsilon = self._arena(), self._settings.eval_epsilon
        seeds = episode_seeds(self._settings.seed, purpose, episodes)
        return arena.evaluate(self._loop.agent.policy.act, seeds, epsilon, partial(self._heartbeat, episodes))

    def save(self) -> State:
        return {"last_step": self._last_step, "last_score": self.last_score, "best_score": self.best_score}

    def restore(self, state: State) -> None:
        self._last_step = state["last_step"]
        self.last_score, self.best_score = state["last_score"], state["best_score"]
