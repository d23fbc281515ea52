"""One launch of a run: restore, tick until there is a reason to stop, score and save."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from atari_dqn.agents.network import Network
from atari_dqn.config.values import crossings
from atari_dqn.envs.trial import IRREPRODUCIBLE
from atari_dqn.evaluation.arena import Arena, show_progress
from atari_dqn.evaluation.scores import Evaluation
from atari_dqn.plumbing.errors import environments_fault
from atari_dqn.plumbing.terminal import StatusLine, clock_time
from atari_dqn.runs.clock import Clock
from atari_dqn.runs.folder import Run
from atari_dqn.runs.logs import Logs
from atari_dqn.runs.status import Work
from atari_dqn.training.display import Display
from atari_dqn.training.evaluator import Evaluator, Judged
from atari_dqn.training.loop import Loop
from atari_dqn.training.observers import Callback, Progress
from atari_dqn.training.pace import Pace
from atari_dqn.training.recorder import Recorder
from atari_dqn.training.run_state import RunState
from atari_dqn.training.saver import Saver, seconds_between_saves
from atari_dqn.training.stopping import Interrupted, StopRequests

log = logging.getLogger("atari_dqn")


class Session:
    def __init__(
        self,
        run: Run,
        loop: Loop,
        arena: Callable[[], Arena],
        stop: StopRequests,
        clock: Clock,
        machine: dict[str, Any],
        status: StatusLine,
        callbacks: Sequence[Callback],
    ) -> None:
        self._run, self._loop, self._stop, self._machine = run, loop, stop, machine
        self.status, logs = status, Logs(run.folder.path)
        config, say = run.config, self.status.say
        self._recorder = Recorder(loop, logs, clock, config.log_every)
        self._pace = Pace(run, loop, clock, say)
        self._evaluator = Evaluator(config, run.folder, loop, self._pace, arena, self._heartbeat)
        self._state = RunState(run, loop, self._recorder, self._evaluator, logs, self._pace, machine, say)
        self._callbacks = callbacks
        self._saver = Saver(seconds_between_saves(config), self._state.write_checkpoint)
        # Otherwise the step at which a score arrives, which depends on timing, could change the run.
        self._needs_scores = run.config.target_score is not None or any(
            getattr(callback, "needs_scores", True) for callback in callbacks
        )

    def run(self, metadata: dict[str, Any], remarks: Sequence[str]) -> None:
        """`metadata` is that of a new run, and `remarks` are said as it starts."""
        self._state.metadata = metadata
        with suppress(Interrupted), closing(self._evaluator):
            if self._run.new:
                self._state.create(lambda: self._save(must_succeed=True))
            elif self._state.restore(self._stop):
                self._save(must_succeed=True)  # or a kill would move the change to a later launch
            self._announce(remarks)
            with self.status, self._outlasting_environments():
                self._train()
                if not self._stop.signal:
                    self._evaluate_if_due(wait=True)
                self._save(must_succeed=True)
                if self._state.trained and not self._evaluator.pending:
                    self._finish()

    @contextmanager
    def _outlasting_environments(self) -> Iterator[None]:
        """A signal to the whole job also ends a simulator that runs as a child process. That is no fault."""
        try:
            yield
        except Exception as error:
            if not environments_fault(error):
                raise
            if self._loop.step:  # at step 0 the first checkpoint is all there is
                self._save(must_succeed=True)
            if not self._stop.signal:
                raise

    def _announce(self, remarks: Sequence[str]) -> None:
        run, config, loop = self._run, self._run.config, self._loop
        if not self._state.trained:
            length = f"to {config.steps + -config.steps % loop.steps_per_tick:,}"
            if config.budget:
                length = f"for {clock_time(max(0, config.budget - self._recorder.seconds))}"
            self.status.say(
                f"Training {type(loop.agent).__name__} on {config.env or 'your environment'} "
                f"in {run.folder.path}, from step {loop.step:,} {length}, "
                f"on {self._machine['device']} ({self._machine['cpu']}, threads: {config.threads})."
            )
        for remark in remarks:
            self.status.say(remark)
        if "irreproducible" in run.identity.traits:
            log.warning("This run cannot be repeated or resumed exactly: %s.", IRREPRODUCIBLE)

    def _train(self) -> None:
        loop, state, config = self._loop, self._state, self._run.config
        if "warm_start" in self._run.identity.traits and config.eval_every and not loop.step:
            self._compete()  # so that best.keras is never worse than the policy that the run started from
        self._evaluate_if_due(self._needs_scores)
        display = self._display = Display(config, loop, self._recorder, self._evaluator, self.status)
        while not state.trained and not self._stop.wanted:
            loop.tick()
            self._stop.advanced = True
            self._recorder.after_tick()
            if self._pace.budget_is_spent():
                state.end_budget()
            display.after_tick()
            if crossings(loop.step - loop.steps_per_tick, loop.step, config.keep_every):
                self._publish(self._run.folder.policies / f"{loop.step}.keras")
            self._call(self._evaluate_if_due(self._needs_scores))
            if self._saver.due or self._stop.save_requested:
                self._save()

    def _finish(self) -> None:
        work = self._state.work_left()
        if Work.COMPETE in work:
            self._compete()
            self._save(must_succeed=True)
        if self._stop.advanced:
            self.status.say(self._display.line())  # on a terminal, the bar is wiped
        if Work.SCORE in work:
            self.status.say(f"Final score at step {self._loop.step:,}: {self._evaluator.final()}")
        if self._run.config.drop_replay and not self._stop.signal:
            self._state.dropping_replay = True
            self._save(must_succeed=True)

    def _compete(self) -> None:
        with suppress(Interrupted):
            if self._evaluator.compete():
                self._publish(self._run.folder.best_file)

    def _evaluate_if_due(self, wait: bool) -> Evaluation | None:
        evaluator = self._evaluator
        with suppress(Interrupted):
            result = self._record(evaluator.collect(wait or evaluator.due))
            if evaluator.due:
                result = self._record(evaluator.periodic(self._recorder.moment, may_wait=not wait))
            return result
        return None

    def _record(self, judged: Judged | None) -> Evaluation | None:
        if not judged:
            return None
        self._recorder.after_evaluation(judged.result, judged.moment)
        self.status.say(f"Evaluation at step {judged.moment['step']:,}: {judged.result}")
        if judged.new_best:
            self._publish(self._run.folder.best_file, judged.new_best, judged.moment["step"])
        return judged.result

    def _publish(self, path: Path, network: Network | None = None, step: int | None = None) -> None:
        self._saver.publish(path, self._state.policy_file(network, step))

    def _heartbeat(self, episodes: int, ended: int, played: int) -> None:
        """`max_time` lets an evaluation end: if it were abandoned, a long one might never be completed."""
        show_progress(self.status, episodes, ended, played)
        if self._stop.signal:
            raise Interrupted
        if self._stop.save_requested:
            self._save()

    def _call(self, evaluation: Evaluation | None) -> None:
        loop = self._loop
        progress = Progress(
            loop.step,
            loop.agent.updates,
            loop.update.loss if loop.update else None,
            loop.finished,
            loop.agent.published,
            self._state.metadata,
            evaluation,
            self._recorder.new_row,
            loop.infos,
        )
        try:
            for callback in self._callbacks:
                answer = callback(progress)
                self._stop.callback_asked |= answer is True or answer is np.True_
        except Exception:
            self._save()  # the tick is whole, so a fault in a callback need cost no training
            raise

    def _save(self, must_succeed: bool = False) -> None:
        with self._stop.saving():
            self._saver.save(must_succeed)
