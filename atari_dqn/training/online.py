"""DQN's loop: act, step, store, sample, learn."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from atari_dqn.agents.agent import Agent
from atari_dqn.agents.learner import Update
from atari_dqn.config.config import Config
from atari_dqn.envs.environments import Environments
from atari_dqn.envs.processes.spreading import BUSY_CORES
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.machine import usable_cores
from atari_dqn.plumbing.state import State
from atari_dqn.replay.buffer import ReplayBuffer
from atari_dqn.replay.rewards import clipped
from atari_dqn.training.loop import Loop, StagedBatch
from atari_dqn.training.stalls import Stalls
from atari_dqn.transitions import Steps

log = logging.getLogger("atari_dqn")

Reward = Callable[[Steps, np.ndarray], np.ndarray]
"""From a tick's steps and the rewards that would be learned from to those that will be. Scores stay raw."""


class OnlineLoop(Loop):
    replay: ReplayBuffer

    def __init__(
        self,
        config: Config,
        agent: Agent,
        envs: Environments,
        make_agent: Callable[[int], Agent],
        reward: Reward | None = None,
    ) -> None:
        """`make_agent` gives a new agent with the network of a step."""
        self._make_agent = make_agent
        self.envs, self.replay = envs, ReplayBuffer(config, envs.spaces)
        self._config, self._reward = config, reward
        self._stalls = Stalls(config, envs.spaces.outputs)
        self._reward_keeper = reward.func if isinstance(reward, partial) else reward  # it has any state
        # The first batch is drawn a tick ahead, and needs n ticks in the replay.
        self._warmup = max(config.warmup_steps, (config.reach + 1) * config.envs)
        chained = config.chain > 1
        self.sample = self.replay.sample_chains if chained else self.replay.sample
        self._gather = self.replay.gather_chains if chained else self.replay.gather
        self._draws_aside = envs.workers and usable_cores() > BUSY_CORES
        self._sampler_thread = ThreadPoolExecutor(1, "sampler")
        self._chosen: Callable[[], np.ndarray] | None = None  # the actions of a tick that was broken off
        self._broken_off: State = {}
        super().__init__(config, agent, config.envs, self._warmup)

    def tick(self) -> None:
        """The threads share nothing until the join, so their timing cannot change a result."""
        agent, envs, replay, batch = self.agent, self.envs, self.replay, self._staged

        act = self._chosen or agent.begin_acting(envs.observations, self.step)  # before this update
        learning = self._start_learning(batch)
        draw = self._start_drawing()
        actions, self._chosen = self._stalls.nudged(act(), self.step), None
        try:
            steps = envs.step(actions)
        except Exception:
            self._break_off(actions, learning.result() if learning else None)
            raise
        self._staged = draw()

        self.update = learning.result() if learning else None  # the join
        if batch and self.update:
            real = batch.weights > 0  # and not what fills up a chain
            replay.update_priorities(batch.rows[real], self.update.td_errors[real])
        replay.add(steps, self._reward and self._shaped(self._reward, steps))
        self._stalls.observe(steps, self.step)
        self.finished, self.infos = envs.finished, envs.infos
        self._end_tick()
        if self._blocks(self.step) != self._blocks(self.step - self.steps_per_tick):
            self._grow()

    def _blocks(self, step: int) -> int:
        return self._config.grown(step).blocks if self._config.grow_at else 0

    def _grow(self) -> None:
        """A larger agent takes over all that the last one knew, and the batch that was staged for it."""
        larger = self._make_agent(self.step)
        larger.inherit(self.agent)
        self.agent, self.update = larger, None  # it has no update of its own to report yet
        self._restore_batch(super().save(), partial(self._gather, step=self.step))

    def agent_at(self, step: int) -> Agent:
        return self.agent if self._blocks(step) == self._blocks(self.step) else self._make_agent(step)

    def _break_off(self, actions: np.ndarray, update: Update | None) -> None:
        """An environment has failed. The actions and the update are kept, so the tick can be ended later."""
        self._chosen, self._broken_off = lambda: actions, {"actions": actions, "update": update}

    def _start_drawing(self) -> Callable[[], StagedBatch | None]:
        """A thread gains nothing while an emulator here holds Python's lock, or without a free core."""
        draw = partial(self._draw, self.sample, self.step + self.steps_per_tick)
        return self._sampler_thread.submit(draw).result if self._draws_aside else draw

    def workers_cpu_seconds(self) -> float:
        return self.envs.workers_cpu_seconds()

    def close(self) -> None:
        self._sampler_thread.shutdown()
        super().close()

    def _shaped(self, reward: Reward, steps: Steps) -> np.ndarray:
        typical = self.replay.typical_reward.including(steps.rewards)
        stock = clipped(self._config, steps.rewards.astype(np.float32), typical)
        rewards = np.asarray(reward(steps, stock), np.float32)
        if rewards.shape != steps.rewards.shape or not np.isfinite(rewards).all():
            raise InputError(f"`reward` must give one finite number for each environment, not {rewards}.")
        return rewards

    def save(self) -> State:
        state = super().save() | {"envs": self.envs.save(), "learning_starts": self.learning_starts}
        state["typical_reward"] = self.replay.typical_reward.save()  # it must outlast a replay that is lost
        state["stalls"] = self._stalls.save()
        if self._chosen:
            state["broken_off"] = self._broken_off
        return state | {"reward": getattr(self._reward_keeper, "save", dict)()}

    def restore(self, state: State, replay_state: State | None, current: bool = True) -> bool:
        config, replay, self.step = self._config, self.replay, state["step"]
        replay.typical_reward.restore(state.get("typical_reward"))
        self._stalls.restore(state.get("stalls"))
        if not self.step:
            return True
        if restore_reward := getattr(self._reward_keeper, "restore", None):
            restore_reward(state["reward"])
        if replay_state:
            replay.restore(replay_state)
        if not (replay_state and current):
            self._refill(state)
            return False
        self.learning_starts = state["learning_starts"]
        cut = self._restore_envs(state, config.restore_envs)
        if (broken_off := state.get("broken_off")) and not cut:
            drawn, update = state["drawn"], broken_off["update"] and Update(*broken_off["update"])
            self._break_off(np.asarray(broken_off["actions"]), update)
            self._staged = drawn and StagedBatch(**drawn, learn=lambda: update)
        elif replay_state["layout"][0] == config.replay_size:
            self._restore_batch(state, partial(self._gather, step=self.step))
        else:  # the rows that were drawn may be gone
            self._staged = self._draw(self.sample, self.step)
        if cut:
            cause = "went another way when played again" if config.restore_envs else "were not restored"
            log.warning("This resume is not exact: %d open episodes %s, so new ones start.", len(cut), cause)
        return not cut

    def _restore_envs(self, state: State, play_again: bool) -> list[int]:
        """Returns those whose open episodes could not be restored."""
        cut = self.envs.restore(state["envs"], play_again)
        self.replay.cut(cut)
        self._stalls.cut(cut)
        return cut

    def _refill(self, state: State) -> None:
        """Goes on with an older replay, or with none. Neither holds the open episodes, so new ones start."""
        held = len(self.replay)
        self.replay.typical_reward.restore(state.get("typical_reward"))
        self._restore_envs(state, play_again=False)
        self.learning_starts = max(state["learning_starts"], self.step + self._warmup - held)
        # At its full rate, the agent would forget all that the replay does not hold yet.
        if (missing := min(self.replay.room(self.step), self.step) - held) > 0:
            self.agent.ease_in(max(self.step, self.learning_starts), missing)
        log.warning("This resume is not exact: it has %s.", "an earlier replay" if held else "no replay")
