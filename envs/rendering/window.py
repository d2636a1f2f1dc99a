"""A window that shows pictures at a steady rate."""

import os
import sys
from collections.abc import Iterable
from contextlib import closing, suppress

import pygame

from . import Frame, NoPictureError


def _start_display() -> None:
    # SDL would otherwise swallow SIGTERM, and the process could no longer be stopped by it.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    pygame.display.init()


def _require_screen() -> None:
    """Raise a `NoPictureError` unless a window would go to a screen, or to a driver that the user chose."""
    # Where Linux names no screen, SDL's search for one only prints errors.
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"}:
        with suppress(pygame.error):
            _start_display()
            if "SDL_VIDEODRIVER" in os.environ or pygame.display.get_driver() not in ("offscreen", "dummy"):
                return
    raise NoPictureError("there is no screen here; write a video instead, such as with --out replay.gif")


class Window:
    """Opens at the first picture. Once the user has closed it, it stays closed and costs no time.

    Attributes:
        dismissed: Whether the user has closed it, with its button or with Escape.
    """

    def __init__(self, title: str, fps: float) -> None:
        self.dismissed = False
        self._title = title
        self._fps = fps
        self._clock = pygame.time.Clock()
        self._window: pygame.Window | None = None

    def show(self, frame: Frame) -> None:
        """Show a picture when its time has come."""
        if self.dismissed:
            return
        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        if self._window is None or not pygame.display.get_init():
            _start_display()
            self._window = pygame.Window(self._title, picture.size)
        self._window.get_surface().blit(picture, (0, 0))
        self._clock.tick(self._fps)
        self._window.flip()
        for event in pygame.event.get():
            escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
            if escape or event.type == pygame.WINDOWCLOSE:
                self.dismissed = True
                self.close()

    def close(self) -> None:
        """Take the window off the screen."""
        if self._window is not None and pygame.display.get_init():
            self._window.destroy()
        self._window = None


def play(frames: Iterable[Frame], fps: float) -> None:
    """Show frames on the screen, until they end or the user closes the window."""
    _require_screen()
    with closing(Window("evowalk replay", fps)) as window:
        for frame in frames:
            window.show(frame)
            if window.dismissed:
                break
