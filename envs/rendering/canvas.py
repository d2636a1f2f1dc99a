"""The pygame surface on which renderers draw a video frame, with smooth shapes and text."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, TypeAlias

import numpy as np
import pygame

from . import Frame

Colour: TypeAlias = tuple[int, int, int]
Point: TypeAlias = tuple[float, float]

# Multiples of 16, as video codecs like them.
WIDTH, HEIGHT = 640, 352

# The hues are Okabe and Ito's, which readers with colour blindness can tell apart.
BLUE, GREEN, ORANGE, VERMILION = (0, 114, 178), (0, 158, 115), (230, 159, 0), (213, 74, 20)
INK, GREY, WHITE = (38, 50, 66), (122, 136, 152), (255, 255, 255)


class Canvas:
    """One picture. Points are in pixels from its top left corner."""

    def __init__(self, width: int = WIDTH, height: int = HEIGHT) -> None:
        self.surface = pygame.Surface((width, height), depth=32)

    def box(
        self, colour: Colour, left: float, top: float, width: float, height: float, radius: int = 0
    ) -> None:
        """Fill a rectangle, whose corners may be rounded."""
        pygame.draw.rect(self.surface, colour, (left, top, width, height), border_radius=radius)

    def polygon(self, colour: Colour, points: Sequence[Point]) -> None:
        """Fill a polygon."""
        corners = [(round(x), round(y)) for x, y in points]
        pygame.draw.polygon(self.surface, colour, corners)
        pygame.draw.aalines(self.surface, colour, True, corners)

    def circle(self, colour: Colour, centre: Point, radius: float) -> None:
        """Fill a circle."""
        pygame.draw.aacircle(self.surface, colour, (round(centre[0]), round(centre[1])), round(radius))

    def line(self, colour: Colour, points: Sequence[Point], width: int = 1) -> None:
        """Join two or more points."""
        for shift in range(width):
            offset = shift - (width - 1) / 2
            pygame.draw.aalines(self.surface, colour, False, [(x + offset, y) for x, y in points])
            if width > 1:
                pygame.draw.aalines(self.surface, colour, False, [(x, y + offset) for x, y in points])

    def text(
        self,
        words: str,
        at: Point,
        colour: Colour = INK,
        size: int = 20,
        align: Literal["left", "centre", "right"] = "left",
    ) -> None:
        """Write a line whose vertical middle is at `at`."""
        glyphs = [_glyph(letter, size, colour) for letter in words]
        share = {"left": 0, "centre": 0.5, "right": 1}[align]
        x = round(at[0] - share * sum(glyph.width for glyph in glyphs))
        for glyph in glyphs:
            self.surface.blit(glyph, (x, at[1] - size // 3))
            x += glyph.width

    def paste(self, other: "Canvas", at: Point = (0, 0)) -> None:
        """Copy another picture onto this one."""
        self.surface.blit(other.surface, at)

    def frame(self) -> Frame:
        """Return a copy of the pixels, shaped `(height, width, 3)`."""
        width, height = self.surface.size
        pixels = np.empty((height, width, 3), np.uint8)
        pygame.image.frombuffer(pixels.data, (width, height), "RGB").blit(self.surface, (0, 0))
        return pixels


def mix(first: Colour, second: Colour, share: float) -> Colour:
    """Return the colour that lies `share` of the way from `first` to `second`."""
    red, green, blue = (round(a + share * (b - a)) for a, b in zip(first, second, strict=True))
    return red, green, blue


@cache
def _glyph(letter: str, size: int, colour: Colour) -> pygame.Surface:
    # Letters are kept and fonts are not: a font dies when any other environment calls `pygame.quit`.
    pygame.font.init()
    return pygame.font.Font(None, size).render(letter, True, colour)
