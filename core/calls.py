"""Calls a user's function on several threads or processes at once. A cluster is a third such place."""

import pickle
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from .errors import InputError, TaskError, described
from .process import Process
from .shipping import CodeError, Shipment, pickled
from .workers import Workers


class Reply(NamedTuple):
    """What a call achieved, and the error, if any, that then ended it."""

    value: Any
    error: BaseException | None = None


class CrashError(TaskError):
    """A worker died during a call."""


class Calls(Protocol):
    """Somewhere to call one function, which returns a `Reply`.

    Attributes:
        is_here: Whether that is in this process.
    """

    is_here: bool

    def width(self) -> int:
        """Return how many calls can run at once."""

    def submit(self, *arguments: Any) -> Any:
        """Start a call, and return a future with the method `add_done_callback`."""

    def reply(self, future: Any) -> Reply:
        """Return the reply of a call that has ended, or raise a `CrashError`."""

    def close(self) -> None:
        """Abandon the calls under way, and release the workers."""


class Callers(Workers):
    """Workers that were asked for by name. Otherwise a user's function stays on the caller's thread.

    Args:
        calls: Given the function, opens the place to call it in.
    """

    def __init__(self, threads: int | None, calls: Callable[[Any], Calls]) -> None:
        super().__init__(threads)
        self.calls = calls


class ThreadCalls:
    """Calls on threads, which gain where the function waits or releases the GIL."""

    is_here = True

    def __init__(self, function: Any, count: int) -> None:
        self._function, self._count = function, count
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="evowalk-call")

    def width(self) -> int:
        return self._count

    def submit(self, *arguments: Any) -> Any:
        return self._threads.submit(self._function, *arguments)

    def reply(self, future: Any) -> Reply:
        return future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class ProcessCalls(ThreadCalls):
    """Calls in spawned processes, each of which is sent the function once, and is replaced if it dies."""

    is_here = False

    def __init__(self, function: Any, count: int) -> None:
        super().__init__(self._call, count)
        self._shipment = shipped(function, "workers")
        self._processes: list[Process] = []
        self._idle: list[tuple[Process, Shipment | None]] = []

    def submit(self, *arguments: Any) -> Any:
        if not self._idle:
            self._processes.append(process := Process())
            self._idle.append((process, self._shipment))
        return super().submit(*self._idle.pop(), arguments)

    def close(self) -> None:
        super().close()
        for process in self._processes:
            process.kill()

    def _call(self, process: Process, shipment: Shipment | None, arguments: tuple[Any, ...]) -> Reply:
        try:
            reply = process.call(_call_in_process, (shipment, arguments))
        except CodeError as error:
            raise InputError("workers", f"a process cannot run your function: {error}; use threads") from None
        except TaskError as error:
            process.kill()
            raise CrashError(str(error)) from None
        self._idle.append((process, None))
        return received(reply)


def shipped(function: Any, field: str) -> Shipment:
    """Return a function ready for other processes, or raise an `InputError` that names `field`."""
    shipment = Shipment(function)
    if shipment.is_empty:
        remedy = "open files, locks and connections inside it, or use threads"
        raise InputError(field, f"your function cannot be sent to a process: {shipment.fault}; {remedy}")
    return shipment


def call_shipped(shipment: Shipment, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """In a worker, make a call, and return what `received` takes."""
    value, error = shipment.load()(*arguments)
    if error is None:
        return (value,)
    data = b""
    with suppress(Exception):
        data = pickled(error, copy_modules=False)
    return value, data, described(error), "".join(traceback.format_exception(error))


def received(sent: tuple[Any, ...]) -> Reply:
    """Return a worker's reply, with the function's own error if that could make the journey."""
    if len(sent) == 1:
        return Reply(*sent)
    value, data, description, trace = sent
    error: BaseException = TaskError(f"the function {description}")
    with suppress(Exception):
        error = pickle.loads(data)
    error.__cause__ = TaskError(f"in a worker:\n{trace}")
    return Reply(value, error)


# In a worker process, the function that it was sent.
_kept: list[Shipment] = []


def _call_in_process(beat: Any, shipment: Shipment | None, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    if shipment:
        _kept[:] = [shipment]
    return call_shipped(_kept[0], arguments)
