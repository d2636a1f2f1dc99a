"""The store of jobs: searches and studies in SQLite, and the ways to advance a stored search."""

from .ask_tell import Batch, ask, tell
from .errors import ConflictError, DamagedError, JobStateError, NotFoundError, StoreError, StoreFullError
from .leases import Lease, Leases
from .record import Failure, FailureKind, Job, SearchRecord, SearchState, StudyRecord
from .store import Store

__all__ = [
    "Batch",
    "ConflictError",
    "DamagedError",
    "Failure",
    "FailureKind",
    "Job",
    "JobStateError",
    "Lease",
    "Leases",
    "NotFoundError",
    "SearchRecord",
    "SearchState",
    "Store",
    "StoreError",
    "StoreFullError",
    "StudyRecord",
    "ask",
    "tell",
]
