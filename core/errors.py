"""Errors whose message is meant for the user. Anything else that escapes is a bug."""

import re
import traceback
from pathlib import Path

_IMPORTING = re.compile(r"importlib|pkgutil|registry\.py$")


class EvowalkError(Exception):
    """A failure that the message explains, with its remedy. Commands print it without a traceback."""


class InputError(EvowalkError, ValueError):
    """A spec, argument or file that cannot be used.

    Attributes:
        field: Dotted path of what is wrong, such as `algorithm.population_size`.
        reason: What is wrong with it, and the remedy.
    """

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(field, reason)
        self.field = field
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.field}: {self.reason}" if self.field else self.reason

    def within(self, parent: str) -> "InputError":
        """Return this error with `parent` before its field."""
        return InputError(".".join(filter(None, [parent, self.field])), self.reason)


class TaskError(EvowalkError):
    """The user's environment or objective raised, hung or returned nonsense."""


class CancelledError(EvowalkError):
    """Raised by a `Workers` pause hook to abandon the batch in progress."""


class Interrupt(KeyboardInterrupt):
    """Raised in a thread that is stuck. Unlike a `CancelledError`, it passes through `except Exception`."""


def described(error: BaseException) -> str:
    """Say in one line what the user's code raised, and where: "raised KeyError: 3 (task.py, line 12)"."""
    frames = [at for at in traceback.extract_tb(error.__traceback__) if not _IMPORTING.search(at.filename)]
    where = "".join(f" ({Path(at.filename).name}, line {at.lineno})" for at in frames[-1:])
    return f"raised {type(error).__name__}: {error}{where}"
