"""Stops a thread that is stuck, by raising an exception in it at a place where that does no harm."""

import ctypes
import dis
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from itertools import starmap
from types import FrameType

from ..errors import Interrupt

# How long a cancelled call may take to reach its next pause, before it is interrupted.
GRACE_SECONDS = 0.5
# How soon to look again at a thread that was in a place where it must not be interrupted.
RETRY_SECONDS = 0.01

# An exception in these, or in anything that they call, could leave what all threads share half changed.
_LOADERS = ("importlib.", "numba.", "llvmlite.")
# These give a lock or another resource back, and must run to their end.
_RELEASERS = {"__exit__", "__del__", "release", "_releaseLock"}
# These take one, and would leak it if an exception came before they return.
_ACQUIRERS = {"__enter__", "acquire", "_acquireLock"}
# These hand work from thread to thread. What they call may be interrupted, but not their own lines.
_COORDINATORS = (
    *("threading.", "queue.", "concurrent.", "contextlib."),
    *("evowalk.core.execution.", "evowalk.searches.", "evowalk.server."),
)
# Every wait for an event, a queue or a future sleeps in this `try`, which is made to survive Ctrl-C.
_WAIT = threading.Condition.wait.__code__
_WAIT_TRY = dis.Bytecode(_WAIT).exception_entries[0]  # type: ignore[attr-defined]


def interrupt(thread: threading.Thread, is_stuck: Callable[[], bool]) -> None:
    """Raise `Interrupt` in a thread, as Ctrl-C would in the main one, for as long as it `is_stuck`.

    This returns at once. The exception arrives when the thread next runs Python code.
    """

    def insist() -> None:
        time.sleep(GRACE_SECONDS)
        while is_stuck():
            time.sleep(GRACE_SECONDS if _try_to_raise(thread.ident or 0, is_stuck) else RETRY_SECONDS)

    with suppress(RuntimeError):  # Python is exiting, which ends the thread too.
        threading.Thread(target=insist, name="evowalk-interrupt", daemon=True).start()


def _try_to_raise(ident: int, is_stuck: Callable[[], bool]) -> bool:
    """Raise in a thread if it stands in a safe place, and return whether it did."""
    if not (frame := sys._current_frames().get(ident)):
        return False
    offset = frame.f_lasti
    if not (_is_safe(frame, offset) and is_stuck()):
        return False
    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    thread, error = ctypes.c_ulong(ident), ctypes.py_object(Interrupt)
    # The thread may have moved on. Python switches threads only at calls and loops, so unpacking takes
    # a last look after which nothing else runs until the exception is set.
    (frames,) = starmap(sys._current_frames, [()])
    if ident in frames and frames[ident] is frame and frame.f_lasti == offset:
        raise_in(thread, error)
        return True
    return False


def _is_safe(innermost: FrameType, offset: int) -> bool:
    for frame, _ in traceback.walk_stack(innermost):
        if frame.f_code.co_name in _RELEASERS or _is_in(frame, _LOADERS):
            return False
    if innermost.f_code is _WAIT:
        return _WAIT_TRY.start <= offset < _WAIT_TRY.end
    return not (innermost.f_code.co_name in _ACQUIRERS or _is_in(innermost, _COORDINATORS))


def _is_in(frame: FrameType, packages: tuple[str, ...]) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(packages)
