"""Merton's (1969) portfolio problem: a market whose best policy is known."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Market:
    """A stock under geometric Brownian motion and a bond. Its methods also take arrays of many paths."""

    mu: float = 0.10
    sigma: float = 0.20
    rate: float = 0.02
    wealth: float = 100.0
    price: float = 100.0
    years: float = 1.0
    steps: int = 20
    max_share: float = 5.0
    floor: float = 1.0
    utility: str = "log"
    kappa: float = 0.008

    def __post_init__(self) -> None:
        if self.utility not in ("log", "quadratic"):
            raise ValueError("utility must be 'log' or 'quadratic'")
        for name in ("sigma", "wealth", "price", "years", "steps", "max_share", "floor", "kappa"):
            if not 0 < getattr(self, name) < np.inf:
                raise ValueError(f"{name} must be positive")
        if self.floor >= self.wealth or self.steps % 1 or not np.isfinite([self.mu, self.rate]).all():
            raise ValueError("floor must be below wealth, steps whole, and mu and rate finite")

    def merton_share(self, wealth: Any) -> Any:
        """The best share of wealth in the stock: exact for log utility, and near for quadratic."""
        risk_aversion = np.ones_like(wealth) if self.utility == "log" else self.kappa * wealth
        return np.clip((self.mu - self.rate) / self.sigma**2 / risk_aversion, 0, self.max_share)

    def advance(self, price: Any, wealth: Any, share: Any, shock: Any) -> tuple[Any, Any, Any]:
        """The price, the wealth and the reward one step later, for a standard normal `shock`."""
        dt = self.years / self.steps
        stock_growth = np.exp((self.mu - self.sigma**2 / 2) * dt + self.sigma * np.sqrt(dt) * shock)
        growth = share * stock_growth + (1 - share) * np.exp(self.rate * dt)
        new_wealth = np.maximum(wealth * growth, self.floor)
        gain = new_wealth - wealth
        if self.utility == "log":
            reward = np.log(new_wealth / wealth)
        else:
            reward = (gain - self.kappa / 2 * gain**2) / self.wealth
        return price * stock_growth, new_wealth, reward

    def observe(self, step: int, price: Any, wealth: Any) -> np.ndarray:
        time = np.full_like(price, step * self.years / self.steps)
        return np.stack([time, price, wealth], axis=-1).astype(np.float32)


class MertonEnv(gymnasium.Env):
    """Shows time, price and wealth. The action is the stock's share: one of `grid` points, or any."""

    def __init__(self, continuous: bool = False, grid: int = 6, **market: Any) -> None:
        if grid < 2:
            raise ValueError("grid must be at least 2")
        self.market = Market(**market)
        self._grid = None if continuous else np.linspace(0, self.market.max_share, grid)
        highest = np.array([self.market.years, LARGEST, LARGEST], np.float32)
        self.observation_space = gymnasium.spaces.Box(np.zeros(3, np.float32), highest)
        self.action_space = (
            gymnasium.spaces.Box(0, self.market.max_share, (1,), np.float32)
            if continuous
            else gymnasium.spaces.Discrete(grid)
        )

    def share(self, action: Any) -> Any:
        """The stock's share of wealth that an action, or a batch of them, stands for."""
        if self._grid is not None:
            return self._grid[action]
        return np.clip(np.asarray(action, np.float64)[..., 0], 0, self.market.max_share)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._step, self._price, self._wealth = 0, float(self.market.price), float(self.market.wealth)
        return self.market.observe(self._step, self._price, self._wealth), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._price, self._wealth, reward = self.market.advance(
            self._price, self._wealth, self.share(action), self.np_random.standard_normal()
        )
        self._step += 1
        observation = self.market.observe(self._step, self._price, self._wealth)
        return observation, float(reward), self._step >= self.market.steps, False, {}
