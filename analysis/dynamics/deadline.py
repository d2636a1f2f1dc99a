"""Lets a report give up a part that takes too long. Whatever may take long calls `check_time` as it goes."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_deadline = ContextVar("deadline", default=math.inf)


class _OutOfTimeError(Exception):
    pass


def check_time() -> None:
    """End the work of a `TimeBudget`, if this is such work and its time is up."""
    if monotonic() > _deadline.get():
        raise _OutOfTimeError


class TimeBudget:
    """Gives each part half of the seconds that are left, so that a slow one cannot crowd out the rest.

    Attributes:
        left_out: The parts that were given up. They are not tried again.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = self._left = seconds
        self.left_out: list[str] = []

    def attempt(self, part: str, compute: Callable[[], T]) -> T | None:
        """Return a part, or `None` if it cannot be computed in its time."""
        if part in self.left_out:
            return None
        start = monotonic()
        token = _deadline.set(start + self._left / 2)
        try:
            return compute()
        except _OutOfTimeError:
            self.left_out.append(part)
            return None
        finally:
            _deadline.reset(token)
            self._left -= monotonic() - start
