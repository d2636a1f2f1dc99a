"""What the views of both environments share: Gymnasium's two render modes."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from . import Frame
from .canvas import Canvas
from .window import Window

StateT = TypeVar("StateT")


class View(ABC, Generic[StateT]):
    """Draws states, in a window (`human`) or as arrays (`rgb_array`). It remembers no earlier state."""

    def __init__(self, render_mode: str, title: str, fps: float) -> None:
        self.canvas = Canvas()
        self.window = Window(title, fps) if render_mode == "human" else None

    @abstractmethod
    def paint(self, state: StateT) -> None:
        """Paint the whole canvas."""

    def frame(self, state: StateT) -> Frame:
        """Return the picture of `state` as a `(height, width, 3)` array."""
        self.paint(state)
        return self.canvas.frame()

    def draw(self, state: StateT) -> Frame | None:
        """Show `state` in the window if there is one, and otherwise return its picture."""
        if self.window is None:
            return self.frame(state)
        if not self.window.dismissed:
            self.window.show(self.frame(state))
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        if self.window is not None:
            self.window.close()
