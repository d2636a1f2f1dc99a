"""Draws the frames of the oscillator's videos with pygame: its output against its target."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import FloatArray
from ..rendering import Frame
from ..rendering.canvas import BLUE, GREY, HEIGHT, INK, ORANGE, WHITE, WIDTH, Canvas, Colour

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, WIDTH - 28, 66, HEIGHT - 52
_GRID = (228, 232, 237)
# A longer episode scrolls, but two cycles are always in view.
_STEPS_SHOWN = 100


class OscillatorRenderer:
    """A plot of the target, and over it the outputs so far. Each joint has a band of its own."""

    def __init__(self, target: FloatArray, cycle: float = 1) -> None:
        self.canvas = Canvas()
        self._target = np.asarray(target, dtype=np.float64).reshape(len(target), -1)
        self._shown = min(len(target), max(_STEPS_SHOWN, int(2 * cycle)))
        self._gap = (_RIGHT - _LEFT) / max(self._shown - 1, 1)

    def draw(self, so_far: Sequence[float] | FloatArray) -> Frame:
        """Return the picture of an episode with these outputs so far."""
        joints = self._target.shape[1]
        outputs = np.asarray(so_far, dtype=np.float64).reshape(-1, joints)[: len(self._target)]
        first = min(max(len(outputs) - self._shown * 3 // 4, 0), len(self._target) - self._shown)
        radius = min(5.0, self._gap / 2.5)
        self.canvas.surface.fill(WHITE)
        self._paint_axes(first)
        for levels, colour, size in (
            (self._target[first : first + self._shown], ORANGE, radius * 1.6),
            (outputs[first:].clip(0, 1), BLUE, radius),
        ):
            for series in ((levels + np.arange(joints)[::-1]) / joints).T:
                self._paint_series(series, colour, size)
        for name, colour, left in (("target", ORANGE, _LEFT), ("output", BLUE, _LEFT + 90)):
            self.canvas.circle(colour, (left + 6, 28), 6)
            self.canvas.text(name, (left + 18, 28), INK, 22)
        if len(outputs):
            error = np.sqrt(np.mean((outputs - self._target[: len(outputs)]) ** 2))
            self.canvas.text(f"RMSE {error:.4f}", (_RIGHT, 28), INK, 22, "right")
        return self.canvas.frame()

    def _paint_axes(self, first: int) -> None:
        joints = self._target.shape[1]
        for level in np.linspace(0, 1, 5 if joints == 1 else joints + 1):
            row = _BOTTOM + level * (_TOP - _BOTTOM)
            self.canvas.box(_GRID, _LEFT, row, _RIGHT - _LEFT, 1)
            if joints == 1:
                self.canvas.text(f"{level:g}", (_LEFT - 14, row), GREY, 18, "right")
        stride = 1 if self._shown <= 20 else 10 * -(-self._shown // _STEPS_SHOWN)
        for step in range(first + 1, first + self._shown + 1):
            if step % stride == 0:
                column = _LEFT + (step - first - 1) * self._gap
                self.canvas.box(_GRID, column, _TOP, 1, _BOTTOM - _TOP)
                self.canvas.text(str(step), (column, _BOTTOM + 19), GREY, 18, "centre")
        self.canvas.text("step", ((_LEFT + _RIGHT) / 2, _BOTTOM + 38), GREY, 18, "centre")

    def _paint_series(self, levels: FloatArray, colour: Colour, radius: float) -> None:
        points = [
            (_LEFT + i * self._gap, _BOTTOM + level * (_TOP - _BOTTOM)) for i, level in enumerate(levels)
        ]
        if len(points) > 1:
            self.canvas.line(colour, points, width=2)
        for point in points if self._shown <= _STEPS_SHOWN else ():
            self.canvas.circle(colour, point, radius)
