"""Opens the data folder, and puts the services on a gRPC server."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import grpc

from ..core.execution.blas import single_threaded
from ..core.workers import available_cores, available_memory
from ..searches.migrations.job_descriptions import describe_earlier_jobs
from ..searches.store import Store
from ..v1 import job_service_pb2_grpc, optimizer_service_pb2_grpc, study_service_pb2_grpc
from .admission import Admission
from .job_service import JobService
from .metrics import Metrics
from .scheduler import Scheduler
from .search_runner import SearchRunner
from .search_service import OptimizerService
from .settings import ServerSettings
from .streams import Streams
from .study_runner import StudyRunner
from .study_service import StudyService
from .supervisor import JobRunner, Supervisor
from .watch import Watchers
from .worker_processes import WorkerProcesses

SERVICE_NAMES = ("evowalk.v1.OptimizerService", "evowalk.v1.StudyService", "evowalk.v1.JobService")
_GRACE_SECONDS = 1.0
_SUSPEND_SECONDS = 3.0


def open_store(settings: ServerSettings) -> Store:
    """Take hold of the data folder."""
    return Store(settings.data, quota_bytes=_bytes(settings.quota_mb), reserve=True)


@contextmanager
def running_services(
    server: grpc.Server, store: Store, settings: ServerSettings, streams: Streams, metrics: Metrics
) -> Iterator[None]:
    """Resume the stored work and start `server`. At the end of the block, suspend and stop them."""
    admission = Admission(settings)
    describe_earlier_jobs(store)
    memory = _bytes(settings.memory_mb) or available_memory() // 2
    scheduler = Scheduler(settings.cores or available_cores(), settings.max_searches, memory)
    metrics.gauge("searches", "Searches and evaluations admitted.", lambda: scheduler.admitted)
    metrics.gauge("searches_working", "Those that hold a core.", lambda: scheduler.working)
    metrics.gauge("searches_waiting", "Those that wait for a core.", lambda: scheduler.waiting)
    metrics.gauge("stored_bytes", "The room that stored jobs take.", lambda: store.database.used_bytes)
    processes = WorkerProcesses(scheduler)
    metrics.gauge("helped_turns", "Turns that helper processes have taken.", lambda: processes.turns)
    runners: list[JobRunner] = [
        SearchRunner(store, admission, metrics, processes),
        StudyRunner(store, admission, metrics, processes, settings),
    ]
    supervisor = Supervisor(store, scheduler, metrics, runners)
    watchers = Watchers(store, streams.__len__)
    service = OptimizerService(admission, scheduler, store, supervisor, watchers, metrics, processes)
    optimizer_service_pb2_grpc.add_OptimizerServiceServicer_to_server(service, server)
    study_service_pb2_grpc.add_StudyServiceServicer_to_server(StudyService(store, supervisor), server)
    job_service_pb2_grpc.add_JobServiceServicer_to_server(JobService(store, service.message), server)
    with ExitStack() as stack:
        stack.enter_context(single_threaded())
        # These run from last to first.
        stack.callback(supervisor.join, _SUSPEND_SECONDS)
        stack.callback(processes.close)
        stack.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        stack.callback(scheduler.close)
        stack.callback(supervisor.suspend_all)
        supervisor.resume_all()
        server.start()
        yield


def _bytes(mebibytes: float | None) -> int | None:
    return None if mebibytes is None else max(1, int(mebibytes * 2**20))
