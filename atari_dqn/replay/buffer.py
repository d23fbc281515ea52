"""The replay buffer: a store of steps, a sampler, and the making of transitions."""

from collections.abc import Callable

import numpy as np

from atari_dqn.config.config import Config
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State
from atari_dqn.replay.chains import assemble_chains, chain_starts
from atari_dqn.replay.returns import assemble, horizon_at, window
from atari_dqn.replay.samplers import PrioritizedSampler, UniformSampler
from atari_dqn.replay.store import StepStore
from atari_dqn.spaces import Spaces
from atari_dqn.transitions import Batch, Steps


class ReplayBuffer:
    """The last `config.replay_size` steps of `config.envs` environments."""

    def __init__(self, config: Config, spaces: Spaces) -> None:
        self._config = config
        self._store = StepStore(spaces, config.replay_size, config.envs, config.first_replay_size)
        self.typical_reward, self.room = self._store.typical_reward, self._store.room
        self._sampler = PrioritizedSampler(config) if config.prioritized else UniformSampler(config)

    def __len__(self) -> int:
        return self._store.count - self._store.oldest

    @property
    def nbytes(self) -> int:
        return self._store.nbytes

    @property
    def _ready(self) -> range:
        """The newest steps wait until the steps that their transitions need are known."""
        store = self._store
        return range(store.oldest, max(store.oldest, store.count - (self._config.reach - 1) * store.envs))

    def add(self, steps: Steps, rewards: np.ndarray | None = None) -> None:
        """Stores one step of each environment. `rewards` are learned from in place of its own."""
        was_ready = self._ready
        self._store.add(steps, rewards)
        self._sampler.move(was_ready, self._ready)

    def cut(self, envs: list[int]) -> None:
        """Truncates the open episodes of these environments: those that `Environments.restore` returns."""
        self._store.cut(envs)

    def sample(self, size: int, step: int = 0) -> Batch:
        """Draws transitions. The run's `step` anneals n, gamma and the importance weights."""
        return self.gather(*self._draw(size, step), step)

    def sample_chains(self, size: int, step: int) -> Batch:
        """Draws so many transitions, in chains of `config.chain`. One of each is drawn by its priority."""
        drawn, weights = self._draw(size // self._config.chain, step)
        starts = chain_starts(self._store, horizon_at(self._config, step), drawn)
        return self._gather(assemble_chains, starts, weights, step)

    def _draw(self, size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        if not self._ready:
            raise InputError("The replay holds no whole transition yet. Add at least n_step ticks first.")
        self.typical_reward.renew()
        return self._sampler.draw(self._ready, size, step)

    def gather(self, rows: np.ndarray, weights: np.ndarray, step: int = 0) -> Batch:
        """The batch with these rows and weights."""
        return self._gather(assemble, rows, weights, step)

    def gather_chains(self, rows: np.ndarray, weights: np.ndarray, step: int) -> Batch:
        """The same for a batch of chains."""
        firsts = slice(None, None, self._config.chain)
        return self._gather(assemble_chains, rows[firsts], weights[firsts], step)

    def _gather(self, make: Callable[..., Batch], rows: np.ndarray, weights: np.ndarray, step: int) -> Batch:
        horizon, length = horizon_at(self._config, step), self._config.window_length
        batch = make(self._store, horizon, rows, weights)
        return batch._replace(window=window(self._store, horizon, batch.rows, length)) if length else batch

    def with_hindsight(self, size: int, step: int) -> Batch | None:
        """Recent transitions that last until the discount has nearly run out, if there are any yet."""
        store, horizon = self._store, horizon_at(self._config, step)
        wanted = 3 / max(1 - horizon.gamma, 0.003)  # leaves a discount of 5%, in at most 1,000 steps
        if not (n_step := min(round(wanted), len(self) // store.envs // 2)):
            return None
        end = store.count - (n_step - 1) * store.envs
        rows = np.linspace(end - n_step * store.envs, end, size, endpoint=False).astype(np.int64)
        return assemble(store, horizon.model_copy(update={"n_step": n_step}), rows, np.ones(size, np.float32))

    def update_priorities(self, rows: np.ndarray, td_errors: np.ndarray) -> None:
        """Takes a batch's `rows` and the TD errors of learning from it. Uniform replay ignores them."""
        ready = (self._ready.start <= rows) & (rows < self._ready.stop)  # a chain may reach beyond them
        self._sampler.update(rows[ready], td_errors[ready])

    def save(self) -> State:
        """The arrays are views of the buffer, not copies: write them before adding more steps."""
        return self._store.save() | {"sampler": self._sampler.save()}

    def restore(self, state: State) -> None:
        """A buffer of another size takes the newest steps that fit."""
        self._store.restore(state)
        self._sampler.restore(state["sampler"], self._ready, state["layout"][0])
