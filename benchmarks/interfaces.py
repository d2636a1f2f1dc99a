"""Times one piece of work through an interface, for the cells of the width benchmark. Needs Linux."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

from harness import best_seconds

from evowalk.core.execution.workers import Workers

KERNEL_CALLS = {"evaluate", "measure", "gradient", "curvature", "descend", "long_run_fitness"}
# The command, made to report its own peak memory: a parent's figure for a child includes the parent.
COMMAND = (
    "import atexit, sys; from evowalk.cli.main import main; "
    "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); main()"
)


class Interfaces:
    """Each method returns a cell: the time, and the peak memory of the process that did the work."""

    def __init__(self, server, cluster):
        self.folder, self.client, self.address = server.data.parent, server.client(), server.address
        self.cluster = cluster.scheduler_address
        self._server_id, self._worker_id = server.process.pid, next(iter(cluster.workers.values())).pid

    def python(self, work):
        return _warm(work, os.getpid())

    def grpc(self, work):
        return _warm(work, self._server_id)

    def dask(self, work):
        return _warm(work, self._worker_id)

    def command(self, *arguments, **variables):
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr.partition("Name:")[0]
        return _cell(time.perf_counter() - start, done.stderr)


def seconds_outside_kernel(task, work):
    """Return the seconds outside the task's own calls, and their share, in the fastest of three runs."""
    inside, depth, runs = 0.0, 0, []

    def timed(method):
        def call(*arguments):
            nonlocal inside, depth
            depth, start = depth + 1, time.perf_counter()
            result = method(*arguments)
            depth -= 1
            inside += 0 if depth else time.perf_counter() - start
            return result

        return call

    with closing(task.problem(Workers(1))) as problem, ExitStack() as stack:
        for name in KERNEL_CALLS.intersection(dir(problem)):
            stack.enter_context(patch.object(type(problem), name, timed(getattr(type(problem), name))))
        for _ in range(3):
            inside, start = 0.0, time.perf_counter()
            work()
            runs.append((time.perf_counter() - start, inside))
    total, inside = min(runs)
    return total - inside, 1 - inside / total


def _warm(work, process_id):
    process = Path(f"/proc/{process_id}")
    (process / "clear_refs").write_text("5")
    [seconds] = best_seconds(work, repeats=2)
    return _cell(seconds, (process / "status").read_text())


def _cell(seconds, status):
    megabytes = int(status.rpartition("VmHWM:")[2].split()[0]) / 1024
    return f"{seconds * 1e3:,.{0 if seconds > 0.01 else 2}f} ms, {megabytes:.0f} MB"
