"""The program of a worker process: takes pickled calls on standard input, and answers on standard output."""

import gc
import io
import os
import pickle
import random
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn

import numpy as np

from ..errors import described
from ..stamps import is_installed
from .children import kill_tree, private_pipes
from .payload import PYTHON_VERSION, CodeError, Pickled, Raised, Request, dumps
from .script_state import restore_registrations

HEARTBEAT_SECONDS = 0.1


_GENERATORS = (np.random.BitGenerator, np.random.RandomState, random.Random)
_FIRST_ENVIRONMENT, _FIRST_SEARCH_PATH = dict(os.environ), list(sys.path)


class _Function:
    """A payload's function, loaded. Its random generators do not repeat the draws of other workers'."""

    def __init__(self, pickled: Pickled) -> None:
        self._function, state = _load(pickled)
        state.restore()
        self._is_noisy, self._calls = pickled.is_noisy, 0
        _reseed([random, np.random])
        # Without noise they may only be there to make constant data, which all workers must agree on.
        self._unused = {} if self._is_noisy else {each: pickle.dumps(each) for each in _generators()}
        self._reseeded: set[Any] = set()

    def __call__(self, *arguments: Any) -> Any:
        # The first calls may make more generators, or import them.
        if self._is_noisy and self._calls < 3:
            _reseed(new := set(_generators()) - self._reseeded)
            self._reseeded |= new
        self._calls += 1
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
        try:
            replies.write(pickle.dumps(reply))
            replies.flush()
        except OSError:
            _exit()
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
        _exit()


def _exit() -> NoReturn:
    kill_tree(os.getpid())
    os._exit(0)


def _load(pickled: Pickled) -> tuple[Any, Any]:
    if pickled.python_version != PYTHON_VERSION:
        raise CodeError(f"it is for Python {pickled.python_version}, and a worker has {PYTHON_VERSION}")
    _enter_surroundings(pickled)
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


def _enter_surroundings(pickled: Pickled) -> None:
    """Take the script's folder and variables. Forget users' modules, which may have been edited since."""
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") and not is_installed(name):
            del sys.modules[name]
    os.environ.clear()
    os.environ.update(_FIRST_ENVIRONMENT | dict(pickled.environment))
    sys.path[:] = dict.fromkeys([*_FIRST_SEARCH_PATH, *pickled.search_path])
    with suppress(OSError):  # A cluster's machine may lack it.
        os.chdir(pickled.folder)
    restore_registrations(pickled.registrations)


def _generators() -> list[Any]:
    """Return the random generators in this process, wherever they are kept, but for the global ones."""
    shared = {random.seed.__self__, np.random.rand.__self__, np.random.get_bit_generator()}  # type: ignore[attr-defined]
    seeded = (each for each in gc.get_objects() if issubclass(type(each), _GENERATORS))
    return [each for each in seeded if not (each in shared or isinstance(each, random.SystemRandom))]


def _reseed(generators: Iterable[Any]) -> None:
    for generator in generators:
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)().state
        else:
            generator.seed()


if __name__ == "__main__":
    main()
