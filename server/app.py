"""Puts a server together, and takes it down in order."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from ..client.limits import MAX_REQUEST_BYTES
from ..client.security import (
    MIN_TOKEN_LENGTH,
    checked_token,
    generated_token,
    is_loopback,
    server_credentials,
)
from ..core.errors import InputError
from ..core.workers import available_cores
from .gate import Gate
from .logs import log
from .metrics import Metrics
from .reflection import add_reflection
from .services import SERVICE_NAMES, open_store, running_services
from .settings import ServerSettings
from .streams import Streams

# Threads for short calls, beyond those that streams and evaluations may hold.
_SPARE_THREADS = 64
_OPTIONS = {
    # By default a second server would silently share the port, and get half the calls.
    "grpc.so_reuseport": 0,
    "grpc.max_receive_message_length": MAX_REQUEST_BYTES,
    # Find callers that have vanished or frozen.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 30_000,
    "grpc.http2.ping_timeout_ms": 30_000,
    "grpc.http2.max_pings_without_data": 0,
    # Never drop a caller for pings of its own.
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_ping_strikes": 0,
}


@dataclass(frozen=True)
class Listening:
    """Where a running server can be reached.

    Attributes:
        address: `host:port`.
        token_file: Where the token is, if the server chose it.
        metrics_port: The port of the metrics, if they are served.
    """

    address: str
    token_file: Path | None
    metrics_port: int | None


@contextmanager
def serving(settings: ServerSettings, token: str | None = None) -> Iterator[Listening]:
    """Serve for the length of the block. Unfinished searches are suspended, and resume at the next start.

    Args:
        settings: The operator's choices.
        token: What callers must present. Without one, a server off loopback makes its own.

    Raises:
        EvowalkError: The data folder or the port is in use, or a token or certificate is unfit.
    """
    credentials = server_credentials(settings.tls_cert, settings.tls_key, settings.tls_client_ca)
    if token is not None:
        token = checked_token(token, least=MIN_TOKEN_LENGTH)
    with ExitStack() as stack:
        store = stack.enter_context(open_store(settings))
        token_file = None
        if token is None and not is_loopback(settings.host):
            token_file = settings.data.absolute() / "token"
            token = generated_token(token_file)

        streams = Streams(settings.max_streams, settings.stall_seconds)
        metrics = Metrics()
        metrics.gauge("streams", "Streaming calls open.", streams.__len__)
        threads = settings.max_streams + settings.max_searches + _SPARE_THREADS
        server = grpc.server(
            ThreadPoolExecutor(threads, thread_name_prefix="handler"),
            interceptors=[Gate(token, streams, metrics)],
            options=list(_OPTIONS.items()),
        )
        names = list(SERVICE_NAMES)
        checks = _add_health(server, names)
        add_reflection(server, [*names, health.SERVICE_NAME])

        address = _bind(server, settings, credentials)
        metrics_port = settings.metrics_port
        if metrics_port is not None:
            metrics_port = metrics.publish(settings.metrics_host, metrics_port)

        # These run from last to first.
        stack.callback(log, "stopped")
        stack.enter_context(running_services(server, store, settings, streams, metrics))
        stack.callback(checks.enter_graceful_shutdown)
        stack.enter_context(streams.policed())
        log(
            "serving",
            address=address,
            tls=bool(credentials),
            token=bool(token),
            cores=settings.cores or available_cores(),
        )
        if credentials is None and not is_loopback(settings.host):
            log("without TLS, tokens and searches cross the network in clear text", logging.WARNING)
        yield Listening(address, token_file, metrics_port)


def _add_health(server: grpc.Server, names: list[str]) -> health.HealthServicer:
    checks = health.HealthServicer()
    for name in names:
        checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    return checks


def _bind(server: grpc.Server, settings: ServerSettings, credentials: grpc.ServerCredentials | None) -> str:
    host = settings.host.strip("[]")
    host = f"[{host}]" if ":" in host else host
    wanted = f"{host}:{settings.port}"
    try:
        port = (
            server.add_secure_port(wanted, credentials) if credentials else server.add_insecure_port(wanted)
        )
    except RuntimeError:
        reason = f"cannot listen on {wanted}; stop what is using it, or choose another port or host"
        raise InputError("port", reason) from None
    return f"{host}:{port}"
