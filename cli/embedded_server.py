"""The server that `evowalk ui` starts. It has its own process, so that searches do not slow the pages."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..core.errors import CancelledError, InputError
from ..core.execution.processes import CrashError, ProcessWorker
from ..core.execution.threads import Pause
from ..core.lazy import deferred
from ..searches.store.errors import InUseError
from ..server.logs import log_as_json
from ..server.settings import ServerSettings

_serving = deferred("evowalk.server.app:serving")
# Holds the server open between calls, in the server's process.
_running = ExitStack()


@contextmanager
def embedded_server(settings: ServerSettings) -> Iterator[str]:
    """Serve for the length of the block, and yield the address. The default port gives way if it is taken."""
    worker = ProcessWorker()
    try:
        yield worker.call(_serve, settings)
    finally:
        with suppress(CrashError, CancelledError):
            worker.call(_shut_down)
        worker.stop()


def _serve(pause: Pause, settings: ServerSettings) -> str:
    log_as_json("warning")
    return _start(settings)


def _shut_down(pause: Pause) -> None:
    _running.close()


def _start(settings: ServerSettings) -> str:
    try:
        return _running.enter_context(_serving(settings)).address
    except InUseError:
        remedy = "name another folder with --data, or join that server with --server"
        raise InUseError(f"{settings.data} is in use by another server or search; {remedy}") from None
    except InputError as error:
        if error.field != "port":
            raise
        if "port" in settings.model_fields_set:
            raise InputError("--server-port", error.reason) from None
        return _start(settings.replace(port=0))
