"""The Atari emulator with the preprocessing of Mnih et al. (2015)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode

from atari_dqn.config.groups import EnvSettings
from atari_dqn.envs.atari import cartridges, snapshots
from atari_dqn.envs.game import Feedback, Shot
from atari_dqn.envs.shrinking import Shrinker
from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import State
from atari_dqn.seeds import Stream, generator
from atari_dqn.spaces import COLOR_STACK_SHAPE, STACK_SHAPE, Spaces

FRAMES_PER_STEP = 4  # usually
MAX_FRAMES = 108_000  # half an hour of play

ALEInterface.setLoggerMode(LoggerMode.Error)  # or the first emulator prints a banner


class AtariGame:
    """An episode depends on its seed and actions alone, whatever the emulator played before."""

    own_limit: int | None = None
    pictures_per_second = 60.0

    def __init__(
        self, settings: EnvSettings, rendering: bool = False, ale: ALEInterface | None = None
    ) -> None:
        self._rendering = rendering
        self._shots: list[Shot] = []
        ale = self._ale = ale or ALEInterface()
        ale.setInt("max_num_frames_per_episode", 0)
        ale.setBool("sound_obs", rendering)
        ale.setInt("random_seed", 0)
        # The emulator's own sticky actions have state that cannot be restored, so `step` draws them.
        ale.setFloat("repeat_action_probability", 0.0)
        cartridges.load(ale, settings)
        self._choose("mode", settings, ale.getAvailableModes(), ale.setMode)
        self._choose("difficulty", settings, ale.getAvailableDifficulties(), ale.setDifficulty)
        self._power_on = ale.cloneState(include_rng=True)
        self._shrink, self._snapshots_whole = Shrinker(), settings.env not in snapshots.INCOMPLETE
        self._sticky, self._noops = settings.sticky, settings.noops
        self._actions = ale.getLegalActionSet() if settings.full_action_space else ale.getMinimalActionSet()

        self._ram, color = settings.observe == "ram", settings.observe == "color"
        self._grab = ale.getScreenRGB if color else ale.getScreenGrayscale
        self.set_frames(settings.frame_skip, settings.frame_pool)
        shape = ale.getRAM().shape if self._ram else COLOR_STACK_SHAPE if color else STACK_SHAPE
        screen = f"the screen in {'colour' if color else 'grey'} at 84x84, in stacks of four"
        self.description = "the console's 128 bytes of memory" if self._ram else screen
        names = tuple(action.name for action in self._actions)
        self.spaces = Spaces(shape, action_names=names)
        has_fire = Action.FIRE in ale.getMinimalActionSet()
        self.serve_action = names.index("FIRE") if has_fire and settings.auto_serve else None

    def set_frames(self, skip: int, pool: int) -> None:
        self._skip, self._grabs = skip, 0
        self._screens = np.zeros((pool, *self._grab().shape), np.uint8)  # a ring
        self.max_steps, self.steps_per_second = MAX_FRAMES // skip, self.pictures_per_second / skip

    @property
    def atari(self) -> AtariGame:
        return self

    @staticmethod
    def _choose(
        name: str, settings: EnvSettings, available: list[int], choose: Callable[[int], None]
    ) -> None:
        if (number := getattr(settings, name)) is None:
            return
        if number not in available:
            raise InputError(
                f"{settings.env} has no --{name} {number}. It has {', '.join(map(str, available))}."
            )
        choose(number)

    @property
    def info(self) -> dict[str, Any]:
        return {"lives": self._ale.lives()}

    def reset(self, seed: int) -> None:
        self._rng = generator(seed, Stream.STICKY_ACTIONS)
        self._held, self._score = Action.NOOP, 0
        self._restart()
        for _ in range(self._rng.integers(1, self._noops + 1) if self._noops else 0):
            self._ale.act(Action.NOOP)
            if self._ale.game_over():
                self._restart()
        self._screens[:] = self._grab()

    def _restart(self) -> None:
        # `reset_game` alone leaves traces of the last episode in some games, such as Berzerk.
        self._ale.restoreState(self._power_on)
        self._ale.reset_game()

    def step(self, action: np.ndarray) -> Feedback:
        ale, chosen = self._ale, self._actions[action]
        lives, reward, self._shots = ale.lives(), 0, []
        for frame in range(self._skip):
            if not self._sticky or self._rng.random() >= self._sticky:
                self._held = chosen
            if change := ale.act(self._held):
                reward += self._points(change)
            if self._rendering:
                self._shots.append(Shot(self.render(), ale.getAudio()))
            if ale.game_over():
                self._screens[:] = self._grab()
                break
            if frame >= self._skip - len(self._screens):
                self._grabs += 1
                self._grab(self._screens[self._grabs % len(self._screens)])
        return Feedback(float(reward), ale.game_over(), False, ale.lives() < lives)

    def _points(self, change: int) -> int:
        """The emulator reports how the counter on the screen changed, also when it rolls over to zero."""
        full = 10 ** len(str(-change))
        # No game takes nearly 10,000 points at once, except Skiing, whose score is always below zero.
        if full >= 10_000 and change < -0.9 * full and self._score >= 0:
            change += full
        self._score += change
        return change

    def observe(self) -> np.ndarray:
        return self.unshrunk() / np.float32(255) if self._ram else self._shrink(self.unshrunk())

    def unshrunk(self) -> np.ndarray:
        # Many sprites are drawn on every other frame only.
        return self._ale.getRAM() if self._ram else self._screens.max(axis=0)

    def fingerprint(self) -> bytes:
        return self._ale.getRAM().tobytes()

    def snapshot(self) -> State | None:
        """The game as it is now, apart from its screen, or None where the emulator would omit more."""
        emulator = self.emulator_state()
        if not (self._snapshots_whole and snapshots.between_frames(emulator)):
            return None
        own = {"rng": self._rng.bit_generator.state, "held": self._held.value, "counter": self._score}
        return {"emulator": np.frombuffer(emulator, np.uint8), **own}

    def emulator_state(self) -> bytes:
        return self._ale.cloneState().serialize()

    def jump_to(self, snapshot: State) -> None:
        """Only for a trusted one, after a reset. The screen is right again after a few steps."""
        while not snapshots.between_frames(self.emulator_state()):
            self._ale.act(Action.NOOP)
        self._ale.restoreState(ALEState(snapshot["emulator"].tobytes()))
        self._rng.bit_generator.state = snapshot["rng"]
        self._held, self._score = Action(snapshot["held"]), snapshot["counter"]

    def render(self) -> np.ndarray:
        return self._ale.getScreenRGB()

    def shots(self) -> list[Shot]:
        return self._shots

    def close(self) -> None:
        """The emulator holds nothing but memory."""
