"""Starts programs that cannot outlive this process. As a script, it kills the process tree of a given id."""

import os
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

# The read ends when this process does, however that happens. Python is started only then.
_WATCHDOG = ["/bin/sh", "-c", 'read -r line || exec "$@"', "evowalk-watchdog", sys.executable, "-P", __file__]
# Pipes whose closing tells another process that this one has ended. A forked child must not hold them open.
private_pipes: weakref.WeakSet[Any] = weakref.WeakSet()


class ChildProcess(subprocess.Popen[bytes]):
    """A program with pipes for its input and output. Until `release`, it dies if this process does.

    It has a session of its own, so Ctrl-C is for this process to act on.
    """

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._parent_id, self._watchdog = os.getpid(), None
        super().__init__(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        if sys.platform != "win32":
            try:
                self._watchdog = subprocess.Popen(
                    [*_WATCHDOG, str(self.pid)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError:
                self.kill_tree()
                raise
            private_pipes.add(self._watchdog.stdin)

    def kill_tree(self) -> None:
        """Kill the program, and all that it has started."""
        if os.getpid() == self._parent_id:
            kill_tree(self.pid)
            self.wait()
            self.release()

    def release(self) -> None:
        """Stop watching a program that has ended."""
        watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            with watchdog:
                watchdog.kill()


def kill_tree(process_id: int) -> None:
    """Kill a process, its descendants, and the orphans in its process group."""
    import psutil  # Slow to import.

    tree = []
    with suppress(psutil.Error):
        root = psutil.Process(process_id)
        tree = [root, *root.children(recursive=True)]
    # Parents first, so that none replaces a child. But a process that kills its own tree must go last.
    for process in tree[1:] if process_id == os.getpid() else tree:
        with suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process_id, signal.SIGKILL)


def _close_private_pipes() -> None:
    # The descriptors stay taken, since their file objects will close them later.
    with Path(os.devnull).open("r+b", buffering=0) as nothing:
        for pipe in private_pipes:
            with suppress(ValueError):  # It is closed already.
                os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)


if __name__ == "__main__":
    kill_tree(int(sys.argv[1]))
elif sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_private_pipes)
