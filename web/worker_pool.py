"""Runs analyses and draws pictures in worker processes, and stops them when nobody waits any longer."""

import gc
import logging
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, LifoQueue
from typing import Any

from flask import abort, current_app, request

from ..core import registry
from ..core.errors import CancelledError
from ..core.execution.payload import Payload
from ..core.execution.processes import ProcessWorker
from ..core.execution.threads import POLL_SECONDS, Pause
from ..core.notices import collected_notices

_IDLE_SECONDS = 600.0
# With Python's default, collecting takes a fifth of the time of tracing a changed model.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class WorkerPool:
    """A few worker processes, each started when all the others are busy.

    Args:
        max_waiting: The web server's threads that may wait for it. The others are kept for quick pages.
    """

    def __init__(self, processes: int, max_waiting: int) -> None:
        self._places = threading.Semaphore(max_waiting)
        self._idle: LifoQueue[ProcessWorker | None] = LifoQueue()
        for _ in range(processes):
            self._idle.put(None)

    def call(self, function: Payload, arguments: tuple[Any, ...], pause: Pause) -> Any:
        """Return what a function gives in a worker. If `pause` raises meanwhile, the work is stopped."""
        if not self._places.acquire(blocking=False):
            abort(429, "Other slow work comes first. Wait for it to end, or close its pages.")
        try:
            worker = self._take(pause)
            try:
                if worker is None or worker.stopped_by:
                    worker = ProcessWorker(idle_seconds=_IDLE_SECONDS)
                return worker.call(function, *arguments, pause=pause)
            finally:
                self._idle.put(worker)
        finally:
            self._places.release()

    def _take(self, pause: Pause) -> ProcessWorker | None:
        while True:
            pause()
            try:
                return self._idle.get(timeout=POLL_SECONDS)
            except Empty:
                continue


def sendable(function: Callable[..., Any], *arguments: Any) -> Payload:
    """Bind a function's first arguments. A worker that is given it again keeps all that it has compiled."""
    return Payload(partial(_call, partial(function, *arguments)))


def view_in_worker(function: Callable[..., dict[str, Any]], *arguments: Any, **where: str) -> dict[str, Any]:
    """Like `in_worker`, for a template's values. The function's warnings join them as `notices`."""
    return in_worker(_with_notices, function, *arguments, **where)


def _with_notices(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    with collected_notices() as notices:
        return function(*arguments) | {"notices": notices}


def in_worker(function: Callable[..., Any], *arguments: Any, pool: str = "others") -> Any:
    """Call a function in a worker, for as long as the browser waits for the current request."""
    has_left = request.environ.get("waitress.client_disconnected", bool)

    def pause() -> None:
        if has_left():
            raise CancelledError("the browser has left")

    if not isinstance(function, Payload):
        function, arguments = sendable(function, *arguments), ()
    return current_app.config["POOLS"][pool].call(function, arguments, pause)


def _call(function: Callable[..., Any], pause: Pause, *arguments: Any) -> Any:
    logging.getLogger("evowalk").setLevel(logging.INFO)  # As in the command, so that pages get all notices.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return function(*arguments)
    except Exception as error:
        raise registry.as_task_error(error) from None
