"""The Atari emulator with the preprocessing of Mnih et al. (2015)."""

import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms

from atari_dqn.envs.game import Feedback, shrink
from atari_dqn.seeds import Stream, generator
from atari_dqn.spaces import STACK_SHAPE, Spaces

FRAMES_PER_STEP = 4
MAX_FRAMES = 108_000  # half an hour of play


class AtariGame:
    """An episode depends on its seed and actions alone, whatever the emulator played before."""

    max_steps = MAX_FRAMES // FRAMES_PER_STEP
    steps_per_second = 60 / FRAMES_PER_STEP

    def __init__(self, game: str, sticky: float, noops: int) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self._ale = ALEInterface()
        self._ale.setInt("random_seed", 0)
        # The emulator's own sticky actions have state that cannot be restored, so `step` draws them.
        self._ale.setFloat("repeat_action_probability", 0.0)
        self._ale.loadROM(str(roms.get_rom_path(game)))
        self._power_on = self._ale.cloneState(include_rng=True)
        self._sticky, self._noops = sticky, noops
        self._actions = self._ale.getMinimalActionSet()
        self._screens = np.zeros((2, *self._ale.getScreenDims()), np.uint8)
        names = tuple(action.name for action in self._actions)
        self.spaces = Spaces(STACK_SHAPE, action_names=names)
        self.serve_action = names.index("FIRE") if "FIRE" in names else None

    def reset(self, seed: int) -> None:
        self._rng = generator(seed, Stream.STICKY_ACTIONS)
        self._held = Action.NOOP
        self._restart()
        for _ in range(self._rng.integers(1, self._noops + 1) if self._noops else 0):
            self._ale.act(Action.NOOP)
            if self._ale.game_over():
                self._restart()
        self._screens[:] = self._ale.getScreenGrayscale()

    def _restart(self) -> None:
        # `reset_game` alone leaves traces of the last episode in some games, such as Berzerk.
        self._ale.restoreState(self._power_on)
        self._ale.reset_game()

    def step(self, action: np.ndarray) -> Feedback:
        ale, chosen = self._ale, self._actions[action]
        lives, reward = ale.lives(), 0
        for frame in range(FRAMES_PER_STEP):
            if not self._sticky or self._rng.random() >= self._sticky:
                self._held = chosen
            reward += ale.act(self._held)
            if ale.game_over():
                self._screens[:] = ale.getScreenGrayscale()
                break
            if frame >= FRAMES_PER_STEP - 2:
                ale.getScreenGrayscale(self._screens[frame % 2])
        return Feedback(float(reward), ale.game_over(), False, ale.lives() < lives)

    def observe(self) -> np.ndarray:
        # Many sprites are drawn on every other frame only.
        return shrink(np.maximum(self._screens[0], self._screens[1]))

    def fingerprint(self) -> bytes:
        return self._ale.getRAM().tobytes()

    def render(self) -> np.ndarray:
        return self._ale.getScreenRGB()

    def close(self) -> None:
        """The emulator holds nothing but memory."""
