"""Retries a write while the disk or the quota is full."""

import logging
import time
from collections.abc import Callable
from itertools import count
from typing import TypeAlias, TypeVar

from .errors import StoreFullError

ResultT = TypeVar("ResultT")
# Gets the error and the number of waits so far. It returns when it is time to try again, or raises.
Wait: TypeAlias = Callable[[Exception, int], None]

WAIT_SECONDS = 30


def retry_while_full(
    write: Callable[[], ResultT], wait: Wait, full: type[Exception] = StoreFullError
) -> ResultT:
    """Repeat a write until it no longer raises `full`, or until `wait` raises."""
    waits = count()
    while True:
        try:
            return write()
        except full as error:
            wait(error, next(waits))


def never_wait(error: Exception, waits: int) -> None:
    """The `Wait` of a call that its client can repeat."""
    raise error


def wait_a_while(error: Exception, waits: int) -> None:
    """The `Wait` of work in the user's own process, which stops in the end, to be resumed later."""
    if waits >= WAIT_SECONDS:
        raise StoreFullError(f"{error}. The same command then goes on")
    if not waits:
        logging.getLogger("evowalk").warning("Waiting up to %d s, as %s.", WAIT_SECONDS, error)
    time.sleep(1)
