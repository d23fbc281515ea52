"""A window in which a person plays. It is pygame's, because OpenCV's cannot tell which keys are held."""

import os
from collections.abc import Sequence

import numpy as np

from atari_dqn.plumbing.errors import InputError
from atari_dqn.training.stopping import StopRequests

KEYS = {"UP": ("up", "w"), "DOWN": ("down", "s"), "LEFT": ("left", "a"), "RIGHT": ("right", "d")}
KEYS |= {"FIRE": ("space", "return")}
HELP = "Move with the arrow keys or W, A, S and D, and fire with the space bar. Q or Escape ends."
SIZE = 800, 600  # a television's shape: the console's pixels are wide
NO_SCREEN = ("offscreen", "dummy")


def action_for(held: set[str], names: Sequence[str]) -> int:
    """The game's action that does the most of what is held, and nothing else."""
    parts = [{part for part in KEYS if part in name} for name in names]
    return max(range(len(names)), key=lambda i: (parts[i] <= held, len(parts[i] & held), -len(parts[i])))


class Keyboard:
    def __init__(self, title: str, stop: StopRequests) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        try:
            import pygame
        except ImportError as error:
            raise InputError(
                "`play` needs the package's 'play' extra (in a clone: scripts/setup play)."
            ) from error
        self._pygame, self._stop, self.open = pygame, stop, True
        try:
            pygame.display.init()
            if pygame.display.get_driver() in NO_SCREEN:
                raise pygame.error
            self._window = pygame.display.set_mode(SIZE, pygame.RESIZABLE)
        except pygame.error as error:
            pygame.display.quit()
            raise InputError(
                "Cannot open a window, because there is no display. Play on a desktop."
            ) from error
        pygame.display.set_caption(title)
        self._clock = pygame.time.Clock()
        self._down: set[str] = set()
        self._tapped: set[str] = set()  # so that a press between two steps counts

    def held(self) -> set[str]:
        keys, self._tapped = self._down | self._tapped, set()
        return {part for part, names in KEYS.items() if keys.intersection(names)}

    def wait_for_key(self, picture: np.ndarray) -> None:
        self._tapped.clear()
        while self.open and not self._tapped:
            self.show(picture, 30)

    def show(self, picture: np.ndarray, per_second: float) -> None:
        pygame = self._pygame
        surface = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        self._window.blit(pygame.transform.scale(surface, self._window.get_size()), (0, 0))
        pygame.display.flip()
        self._clock.tick(per_second)
        self.open &= not self._stop.signal  # so that Ctrl-C loses no recording
        for event in pygame.event.get():
            key = pygame.key.name(event.key) if event.type in (pygame.KEYDOWN, pygame.KEYUP) else ""
            if event.type == pygame.QUIT or key in ("q", "escape"):
                self.open = False
            elif event.type == pygame.KEYDOWN:
                self._down.add(key)
                self._tapped.add(key)
            else:
                self._down.discard(key)

    def close(self) -> None:
        self._pygame.display.quit()
