"""The program of a worker process: takes pickled calls on standard input, and answers on standard output."""

import io
import os
import pickle
import random
import sys
import threading
import time
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn

import numpy as np

from ..errors import described
from .children import kill_tree, private_pipes
from .payload import PYTHON_VERSION, CodeError, Pickled, Raised, Request, dumps
from .script_state import restore_registrations

HEARTBEAT_SECONDS = 0.1


class _Function:
    """A payload's function, loaded. Its copies of random generators do not repeat other workers' draws."""

    def __init__(self, pickled: Pickled) -> None:
        self._function, state = _load(pickled)
        state.restore()
        _reseed([random, np.random, *(state.generators if pickled.is_noisy else ())])
        # Without noise they may only be there to make constant data, which all workers must agree on.
        self._unused = {} if pickled.is_noisy else {each: pickle.dumps(each) for each in state.generators}

    def __call__(self, *arguments: Any) -> Any:
        result = self._function(*arguments)
        for generator in [each for each, state in self._unused.items() if pickle.dumps(each) != state]:
            _reseed([generator])
            del self._unused[generator]
        return result


def main() -> NoReturn:
    """Answer each `Request` with the key of the function now loaded, and the call's pickled outcome."""
    # Opened so, they are binary on Windows too.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    private_pipes.update([requests, replies])
    # A function that prints or reads must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: SimpleQueue[Request] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    sent_at, key = 0.0, None

    def send(reply: Any) -> None:
        nonlocal sent_at
        replies.write(pickle.dumps(reply))
        replies.flush()
        sent_at = time.monotonic()

    def heartbeat() -> None:
        if time.monotonic() - sent_at > HEARTBEAT_SECONDS:
            send(None)

    while True:
        request = calls.get()
        try:
            if request.function:
                key = None
                function, key = _Function(request.function), request.key
            arguments = pickle.loads(request.arguments)
            heartbeat()
            outcome = dumps((function(heartbeat, *arguments), None))
        except BaseException as error:
            outcome = dumps((None, Raised(error)))
        sys.stdout.flush()
        send((key, outcome))


def _listen(requests: BinaryIO, calls: SimpleQueue[Request]) -> NoReturn:
    """Queue calls, and end the process with its parent, even in the middle of one."""
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        kill_tree(os.getpid())
        os._exit(0)


def _load(pickled: Pickled) -> tuple[Any, Any]:
    if pickled.python_version != PYTHON_VERSION:
        raise CodeError(f"it is for Python {pickled.python_version}, and a worker has {PYTHON_VERSION}")
    restore_registrations(pickled.registrations)
    fault = pickled.fault
    for data in pickled.attempts:
        try:
            unpickler = pickle.Unpickler(io.BytesIO(data))
            return unpickler.load(), unpickler.load()
        except Exception as error:
            fault = fault or (
                str(error) if isinstance(error, CodeError) else f"loading it {described(error)}"
            )
    raise CodeError(fault)


def _reseed(generators: list[Any]) -> None:
    for generator in generators:
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)().state
        else:
            generator.seed()


if __name__ == "__main__":
    main()
