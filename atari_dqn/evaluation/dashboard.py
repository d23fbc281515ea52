"""Draws one picture of `inspect --video`: the game, the overlay, Q per action, and value over time."""

from collections.abc import Sequence

import numpy as np

from atari_dqn.evaluation.screens import enlarge
from atari_dqn.plumbing.opencv import cv2

BACKGROUND, TEXT, DIM, ACCENT = (24, 24, 28), (235, 235, 235), (110, 120, 140), (255, 190, 60)
BARS_WIDTH, CURVE_HEIGHT, HEADING = 320, 120, 26
CURVE_STEPS = 300


def draw(
    screen: np.ndarray,
    heat: np.ndarray | None,
    action_names: Sequence[str],
    q_values: np.ndarray,
    action: int,
    values: Sequence[float],
) -> np.ndarray:
    game = enlarge(screen)
    panels = [_headed(game, "Game")]
    if heat is not None:
        panels.append(_headed(overlay(game, heat), f"Grad-CAM for {action_names[action]}"))
    panels.append(_headed(_bars(action_names, q_values, action, len(game)), "Q per action"))
    top = np.hstack(panels)
    return np.vstack([top, _headed(_curve(values, top.shape[1]), f"State value (max Q): {values[-1]:.3g}")])


def overlay(picture: np.ndarray, heat: np.ndarray) -> np.ndarray:
    strength = cv2.resize(heat.astype(np.float32), picture.shape[1::-1])[..., None]
    return (picture * 0.55 * (1 - strength) + np.array([255, 240, 120], np.float32) * strength).astype(
        np.uint8
    )


def _blank(height: int, width: int) -> np.ndarray:
    return np.full((height, width, 3), BACKGROUND, np.uint8)


def _write(picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, int, int] = TEXT) -> None:
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)


def _headed(panel: np.ndarray, title: str) -> np.ndarray:
    heading = _blank(HEADING, panel.shape[1])
    _write(heading, title, 8, 18)
    return np.vstack([heading, panel])


def _bars(names: Sequence[str], q_values: np.ndarray, action: int, height: int) -> np.ndarray:
    """From the lowest Q-value to the highest: their differences are small beside their size."""
    panel = _blank(height, BARS_WIDTH)
    row = max(1, min(40, height // len(names)))
    shares = (q_values - q_values.min()) / (np.ptp(q_values) or 1)
    for index, (name, q, share) in enumerate(zip(names, q_values, shares, strict=True)):
        colour, middle = ACCENT if index == action else DIM, index * row + row // 2
        cv2.rectangle(
            panel, (135, middle - row // 4), (139 + int(110 * share), middle + row // 4), colour, -1
        )
        _write(panel, name, 8, middle + 5, ACCENT if index == action else TEXT)
        _write(panel, f"{q:.4g}", 256, middle + 5)
    return panel


def _curve(values: Sequence[float], width: int) -> np.ndarray:
    panel = _blank(CURVE_HEIGHT, width)
    recent = np.array(values[-CURVE_STEPS:])
    x = 70 + np.arange(len(recent)) * (width - 80) / CURVE_STEPS
    y = CURVE_HEIGHT - 10 - (recent - recent.min()) / (np.ptp(recent) or 1) * (CURVE_HEIGHT - 20)
    cv2.polylines(panel, [np.column_stack([x, y]).astype(np.int32)], False, ACCENT, 1, cv2.LINE_AA)
    _write(panel, f"{recent.max():.3g}", 8, 15, DIM)
    _write(panel, f"{recent.min():.3g}", 8, CURVE_HEIGHT - 6, DIM)
    return panel
