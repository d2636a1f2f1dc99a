"""Starts the gRPC server with all its parts, and shuts them down in order."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from ..client.limits import MAX_REQUEST_BYTES
from ..client.security import Endpoint, host_and_port, loopback_endpoints
from ..core.errors import InputError
from ..core.execution.blas import single_threaded
from ..searches.migrations.job_descriptions import describe_earlier_jobs
from ..v1.job_service_pb2_grpc import add_JobServiceServicer_to_server
from ..v1.optimizer_service_pb2_grpc import add_OptimizerServiceServicer_to_server
from ..v1.study_service_pb2_grpc import add_StudyServiceServicer_to_server
from .access import Access
from .interceptor import CallInterceptor
from .logs import log
from .probe import add_probe_socket
from .reflection import add_reflection
from .resources import Resources
from .search_runner import SearchRunner
from .search_service import OptimizerService
from .settings import ServerSettings
from .study_runner import StudyRunner
from .study_service import StudyService
from .supervisor import Supervisor

_SERVICES = {
    "evowalk.v1.OptimizerService": add_OptimizerServiceServicer_to_server,
    "evowalk.v1.StudyService": add_StudyServiceServicer_to_server,
    "evowalk.v1.JobService": add_JobServiceServicer_to_server,
}
# How long calls, and then jobs, get to end when the server stops.
_GRACE_SECONDS, _SUSPEND_SECONDS = 1.0, 3.0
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


class _Handlers(OptimizerService, StudyService):
    """The RPCs of all three services."""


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
        token: What callers must present. Without one, only this account may call on loopback, and a server
            elsewhere makes its own.

    Raises:
        EvowalkError: The data folder or the port is in use, or a token or certificate is unfit.
    """
    access = Access(settings, token)
    with ExitStack() as stack:
        resources = Resources(settings)
        describe_earlier_jobs(stack.enter_context(resources.store))
        streams, metrics = resources.streams, resources.metrics
        supervisor = Supervisor(resources, [SearchRunner(resources), StudyRunner(resources)])
        threads = settings.max_streams + settings.max_searches + _SPARE_THREADS
        server = grpc.server(
            ThreadPoolExecutor(threads, thread_name_prefix="handler"),
            interceptors=[CallInterceptor(access, streams, metrics)],
            options=list(_OPTIONS.items()),
        )
        handlers, checks = _Handlers(resources, supervisor), health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        for name, add_to_server in _SERVICES.items():
            add_to_server(handlers, server)
            checks.set(name, health_pb2.HealthCheckResponse.SERVING)
        add_reflection(server, [*_SERVICES, health.SERVICE_NAME])

        port, loopback = _bind(server, settings, access.credentials)
        address = host_and_port(settings.host, port)
        add_probe_socket(server, port)
        metrics_port = settings.metrics_port
        if metrics_port is not None:
            metrics_port = metrics.publish(settings.metrics_host, metrics_port)

        # These run from last to first.
        stack.callback(log, "stopped")
        stack.enter_context(access.opened(loopback))
        stack.enter_context(single_threaded())
        stack.callback(supervisor.join, _SUSPEND_SECONDS)
        stack.callback(resources.processes.close)
        stack.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        stack.callback(resources.scheduler.close)
        stack.callback(supervisor.suspend_all)
        stack.callback(checks.enter_graceful_shutdown)
        stack.enter_context(streams.cancelling_stalled())

        supervisor.resume_all()
        server.start()
        log(
            "serving",
            address=address,
            tls=bool(access.credentials),
            token=access.rule == "token",
            admits=access.rule,
            cores=resources.scheduler.cores,
        )
        if access.credentials is None and not loopback:
            log("without TLS, tokens and searches cross the network in clear text", logging.WARNING)
        yield Listening(address, access.token_file, metrics_port)


def _bind(
    server: grpc.Server, settings: ServerSettings, credentials: grpc.ServerCredentials | None
) -> tuple[int, list[Endpoint]]:
    """Return the port, and the loopback addresses that the server is sure to hold."""

    def listen(host: object, port: int) -> int:
        at = host_and_port(host, port)
        try:
            return server.add_secure_port(at, credentials) if credentials else server.add_insecure_port(at)
        except RuntimeError:
            reason = f"cannot listen on {at}; stop what is using it, or choose another port or host"
            raise InputError("port", reason) from None

    # Given "localhost", gRPC would be content with either of its addresses, and not say which.
    hosts = [host for host, _ in loopback_endpoints(settings.host, settings.port)]
    port = listen(hosts[0] if hosts else settings.host, settings.port)
    held = [(host, port) for host in hosts[:1]]
    for host in hosts[1:]:
        with suppress(InputError):
            held.append((host, listen(host, port)))
    return port, held
