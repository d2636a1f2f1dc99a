"""The program of a worker process: takes pickled calls on standard input, and answers on standard output."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn

import cloudpickle

from .errors import EvowalkError, TaskError, described

BEAT_SECONDS = 0.1


def main() -> NoReturn:
    """Answer each `(function, arguments)` with `function(beat, *arguments)`, until the input ends."""
    # Opened so, they are binary on Windows too.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A function that prints or reads must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    sent_at = 0.0

    def send(reply: Any) -> None:
        nonlocal sent_at
        replies.write(cloudpickle.dumps(reply))
        replies.flush()
        sent_at = time.monotonic()

    def beat() -> None:
        if time.monotonic() - sent_at > BEAT_SECONDS:
            send(None)

    while True:
        try:
            function, arguments = pickle.loads(calls.get())
            beat()
            result = function(beat, *arguments)
            sys.stdout.flush()
            send(result)
        except Exception as error:
            send(error if isinstance(error, EvowalkError) else TaskError(described(error)))


def _listen(requests: BinaryIO, calls: SimpleQueue[bytes]) -> NoReturn:
    """Queue calls, and end the process with its parent, even in the middle of one."""
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        if sys.platform != "win32":  # With the programs that it has started.
            with suppress(OSError):
                os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)


if __name__ == "__main__":
    main()
