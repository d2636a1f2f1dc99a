"""The parts of a running server that its handlers and its jobs all use."""

from ..core.execution.workers import available_cores, available_memory
from ..searches.store import Store
from .admission import Admission
from .metrics import Metrics
from .scheduler import Scheduler
from .settings import ServerSettings
from .streams import Streams
from .worker_processes import WorkerProcesses


class Resources:
    """Builds the parts from the operator's settings. The caller closes the `store`."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.admission = Admission(settings)
        self.streams = Streams(settings.max_streams, settings.stall_seconds)
        memory = _bytes(settings.memory_mb) or available_memory() // 2
        self.scheduler = Scheduler(settings.cores or available_cores(), settings.max_searches, memory)
        self.processes = WorkerProcesses(self.scheduler)
        self.metrics = Metrics()
        self.store = Store(settings.data, quota_bytes=_bytes(settings.quota_mb), reserve=True)

        gauge = self.metrics.gauge
        gauge("streams", "Streaming calls open.", self.streams.__len__)
        gauge("searches", "Searches and evaluations admitted.", lambda: self.scheduler.admitted)
        gauge("searches_working", "Those that hold a core.", lambda: self.scheduler.working)
        gauge("searches_waiting", "Those that wait for a core.", lambda: self.scheduler.waiting)
        gauge("stored_bytes", "The space that stored jobs take.", lambda: self.store.database.used_bytes)
        gauge("helped_turns", "Turns that worker processes have taken.", lambda: self.processes.turns)


def _bytes(mebibytes: float | None) -> int | None:
    return None if mebibytes is None else max(1, int(mebibytes * 2**20))
