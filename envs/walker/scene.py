"""The walker as Box2D bodies and joints. The world is posed from our physics, and never stepped.

Lengths are in leg lengths and x counts from the hip, so Box2D's single precision suits any body and distance.
"""

import math

from Box2D import b2Body, b2CircleShape, b2PolygonShape, b2World

GROUND_REACH = 4.0
ANKLE_HEIGHT = 0.06
THIGH_LENGTH = 0.46
# Nose to the right. The hip is at the origin.
_HULL = [
    (-0.56, 0.08), (-0.47, -0.01), (-0.34, -0.07), (-0.14, -0.10), (0.20, -0.10), (0.38, -0.07),
    (0.48, -0.01), (0.53, 0.07), (0.52, 0.16), (0.46, 0.24), (0.36, 0.30), (0.22, 0.34), (0.05, 0.35),
    (-0.14, 0.32), (-0.31, 0.26), (-0.45, 0.18),
]  # fmt: skip
_THIGH = [(-0.075, 0), (0.075, 0), (0.042, -THIGH_LENGTH), (-0.042, -THIGH_LENGTH)]
_FOOT = [(-0.10, -ANKLE_HEIGHT), (0.17, -ANKLE_HEIGHT), (0.15, -0.015), (0.03, 0.025), (-0.08, 0.015)]
_SHIN_HALF_WIDTH = 0.02


class Scene:
    """Ground, a body, and a telescopic leg with a foot.

    Attributes:
        world: The Box2D world.
        parts: Its bodies, back to front. Each fixture's `userData` names its material.
        hip: The joint between body and leg.
        ankle: The joint between leg and foot.
    """

    def __init__(self) -> None:
        self.world = b2World(gravity=(0, 0))
        ground = self.world.CreateStaticBody(position=(0, -1))
        ground.CreateFixture(shape=b2PolygonShape(box=(GROUND_REACH, 1)), userData="ground")
        self._body = self._part(
            hull=b2PolygonShape(vertices=_HULL),
            eye=b2CircleShape(pos=(0.34, 0.15), radius=0.07),
            pupil=b2CircleShape(pos=(0.365, 0.15), radius=0.034),
        )
        self._thigh = self._part(leg=b2PolygonShape(vertices=_THIGH))
        self._shin = self._part(rod=b2PolygonShape(box=(_SHIN_HALF_WIDTH, THIGH_LENGTH)))
        self._foot = self._part(leg=b2PolygonShape(vertices=_FOOT))
        self.hip = self.world.CreateRevoluteJoint(bodyA=self._body, bodyB=self._thigh, anchor=(0, 0))
        self.world.CreatePrismaticJoint(bodyA=self._thigh, bodyB=self._shin, anchor=(0, 0), axis=(0, -1))
        self.ankle = self.world.CreateRevoluteJoint(bodyA=self._shin, bodyB=self._foot, anchor=(0, 0))
        self.parts = [ground, self._body, self._shin, self._thigh, self._foot]

    def pose(self, hip_height: float, foot_x: float, foot_height: float, pitch: float) -> None:
        """Put the hip and the sole at these places, and tip the body's nose down by `pitch` radians."""
        hip, ankle = (0, hip_height), (foot_x, foot_height + ANKLE_HEIGHT)
        angle = math.atan2(foot_x, hip[1] - ankle[1])
        self._body.transform = (hip, -pitch)
        self._thigh.transform = (hip, angle)
        self._shin.transform = (ankle, angle)
        self._foot.transform = (ankle, 0)
        half_length = max(math.dist(hip, ankle) / 2, _SHIN_HALF_WIDTH)
        self._shin.fixtures[0].shape.SetAsBox(_SHIN_HALF_WIDTH, half_length, (0, half_length), 0)

    def _part(self, **shapes: b2PolygonShape | b2CircleShape) -> b2Body:
        part = self.world.CreateKinematicBody()
        for material, shape in shapes.items():
            part.CreateFixture(shape=shape, userData=material)
        return part
