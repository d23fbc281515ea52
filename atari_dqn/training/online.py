"""DQN's loop: act, step, store, sample, learn."""

import logging
from functools import partial

from atari_dqn.agents.agent import Agent
from atari_dqn.config.config import Config
from atari_dqn.envs.environments import Environments
from atari_dqn.replay.buffer import ReplayBuffer
from atari_dqn.state import State
from atari_dqn.training.loop import Loop

log = logging.getLogger("atari_dqn")


class OnlineLoop(Loop):
    replay: ReplayBuffer

    def __init__(self, config: Config, agent: Agent, envs: Environments) -> None:
        self.envs, self.replay = envs, ReplayBuffer(config, envs.spaces)
        self._restore_envs = config.restore_envs
        # The first batch is drawn a tick ahead, and needs n ticks in the replay.
        self._warmup = max(config.warmup_steps, (config.longest_n_step + 1) * config.envs)
        super().__init__(config, agent, config.envs, self._warmup)

    def tick(self) -> None:
        """The two threads share nothing until the join, so their timing cannot change a result."""
        agent, envs, replay, batch = self.agent, self.envs, self.replay, self._staged

        act = agent.begin_acting(envs.observations, self.step)  # on the weights from before this update
        learning = self._start_learning(batch)
        actions = act()
        steps = envs.step(actions)
        self._staged = self._draw(replay.sample, self.step + self.steps_per_tick)

        self.update = learning.result() if learning else None  # the join
        if batch and self.update:
            replay.update_priorities(batch.rows, self.update.td_errors)
        replay.add(steps)
        self.finished, self.infos = envs.finished, envs.infos
        self._end_tick()

    def save(self) -> State:
        return super().save() | {"envs": self.envs.save(), "learning_starts": self.learning_starts}

    def restore(self, state: State, replay_state: State | None) -> bool:
        self.step = state["step"]
        if not self.step:
            return True
        if replay_state is None:
            # A replay cannot begin in mid-episode: its first stacks would be wrong.
            self.envs.restore(state["envs"], play_again=False)
            self.learning_starts = self.step + self._warmup
            log.warning(
                "Resuming without the replay, so not exactly: the current policy refills it for %s steps.",
                f"{self._warmup:,}",
            )
            return False
        self.replay.restore(replay_state)
        self.learning_starts = state["learning_starts"]
        cut = self.envs.restore(state["envs"], self._restore_envs)
        self.replay.cut(cut)
        self._restore_batch(state, partial(self.replay.gather, step=self.step))
        if cut:
            cause = "went another way when played again" if self._restore_envs else "were not restored"
            log.warning("This resume is not exact: %d open episodes %s, so new ones start.", len(cut), cause)
        return not cut
