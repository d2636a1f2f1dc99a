"""Draws the frames of the walker's videos with pygame. The camera follows the body."""

import math

import numpy as np
from Box2D import b2CircleShape

from ..rendering import Frame
from ..rendering.canvas import (
    BLUE,
    GREEN,
    GREY,
    HEIGHT,
    INK,
    ORANGE,
    VERMILION,
    WHITE,
    WIDTH,
    Canvas,
    Colour,
    Point,
    mix,
)
from .body_spec import BodySpec
from .observation import Readings
from .scene import GROUND_REACH, Scene

PHASE_COLOURS = {"stance": GREEN, "stretch": ORANGE, "fall": VERMILION, "swing": BLUE}

_PIXELS = 140  # In one leg length.
_HIP_COLUMN, _GROUND_ROW = 330, 288
_SKY, _HAZE = (203, 227, 245), (244, 249, 252)
_MATERIALS = {"ground": (226, 214, 190), "hull": (62, 80, 104), "eye": WHITE, "pupil": INK, "rod": GREY}
_SOIL = (128, 112, 86)
# Far to near: colour, height in pixels, and the share of the ground's speed at which they pass.
_HILLS = (((216, 230, 238), 84, 0.12), ((200, 221, 214), 44, 0.35))
# The model has no height for a lifted foot or a fallen body. These shares and this angle are for the eye.
_FOOT_LIFT, _FALL_SAG, _FALL_PITCH = 0.2, 0.3, 0.3


def phase(pose: Readings, body: BodySpec) -> str:
    """Return the part of the gait that a pose is in: a key of `PHASE_COLOURS`."""
    if pose.fallen:
        return "fall"
    if not pose.foot_down:
        return "swing"
    return "stretch" if abs(pose.angle) > body.max_angle + 1e-9 else "stance"


class WalkerRenderer:
    """The walker from the side. The leg's colour tells the phase, and a fan shows where it can push."""

    def __init__(self, body: BodySpec) -> None:
        self.scene, self.canvas = Scene(), Canvas()
        self._body = body
        self._sky = _sky()
        self._hills = [(_hills(colour, height), speed) for colour, height, speed in _HILLS]
        self._mark_spacing = 10.0 ** round(math.log10(body.leg_length / 15))

    def draw(self, time: float, pose: Readings) -> Frame:
        """Return the picture of the body at one moment."""
        current = phase(pose, self._body)
        self._pose_scene(pose)
        self._paint_landscape(pose.x)
        self._paint_fan()
        self._paint_scene(current)
        self._paint_marks(pose.x)
        self._paint_readings(time, pose, current)
        return self.canvas.frame()

    def _pose_scene(self, pose: Readings) -> None:
        height = pose.hip_height / self._body.leg_length
        reach = min(max(pose.foot_offset / self._body.leg_length, -GROUND_REACH), GROUND_REACH)
        if pose.fallen:
            self.scene.pose(height * (1 - _FALL_SAG), reach, 0, math.copysign(_FALL_PITCH, -reach))
        elif pose.foot_down:
            self.scene.pose(height, reach, 0, 0)
        else:
            self.scene.pose(height, reach * (1 - _FOOT_LIFT), height * _FOOT_LIFT, 0)

    def _paint_landscape(self, x: float) -> None:
        self.canvas.paste(self._sky)
        for hills, speed in self._hills:
            shift = round(x / self._body.leg_length * _PIXELS * speed) % WIDTH
            for left in (-shift, WIDTH - shift):
                self.canvas.paste(hills, (left, _GROUND_ROW - hills.surface.height))

    def _paint_fan(self) -> None:
        x, y = self.scene.hip.anchorA
        limit = self._body.max_angle
        arc = [_pixel((x + 0.7 * math.sin(a), y - 0.7 * math.cos(a))) for a in np.linspace(-limit, limit, 13)]
        self.canvas.line(mix(GREY, _HAZE, 0.35), [_pixel((x, y)), *arc, _pixel((x, y))])

    def _paint_scene(self, current: str) -> None:
        colours = _MATERIALS | {"leg": PHASE_COLOURS[current]}
        for part in self.scene.parts:
            transform = part.transform
            for fixture in part.fixtures:
                colour, shape = colours[fixture.userData], fixture.shape
                if isinstance(shape, b2CircleShape):
                    self.canvas.circle(colour, _pixel(transform * shape.pos), shape.radius * _PIXELS)
                else:
                    self.canvas.polygon(colour, [_pixel(transform * corner) for corner in shape.vertices])
        for joint, radius in ((self.scene.hip, 13), (self.scene.ankle, 6)):
            self.canvas.circle(colours["leg"], _pixel(joint.anchorA), radius)
            self.canvas.circle(WHITE, _pixel(joint.anchorA), radius * 0.4)

    def _paint_marks(self, x: float) -> None:
        self.canvas.box(_SOIL, 0, _GROUND_ROW, WIDTH, 3)
        gap = self._mark_spacing / self._body.leg_length * _PIXELS
        place = x / self._mark_spacing
        reach = math.ceil(0.6 * WIDTH / gap)
        for mark in range(int(place) - reach, int(place) + reach):
            column = round(_HIP_COLUMN + (mark - place) * gap)
            if mark % 10:
                self.canvas.box(_SOIL, column, _GROUND_ROW, 1, 8 if mark % 5 else 13)
            else:
                self.canvas.box(_SOIL, column - 1, _GROUND_ROW, 2, 19)
                label = f"{mark * self._mark_spacing:.10g}"
                self.canvas.text(label, (column, _GROUND_ROW + 34), _SOIL, 22, "centre")

    def _paint_readings(self, time: float, pose: Readings, current: str) -> None:
        readings = {
            "time": f"{time:.1f}",
            "distance": f"{pose.x:.1f}",
            "velocity": f"{pose.velocity:.2f}",
        }
        for index, (name, reading) in enumerate(readings.items()):
            self.canvas.text(name, (18 + 88 * index, 20), mix(GREY, INK, 0.4), 18)
            self.canvas.text(reading, (18 + 88 * index, 41), INK, 28)
        for index, (name, colour) in enumerate(PHASE_COLOURS.items()):
            left, lit = WIDTH - 298 + 71 * index, name == current
            self.canvas.box(colour if lit else _HAZE, left, 17, 67, 26, radius=6)
            self.canvas.text(name, (left + 33, 30), WHITE if lit else GREY, 20, "centre")


def _pixel(point: Point) -> Point:
    return _HIP_COLUMN + point[0] * _PIXELS, _GROUND_ROW - point[1] * _PIXELS


def _sky() -> Canvas:
    sky = Canvas()
    for row in range(HEIGHT):
        sky.box(mix(_SKY, _HAZE, min(1, row / 200)), 0, row, WIDTH, 1)
    return sky


def _hills(colour: Colour, height: int) -> Canvas:
    """Return a skyline that joins up with itself, on a clear background."""
    columns = np.arange(0, WIDTH + 1, 4)
    turn = 2 * np.pi * columns / WIDTH
    rows = height * (
        0.5 + 0.27 * np.sin(2 * turn + height) + 0.14 * np.sin(3 * turn) + 0.06 * np.sin(7 * turn)
    )
    hills = Canvas(WIDTH, height)
    hills.surface.fill(_HAZE)
    hills.polygon(colour, [(0, height), *zip(columns.tolist(), rows, strict=True), (WIDTH, height)])
    hills.surface.set_colorkey(_HAZE)
    return hills
