"""A job's record: its state, progress and best result, without its spec, history or checkpoint."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Self

from ...core.errors import EvowalkError, InputError
from ...core.generation import Generation, StopReason, Summary
from ..spec import SearchSpec
from .codec import decode, encode
from .errors import StoreError

_MAX_NOTICES, _MAX_NOTICE_LENGTH = 20, 1000


class SearchState(StrEnum):
    """Where a job stands. `RUNNING` includes waiting. A cancelled or failed job can be resumed."""

    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"


class FailureKind(StrEnum):
    """Where the remedy for a failure lies."""

    INPUT = "input"
    TASK = "task"
    STORAGE = "storage"
    INTERNAL = "internal"


class Failure(NamedTuple):
    """Why a job failed."""

    kind: FailureKind
    message: str

    @classmethod
    def of(cls, error: Exception) -> Self:
        """Classify an error. The text of an unexpected one is for the log, not for clients."""
        if isinstance(error, InputError):
            return cls(FailureKind.INPUT, str(error))
        if isinstance(error, StoreError):
            return cls(FailureKind.STORAGE, str(error))
        if isinstance(error, EvowalkError):
            return cls(FailureKind.TASK, str(error))
        return cls(FailureKind.INTERNAL, f"an unexpected {type(error).__name__}; see the server's log")


@dataclass(frozen=True, kw_only=True)
class Job:
    """A stored search or study. A field added here, with a default, is stored for both.

    Attributes:
        number: Counts up in order of creation.
        request_id: What makes its creation safe to repeat, or "".
        name: Stands for its id, and no other job has it; or "".
        labels: Its creator's, for filters.
        title: Its algorithms and tasks, such as "ga on walker".
        settings: Those that differ from their defaults, by dotted path, as short text.
        external: Whether a client drives it by ask and tell.
        created_at: Unix seconds, like `updated_at`.
        waiting_for: While it is running but cannot go on, the cause and the remedy.
        notices: The first warnings that it gave on starting or while it ran, each once.
        done: The generations or rows that are stored.
        progress: The share of its nearest limit that it has used; 1 once it has finished.
        best_fitness: The best so far, if any was finite.
        minimizes: Whether lower fitness is better.
        steps: The commits so far. For ask and tell, the number of the batch that waits.
        in_doubt: Its checkpoint is lost or unchecked, so it must be run again from its seed.
    """

    kind: ClassVar[str] = "job"

    number: int = 0
    id: str = ""
    request_id: str = ""
    name: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    title: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    external: bool = False
    created_at: float = 0.0
    updated_at: float = 0.0
    state: SearchState = SearchState.RUNNING
    failure: Failure | None = None
    waiting_for: str = ""
    notices: tuple[str, ...] = ()
    done: int = 0
    progress: float = 0.0
    best_fitness: float | None = None
    minimizes: bool = False
    steps: int = field(default=0, repr=False)
    in_doubt: bool = field(default=False, repr=False)

    @property
    def ended(self) -> bool:
        """Whether it has finished, failed or been cancelled."""
        return self.state is not SearchState.RUNNING

    @property
    def resumable(self) -> bool:
        """Whether it has failed or been cancelled."""
        return self.state in (SearchState.CANCELLED, SearchState.FAILED)

    def notices_with(self, *texts: str) -> tuple[str, ...]:
        """Return its notices once it has given these too. They are bounded, as each commit stores them."""
        cut = (text[:_MAX_NOTICE_LENGTH] for text in texts)
        return tuple(dict.fromkeys([*self.notices, *cut]))[:_MAX_NOTICES]


@dataclass(frozen=True, kw_only=True)
class SearchRecord(Job):
    """A search as of its last commit.

    Attributes:
        spec: With its seed; `None` if it cannot be read. Within the store, use `Store.spec`.
        summary: The result so far. Until the search has finished, its `stop_reason` is `CANCELLED`.
        latest: The last generation, with the best genome so far and without its population.
        platform: The versions and processor that made the last checkpoint.
        resumed_elsewhere: Whether `platform` ever changed, so that a rerun may give another history.
    """

    kind: ClassVar[str] = "search"

    spec: SearchSpec | None = field(default=None, repr=False)
    summary: Summary | None = None
    latest: Generation | None = None
    platform: str | None = None
    resumed_elsewhere: bool = False

    def __post_init__(self) -> None:
        if self.summary:
            vars(self)["best_fitness"] = best if math.isfinite(best := self.summary.best_fitness) else None
        if self.state is SearchState.FINISHED:
            vars(self)["progress"] = 1.0

    @property
    def generations(self) -> int:
        """The number of generations stored."""
        return self.done

    @property
    def reached_its_end(self) -> bool:
        """Whether its stop rule has ended it, even if it now runs again to make what was damaged."""
        return self.summary is not None and self.summary.stop_reason is not StopReason.CANCELLED


@dataclass(frozen=True, kw_only=True)
class StudyRecord(Job):
    """A stored study.

    Attributes:
        seed: The seed that was given or drawn.
        total: Its searches.
        failed: Those of its stored rows that have an error.
        seconds_left: At the pace so far, while it runs.
    """

    kind: ClassVar[str] = "study"

    seed: int = 0
    total: int = 0
    failed: int = 0
    seconds_left: float | None = None

    def __post_init__(self) -> None:
        vars(self)["progress"] = self.done / (self.total or 1)

    def best_with(self, rows: Iterable[Mapping[str, Any]]) -> float | None:
        """Return its best fitness once it has these rows too."""
        values = [self.best_fitness, *(row.get("best_fitness") for row in rows)]
        finite = (value for value in values if value is not None and math.isfinite(value))
        return (min if self.minimizes else max)(finite, default=None)


def pack_job(job: Job, **more: Any) -> bytes:
    """Encode a job, without what holds only while this process runs it."""
    data = {name: value for name, value in vars(job).items() if name not in ("waiting_for", "seconds_left")}
    for name in ("summary", "latest"):
        if part := data.get(name):
            data[name] = {each.name: getattr(part, each.name) for each in fields(part)}
    return encode({"kind": job.kind, "job": data, **more})


def unpack_job(packed: bytes) -> Job:
    """The inverse of `pack_job`."""
    return job_of_data(decode(packed)["job"])


def job_of_data(data: dict[str, Any]) -> Job:
    """Return the job that plain data describes."""
    data["state"], data["notices"] = SearchState(data["state"]), tuple(data.get("notices", ()))
    if failure := data.get("failure"):
        data["failure"] = Failure(FailureKind(failure[0]), failure[1])
    if summary := data.get("summary"):
        data["summary"] = Summary(**summary | {"stop_reason": StopReason(summary["stop_reason"])})
    if latest := data.get("latest"):
        data["latest"] = Generation(**latest)
    return (StudyRecord if "total" in data else SearchRecord)(**data)
