"""Runs analyses and draws pictures in worker processes, and stops them when nobody waits any longer."""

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

# Of the web server's threads, so many may wait for slow work. The others are kept for quick pages.
MAX_WAITING = 10
_MAX_PROCESSES, _IDLE_SECONDS = 4, 600.0


class WorkerPool:
    """A few worker processes, each started when all the others are busy."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(MAX_WAITING)
        self._idle: LifoQueue[ProcessWorker | None] = LifoQueue()
        for _ in range(_MAX_PROCESSES):
            self._idle.put(None)

    def call(self, function: Callable[[], Any], pause: Pause) -> Any:
        """Return what a function gives in a worker. If `pause` raises meanwhile, the work is stopped."""
        if not self._places.acquire(blocking=False):
            abort(429, "Many analyses and pictures are under way. Close some of their pages, and reload.")
        try:
            worker = self._take(pause)
            try:
                if worker is None or worker.stopped_by:
                    worker = ProcessWorker(idle_seconds=_IDLE_SECONDS)
                return worker.call(Payload(partial(_call, function)), pause=pause)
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


def in_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a worker, for as long as the browser waits for the current request."""
    has_left = request.environ.get("waitress.client_disconnected", bool)

    def pause() -> None:
        if has_left():
            raise CancelledError("the browser has left")

    return current_app.config["WORKER_POOL"].call(partial(function, *arguments), pause)


def _call(function: Callable[[], Any], pause: Pause) -> Any:
    try:
        return function()
    except Exception as error:
        raise registry.as_task_error(error) from None
