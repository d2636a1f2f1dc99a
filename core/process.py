"""A pool of spawned worker processes that can be watched and killed.

`multiprocessing` does not fit: its spawned children run the user's script again, and its pools cannot end a
call that hangs.
"""

import math
import os
import pickle
import signal
import subprocess
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import cloudpickle

from .errors import EvowalkError, TaskError
from .workers import Workers

POLL_SECONDS = 0.1
# Work that has killed its worker this often is not tried again.
MAX_CRASHES = 3
# Starting Python on a busy machine is not the task's fault.
STARTUP_SECONDS = 60.0
# The processes are the parallelism, and one thread each keeps sums in one order.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class ProcessPool:
    """Makes calls in up to `workers.threads` processes, started when first needed.

    Args:
        name: What they run, for error messages.
        workers: The number of processes, and the hook to call while waiting.
        timeout_seconds: How long a function may go without calling its `beat`.
    """

    def __init__(self, name: str, workers: Workers, timeout_seconds: float = math.inf) -> None:
        self._name, self._workers, self._timeout_seconds = name, workers, timeout_seconds
        self._processes: list[Process] = []
        self._threads = ThreadPoolExecutor(workers.threads, thread_name_prefix="evowalk-process")

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Return `function(beat, *arguments)`, which must not be `None`, for the arguments of each call.

        Raises:
            TaskError: A call raised, hung or ended its process.
        """
        waiting, futures = deque(calls), []
        running: dict[Future[Any], Process] = {}
        processes = self._processes
        try:
            processes += (Process() for _ in range(len(processes), min(self._workers.threads, len(calls))))
            idle = list(processes)
            while waiting or running:
                self._workers.pause()
                while waiting and idle:
                    futures.append(self._threads.submit(idle[-1].call, function, waiting.popleft()))
                    running[futures[-1]] = idle.pop()
                for future in self._watch(running):
                    future.result()
                    idle.append(running.pop(future))
        except BaseException as error:
            self._processes = processes  # Another thread may have closed the pool as one started.
            self.close()
            if isinstance(error, TaskError):
                raise TaskError(f"{self._name} {error}") from None
            raise
        return [future.result() for future in futures]

    def close(self) -> None:
        """End the processes, from any thread. Another `map` would start new ones."""
        processes, self._processes = self._processes, []
        for process in processes:
            process.kill()

    def _watch(self, running: dict[Future[Any], "Process"]) -> set[Future[Any]]:
        """Wait a moment, and return the calls that have ended."""
        started = time.monotonic()
        done, pending = wait(running, POLL_SECONDS, FIRST_COMPLETED)
        # Capped, so that time spent suspended does not count.
        watched, limit = min(time.monotonic() - started, POLL_SECONDS), self._timeout_seconds
        for future in pending:
            running[future].silence += watched
            if running[future].silence > limit:
                remedy = "if it is only slow, raise task.timeout_seconds"
                raise TaskError(f"did not answer for {limit:g} s; {remedy}")
        return done


class Process:
    """Makes one call at a time, and ends with this object or this program."""

    def __init__(self) -> None:
        self.silence = -STARTUP_SECONDS
        self._child: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.process_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Ctrl-C is for the parent to act on. The second is Windows' way to say so.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.kill = weakref.finalize(self, _end, self._child)

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        # Pickled twice, so that a call which cannot be loaded is an error and not the end of the input.
        request, reply = cloudpickle.dumps((function, arguments)), None
        try:
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
            while reply is None:
                reply = pickle.load(self._child.stdout)
                self.silence = 0.0
        except (EOFError, OSError, pickle.UnpicklingError):
            raise TaskError(f"ended its process, with exit status {self._child.wait()}") from None
        if isinstance(reply, EvowalkError):
            raise reply
        return reply


def _end(child: Any) -> None:
    if sys.platform != "win32":  # With the programs that it has started, which Ctrl-C does not reach.
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()
    for pipe in (child.stdin, child.stdout):
        with suppress(OSError):  # Closing flushes, and nobody is reading.
            pipe.close()
