"""A server that lives as long as its command. It has its own process, so that neither slows the other."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
import gymnasium

from ..core.errors import EvowalkError, InputError
from ..core.lazy import deferred
from ..searches.store.errors import InUseError
from ..server.logs import log_as_json
from ..server.settings import ServerSettings

_serving = deferred("evowalk.server.app:serving")


@contextmanager
def own_server(settings: ServerSettings) -> Iterator[str]:
    """Serve for the length of the block, and yield the address. The default port gives way if it is taken."""
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    # The user's `--import` may have registered these, which a new process would not know.
    envs = {name: gymnasium.registry[name] for name in settings.allow_env if name in gymnasium.registry}
    process = spawn.Process(target=_serve, args=(settings, cloudpickle.dumps(envs), theirs))
    process.start()
    theirs.close()
    try:
        if isinstance(answer := ours.recv(), EvowalkError):
            raise answer
        yield answer
    finally:
        ours.close()
        process.join()


def _serve(settings: ServerSettings, envs: bytes, command: Any) -> None:
    """Serve until the command closes its end of the pipe, as it does even when it is killed."""
    for name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], lambda *_: None)
    log_as_json("warning")
    gymnasium.registry.update(cloudpickle.loads(envs))
    with suppress(EOFError, OSError), ExitStack() as stack:
        try:
            command.send(_start(settings, stack))
        except EvowalkError as error:
            command.send(error)
        command.recv()


def _start(settings: ServerSettings, stack: ExitStack) -> str:
    try:
        return stack.enter_context(_serving(settings)).address
    except InUseError:
        remedy = "name another folder with --data, or join that server with --server"
        raise InUseError(f"{settings.data} is in use by another server or search; {remedy}") from None
    except InputError as error:
        if error.field != "port":
            raise
        if "port" in settings.model_fields_set:
            raise InputError("--server-port", error.reason) from None
        return _start(settings.replace(port=0), stack)
