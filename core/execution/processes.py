"""A worker that is a process.

The pools of `multiprocessing` and pebble run the user's script again in each worker, and loky's can neither
end a single call nor tell which call killed a worker.
"""

import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..errors import TaskError
from .blas import ONE_THREAD
from .children import ChildProcess
from .payload import Payload, Request, dumps, result_of
from .threads import POLL_SECONDS, Worker

# Starting Python on a busy machine is not the task's fault.
STARTUP_SECONDS = 60.0


class CrashError(TaskError):
    """A worker died during a call."""


class HangError(TaskError):
    """A call went too long without calling its `pause`."""


class ProcessWorker(Worker):
    """Makes calls in a spawned process. A function that is a `Payload` is sent once for all its calls.

    Args:
        timeout_seconds: How long a call may go without calling its `pause`.
        idle_seconds: How long it waits for a call before it stops.
    """

    is_ready = False

    def __init__(self, timeout_seconds: float = math.inf, idle_seconds: float = math.inf) -> None:
        search_path = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        command = [sys.executable, "-P", "-m", f"{__package__}.process_main"]
        self._process: Any = ChildProcess(command, os.environ | ONE_THREAD | search_path)
        self._timeout_seconds, self._idle_seconds = timeout_seconds, idle_seconds
        self._quiet_seconds = -STARTUP_SECONDS
        self._loaded_key: str | None = None
        self._stopping = threading.RLock()
        super().__init__()
        threading.Thread(target=self._watch, name="evowalk-watcher", daemon=True).start()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        self._quiet_seconds = min(self._quiet_seconds, 0.0)
        call = super().submit(function, *arguments)
        call.add_done_callback(lambda call: setattr(self, "is_ready", True))
        return call

    def stop(self, error: BaseException | None = None) -> None:
        with self._stopping:
            if not self.stopped_by:
                self._process.kill_tree()
            super().stop(error)

    def exchange(self, request: Request) -> bytes:
        """Send a pickled call, and return its pickled outcome. Only this worker's thread may."""
        try:
            is_loaded = request.key == self._loaded_key
            pickle.dump(request._replace(function=None) if is_loaded else request, self._process.stdin)
            self._process.stdin.flush()
            while (reply := pickle.load(self._process.stdout)) is None:
                self._quiet_seconds = 0.0
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop(self._crash())
            raise
        self._loaded_key, outcome = reply
        self._quiet_seconds = 0.0
        return outcome

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        payload = function if isinstance(function, Payload) else Payload(function)
        return result_of(self.exchange(Request(payload.key, payload.pickled, dumps(arguments))))

    def _serve(self) -> None:
        with suppress(OSError), self._process.stdout, self._process.stdin:  # Closing flushes, to nobody.
            super()._serve()

    def _watch(self) -> None:
        """Stop if the process hangs, is long idle, or has died while its children hold its pipes open."""
        while not self.stopped_by:
            time.sleep(POLL_SECONDS)
            self._quiet_seconds += POLL_SECONDS  # Counted and not timed, to leave out time spent suspended.
            if self._process.poll() is not None:
                self.stop(self._crash())
            elif self._future.done() and self._quiet_seconds > self._idle_seconds:
                self.stop(CrashError("found its worker retired"))
            elif not self._future.done() and self._quiet_seconds > self._timeout_seconds:
                self.stop(HangError(f"did not answer for {self._timeout_seconds:g} s"))

    def _crash(self) -> CrashError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10 * POLL_SECONDS)
        return CrashError(f"ended its process, with exit status {self._process.returncode}")
