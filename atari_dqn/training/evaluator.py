"""A run's periodic evaluations, the contest for its best policy, and its final score."""

import time
from collections.abc import Callable
from functools import partial

from atari_dqn.agents.files import with_weights_of
from atari_dqn.agents.policy import Policy
from atari_dqn.config.config import Config
from atari_dqn.config.values import crossings
from atari_dqn.errors import InputError
from atari_dqn.evaluation.arena import Arena, episode_seeds
from atari_dqn.evaluation.scores import Evaluation
from atari_dqn.runs.folder import RunFolder
from atari_dqn.seeds import Purpose
from atari_dqn.state import State, write_json
from atari_dqn.training.budget import Cost
from atari_dqn.training.loop import Loop


class Evaluator:
    """`heartbeat` is an arena's `Watch` that is first told the number of episodes."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        loop: Loop,
        arena: Callable[[], Arena],
        heartbeat: Callable[[int, int, int], None],
    ) -> None:
        self._config, self._folder, self._loop = config, folder, loop
        self._arena, self._heartbeat = arena, heartbeat
        self._protocol = self._best_protocol = [config.eval_epsilon, config.eval_episodes]
        self._last_step = 0
        self.last_score: float | None = None
        self.best_score: float | None = None
        self.competed: int | None = None  # the last step whose policy was compared with the best
        self.last_cost: Cost | None = None  # in this launch

    @property
    def due(self) -> bool:
        """Stays true until one is completed, so an abandoned evaluation is done again after a resume."""
        return crossings(self._last_step, self._loop.step, self._config.eval_every) > 0

    def periodic(self) -> tuple[Evaluation, bool]:
        """The result, and whether it is the best so far."""
        result, is_best = self._challenge()
        self._last_step, self.last_score = self._loop.step, result.mean
        return result, is_best

    def compete(self) -> bool:
        """Out of turn and off the record, so that an extended run has the logs of a straight one."""
        return self.competed != self._loop.step and self._challenge()[1]

    def _challenge(self) -> tuple[Evaluation, bool]:
        """Among equals, the later policy wins."""
        if self.best_score is not None and self._best_protocol != self._protocol:
            self.best_score = self._score_best_again()  # scores under two protocols cannot be compared
        self._best_protocol = self._protocol
        result = self._play(self._loop.agent.published)
        is_best = self.best_score is None or result.mean >= self.best_score
        self.best_score, self.competed = result.mean if is_best else self.best_score, self._loop.step
        return result, is_best

    def _score_best_again(self) -> float | None:
        learning = self._loop.agent.policy
        try:
            best = with_weights_of(self._folder.best_file, learning.source)
        except InputError:
            return None
        return self._play(Policy(best, self._config.xla, learning.device)).mean

    def final(self) -> Evaluation:
        """On seeds of its own: the episodes that chose the best policy flatter it."""
        agent = self._loop.agent
        result = self._play(agent.published, Purpose.FINAL_SCORE)
        owner = {"step": self._loop.step, "weights_sha256": agent.weights_sha256()}
        write_json(self._folder.final_file, owner | result.to_json())
        return result

    def _play(self, policy: Policy, purpose: Purpose = Purpose.PERIODIC_EVALUATION) -> Evaluation:
        config, arena, started = self._config, self._arena(), time.monotonic()
        episodes = config.final_episodes if purpose is Purpose.FINAL_SCORE else config.eval_episodes
        seeds = episode_seeds(config.seed, purpose, episodes)
        result = arena.evaluate(policy.act, seeds, config.eval_epsilon, partial(self._heartbeat, episodes))
        steps = sum(result.lengths)
        self.last_cost = Cost((time.monotonic() - started) / steps, steps / episodes)
        return result

    def save(self) -> State:
        best = {"score": self.best_score, "protocol": self._best_protocol, "competed": self.competed}
        return {"last_step": self._last_step, "last_score": self.last_score, "best": best}

    def restore(self, state: State) -> None:
        self._last_step, self.last_score, best = state["last_step"], state["last_score"], state["best"]
        self.best_score, self._best_protocol, self.competed = (
            best["score"],
            best["protocol"],
            best["competed"],
        )
