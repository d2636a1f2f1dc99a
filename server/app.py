"""Puts a server together, and takes it down in order."""

import logging
import os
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
from ..searches.store import Store
from ..searches.studies.stored import StudyStore
from ..v1 import optimizer_service_pb2, optimizer_service_pb2_grpc, study_service_pb2, study_service_pb2_grpc
from .admission import Admission
from .durable import DurableSearches
from .gate import Gate
from .logs import log
from .metrics import Metrics
from .reflection import add_reflection
from .scheduler import Scheduler
from .service import OptimizerService
from .settings import ServerSettings
from .streams import Streams
from .study_runs import DurableStudies
from .study_service import StudyService
from .watch import Watchers

# Threads for short calls, beyond those that streams and evaluations may hold.
_SPARE_THREADS = 64
_GRACE_SECONDS = 1.0
_SUSPEND_SECONDS = 3.0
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
        store = stack.enter_context(Store(settings.data, quota_bytes=_bytes(settings.quota_mb)))
        token_file = None
        if token is None and not is_loopback(settings.host):
            token_file = settings.data.absolute() / "token"
            token = generated_token(token_file)

        admission = Admission(settings.allow_env)
        memory = _bytes(settings.memory_mb) or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        scheduler = Scheduler(settings.cores or available_cores(), settings.max_searches, memory)
        streams = Streams(settings.max_streams, settings.stall_seconds)
        durable = DurableSearches(store, scheduler)
        metrics = _metrics(scheduler, streams)
        threads = settings.max_streams + settings.max_searches + _SPARE_THREADS
        server = grpc.server(
            ThreadPoolExecutor(threads, thread_name_prefix="handler"),
            interceptors=[Gate(token, streams, metrics)],
            options=list(_OPTIONS.items()),
        )
        service = OptimizerService(admission, scheduler, store, durable, Watchers(store, streams.__len__))
        optimizer_service_pb2_grpc.add_OptimizerServiceServicer_to_server(service, server)
        study_store = StudyStore(store.database)
        studies = DurableStudies(study_store, scheduler, admission, settings.cluster)
        study_service_pb2_grpc.add_StudyServiceServicer_to_server(StudyService(study_store, studies), server)
        names = [
            optimizer_service_pb2.DESCRIPTOR.services_by_name["OptimizerService"].full_name,
            study_service_pb2.DESCRIPTOR.services_by_name["StudyService"].full_name,
        ]
        checks = _add_health(server, names)
        add_reflection(server, [*names, health.SERVICE_NAME])

        address = _bind(server, settings, credentials)
        metrics_port = settings.metrics_port
        if metrics_port is not None:
            metrics_port = metrics.publish(settings.metrics_host, metrics_port)

        # These run from last to first.
        stack.callback(log, "stopped")
        stack.callback(durable.join, _SUSPEND_SECONDS)
        stack.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        stack.callback(studies.suspend_all)
        stack.callback(scheduler.close)
        stack.callback(checks.enter_graceful_shutdown)
        stack.enter_context(streams.policed())
        durable.resume(admission)
        studies.resume_all()
        server.start()
        log("serving", address=address, tls=bool(credentials), token=bool(token), cores=scheduler.cores)
        if credentials is None and not is_loopback(settings.host):
            log("without TLS, tokens and searches cross the network in clear text", logging.WARNING)
        yield Listening(address, token_file, metrics_port)


def _bytes(mebibytes: float | None) -> int | None:
    return None if mebibytes is None else max(1, int(mebibytes * 2**20))


def _metrics(scheduler: Scheduler, streams: Streams) -> Metrics:
    metrics = Metrics()
    metrics.gauge("searches", "Searches and evaluations admitted.", lambda: scheduler.jobs)
    metrics.gauge("searches_working", "Those that hold a core.", lambda: scheduler.working)
    metrics.gauge("searches_waiting", "Those that wait for a core.", lambda: scheduler.waiting)
    metrics.gauge("streams", "Streaming calls open.", streams.__len__)
    return metrics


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
