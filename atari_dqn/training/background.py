"""A periodic evaluation that is played while training goes on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from atari_dqn.evaluation.arena import Watch
from atari_dqn.evaluation.scores import Evaluation
from atari_dqn.plumbing.state import State
from atari_dqn.training.stopping import Interrupted

POLL_SECONDS = 0.1


class Background:
    """Starts `play` in a thread. `moment` is the part of its row that was taken when it fell due."""

    def __init__(self, play: Callable[[Watch], Evaluation | None], moment: State) -> None:
        self.moment, self._progress, self._abandoned = moment, (0, 0), False
        self._thread = ThreadPoolExecutor(1, "evaluator")
        self._result = self._thread.submit(partial(play, self._watch))

    def _watch(self, ended: int, played: int) -> None:
        if self._abandoned:
            raise Interrupted
        self._progress = ended, played

    @property
    def done(self) -> bool:
        return self._result.done()

    def result(self, watch: Watch) -> Evaluation | None:
        """Waits for it. If `watch` raises, the evaluation goes on."""
        while wait([self._result], POLL_SECONDS).not_done:
            watch(*self._progress)
        return self._result.result()

    def close(self) -> None:
        self._abandoned = True
        self._thread.shutdown()
