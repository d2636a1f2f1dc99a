"""A worker that is a thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, TypeAlias

from ..errors import CancelledError, Interrupt
from .interrupts import interrupt

# The first argument of every call that a worker makes. Calling it shows that the call is alive, and raises
# `CancelledError` if the call is no longer wanted.
Pause: TypeAlias = Callable[[], None]

POLL_SECONDS = 0.1


class Worker:
    """Makes one call after another on its own thread. Subclasses pass each call on to another place.

    The thread is a daemon, so a call that is stuck never delays the exit.

    Attributes:
        is_ready: Whether a call would start at once.
        stopped_by: The error that ended this worker. Every later call raises it too.
    """

    is_ready = True

    def __init__(self) -> None:
        self.stopped_by: BaseException | None = None
        self._is_calling = False
        self._calls: SimpleQueue[Any] = SimpleQueue()
        self._future: Future[Any] = Future()
        self._future.set_result(None)
        self._thread = threading.Thread(target=self._serve, name="evowalk-worker", daemon=True)
        self._thread.start()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start `function(pause, *arguments)`. The call before it must have ended."""
        self._future = future = Future[Any]()
        self._calls.put((future, copy_context(), function, arguments))
        if self.stopped_by:
            self.stop()
        return future

    def call(self, function: Callable[..., Any], *arguments: Any, pause: Pause = lambda: None) -> Any:
        """Make a call and return its result. See `wait`."""
        self.submit(function, *arguments)
        return self.wait(pause)

    def wait(self, pause: Pause) -> Any:
        """Return the result of the last call. Call `pause` meanwhile and, if that raises, stop the worker."""
        try:
            while not self._future.done():
                try:
                    self._future.exception(POLL_SECONDS)
                except TimeoutError:
                    pause()
        except BaseException:
            self.stop()
            raise
        return self._future.result()

    def stop(self, error: BaseException | None = None) -> None:
        """From any thread, end the worker. The call under way raises `error`, or `CancelledError`."""
        self.stopped_by = self.stopped_by or error or CancelledError("the work was stopped")
        with suppress(InvalidStateError):  # No call is under way.
            self._future.set_exception(self.stopped_by)
        self._calls.put(None)
        if self._is_calling:
            interrupt(self._thread, lambda: self._is_calling and self._thread.is_alive())

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self._is_calling = True
        try:
            self._pause()
            return function(self._pause, *arguments)
        finally:
            self._is_calling = False

    def _pause(self) -> None:
        if self.stopped_by:
            raise CancelledError("the work was stopped")

    def _serve(self) -> None:
        with suppress(Interrupt):  # One that came too late.
            while (call := self._calls.get()) and not self.stopped_by:
                self._make(*call)
                del call

    def _make(self, future: Future[Any], context: Any, function: Any, arguments: tuple[Any, ...]) -> None:
        with suppress(InvalidStateError):  # It was stopped meanwhile.
            try:
                result = context.run(self._run, function, arguments)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(result)
