"""A run's periodic evaluations, the contest for its best policy, and its final score."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from atari_dqn.agents.files import with_weights_of
from atari_dqn.agents.network import Network
from atari_dqn.agents.policy import Policy
from atari_dqn.config.config import Config
from atari_dqn.config.values import crossings
from atari_dqn.evaluation.arena import Arena, Watch, episode_seeds
from atari_dqn.evaluation.scores import Evaluation, reference_scores
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State, write_json
from atari_dqn.runs.folder import RunFolder
from atari_dqn.runs.policy_file import read_description
from atari_dqn.seeds import Purpose
from atari_dqn.training.background import Background
from atari_dqn.training.loop import Loop
from atari_dqn.training.pace import Cost, Pace

RANDOM_EPISODES = 10
# The automatic schedule counts in steps, so that it is the same on any machine. A step of an evaluation takes
# under half the time of one in training, so five steps of training for each keep them under a tenth.
FIRST_STEP, GROWTH, TRAINING_PER_PLAYED = 20_000, 1.5, 5


class TooLong(Exception):
    """An automatic evaluation has played as many steps as all of training, as when a policy stands still."""


class Judged(NamedTuple):
    result: Evaluation
    moment: State  # as `Recorder.moment` gives it
    new_best: Network | None


class Evaluator:
    """`heartbeat` is an arena's `Watch` that is first told the number of episodes."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        loop: Loop,
        pace: Pace,
        arena: Callable[[], Arena],
        heartbeat: Callable[[int, int, int], None],
    ) -> None:
        self._config, self._folder, self._loop = config, folder, loop
        self._pace, self._arena, self._heartbeat = pace, arena, heartbeat
        self._protocol = self._best_protocol = [config.eval_epsilon, config.eval_episodes]
        self._last_step = self._played = 0  # of the last one that began
        self.scored_at = 0  # the step of `last_score`
        self.last_score: float | None = None
        self.newest: tuple[float, int] | None = None  # a score and its step, also one out of turn
        self.best_score: float | None = None
        self.competed: int | None = None  # the last step whose policy was compared with the best
        self._background: Background | None = None
        self._frozen_from: Policy | None = None
        self._unstarted: State | None = None  # the moment of one that an earlier launch left unfinished

    @property
    def due(self) -> bool:
        """Stays true until one is completed, so an abandoned evaluation is done again after a resume."""
        last, step, period = self._last_step, self._loop.step, self._config.eval_every
        if period != "auto":
            return crossings(last, step, period) > 0
        first = max(FIRST_STEP, 2 * self._config.warmup_steps)
        return step >= max(first, GROWTH * last, last + TRAINING_PER_PLAYED * self._played)

    @property
    def pending(self) -> State | None:
        """The moment of an evaluation that has begun, and has no score yet."""
        return self._background.moment if self._background else self._unstarted

    def _freeze(self, published: Policy) -> None:
        """`_frozen` keeps the weights of this moment. It is made anew only if the network has grown."""
        if self._frozen_from is not published:
            self._frozen = Policy(published.source.copy(), self._config.xla, published.device)
            self._frozen.act(np.zeros(published.spaces.observation_shape, int))  # compiles it, in this thread
        self._frozen.source.follow(published.source)
        self._frozen_from = published

    def periodic(self, moment: Callable[[], State], may_wait: bool) -> Judged | None:
        """If its score `may_wait`, and a core is free, `collect` gives it later."""
        published, judged = self._loop.agent.published, None
        self._align_best()
        if may_wait and self._arena().has_spare_core:
            self._freeze(published)
            self._play_aside(moment())
        else:
            judged = self._judge(self._play_in_turn(published, self._loop.step), moment(), published)
        self._last_step = self._loop.step
        return judged

    def collect(self, wait: bool) -> Judged | None:
        if self._unstarted:
            self._align_best()
            self._play_aside(self._unstarted)
        if not (background := self._background) or not (wait or background.done):
            return None
        result = background.result(partial(self._heartbeat, self._config.eval_episodes))
        self.close()
        return self._judge(result, background.moment, self._frozen)

    def _play_aside(self, moment: State) -> None:
        self._arena()  # made in this thread
        play = partial(self._play_in_turn, self._frozen, moment["step"])
        self._background, self._unstarted, self._played = Background(play, moment), None, 0

    def _play_in_turn(self, policy: Policy, step: int, aside: Watch | None = None) -> Evaluation | None:
        try:
            return self._play(
                policy, aside=aside, most_steps=step if self._config.eval_every == "auto" else math.inf
            )
        except TooLong:
            return None

    def _judge(self, result: Evaluation | None, moment: State, policy: Policy) -> Judged | None:
        self._played = sum(result.lengths) if result else moment["step"]
        if not result:
            return None
        self.newest = self.last_score, self.scored_at = result.mean, moment["step"]
        return Judged(result, moment, policy.source if self._wins(result.mean, moment["step"]) else None)

    def compete(self) -> bool:
        """Out of turn and off the record, so that an extended run has the logs of a straight one."""
        if self.competed == self._loop.step:
            return False
        self._align_best()
        self.newest = self._play(self._loop.agent.published).mean, self._loop.step
        return self._wins(*self.newest)

    def _wins(self, score: float, step: int) -> bool:
        """Among equals, the later policy does."""
        is_best = self.best_score is None or score >= self.best_score
        self.best_score, self.competed = score if is_best else self.best_score, step
        return is_best

    def _align_best(self) -> None:
        """Scores under two protocols cannot be compared."""
        if self.best_score is not None and self._best_protocol != self._protocol:
            self.best_score = self._score_best_again()
        self._best_protocol = self._protocol

    def _score_best_again(self) -> float | None:
        try:
            described = read_description(self._folder.best_file)
            learning = self._loop.agent_at((described and described.origin.step) or 0).policy
            best = with_weights_of(self._folder.best_file, learning.source)
        except InputError, OSError:
            return None
        return self._play(Policy(best, self._config.xla, learning.device)).mean

    def final(self) -> Evaluation:
        """On seeds of its own: the episodes that chose the best policy flatter it."""
        agent = self._loop.agent
        result = self._play(agent.published, Purpose.FINAL_SCORE)
        owner = {"step": self._loop.step, "weights_sha256": agent.weights_sha256()}
        write_json(self._folder.final_file, owner | result.to_json() | {"random": self._random_play(result)})
        return result

    def _random_play(self, result: Evaluation) -> float:
        """Its score under the same protocol, from which a gain is measured."""
        if result.human_normalized is not None:
            return reference_scores(result.env)["random"]
        seeds = episode_seeds(
            self._config.seed, Purpose.FINAL_SCORE, min(RANDOM_EPISODES, len(result.scores))
        )
        watch = partial(self._heartbeat, len(seeds))
        return self._arena().evaluate(lambda seen: np.zeros(len(seen)), seeds, 1.0, watch).mean

    def _play(
        self,
        policy: Policy,
        purpose: Purpose = Purpose.PERIODIC_EVALUATION,
        aside: Watch | None = None,
        most_steps: float = math.inf,
    ) -> Evaluation:
        config, arena, started = self._config, self._arena(), self._pace.clock.seconds
        episodes = config.final_episodes if purpose is Purpose.FINAL_SCORE else config.eval_episodes
        seeds = episode_seeds(config.seed, purpose, episodes)

        def watch(ended: int, played: int) -> None:
            (aside or partial(self._heartbeat, episodes))(ended, played)
            if played > most_steps:
                raise TooLong

        result = arena.evaluate(policy.play, seeds, config.eval_epsilon, watch, bool(aside))
        steps = sum(result.lengths)
        self._pace.evaluation = Cost((self._pace.clock.seconds - started) / steps, steps / episodes)
        return result

    def save(self) -> State:
        best = {"score": self.best_score, "protocol": self._best_protocol, "competed": self.competed}
        state: State = {"last_step": self._last_step, "last_score": self.last_score, "best": best}
        state |= {"played": self._played, "scored_at": self.scored_at}
        if moment := self.pending:  # the next launch plays it again
            weights = {name: each.numpy() for name, each in self._frozen.source.variables.items()}
            state["pending"] = {"moment": moment, "weights": weights}
        return state

    def restore(self, state: State) -> None:
        self._last_step, self.last_score, best = state["last_step"], state["last_score"], state["best"]
        self.best_score, self.competed = best["score"], best["competed"]
        self._best_protocol = best["protocol"]
        self._played, self.scored_at = state["played"], state["scored_at"]
        self.newest = None if self.last_score is None else (self.last_score, self.scored_at)
        if pending := state.get("pending"):
            self._unstarted = pending["moment"]
            self._freeze(self._loop.agent_at(pending["moment"]["step"]).published)
            for name, variable in self._frozen.source.variables.items():
                variable.assign(pending["weights"][name])

    def close(self) -> None:
        if self._background:
            self._background.close()
        self._background = None
