"""The part of the Python client that finds stored searches and studies."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ..core.errors import InputError
from ..searches.store import SearchRecord, SearchState, StudyRecord
from ..searches.store.names import checked_labels, checked_name
from ..v1 import job_service_pb2 as pb
from ..v1 import search_pb2
from ..v1.job_service_pb2_grpc import JobServiceStub
from .connection import Connection
from .job_messages import search_from, study_from
from .limits import MAX_PAGE_SIZE
from .messages import message_of
from .spec_messages import enum_number

Record: TypeAlias = SearchRecord | StudyRecord


class JobPage(NamedTuple):
    """Some jobs, and how many meet the conditions in all."""

    jobs: list[Record]
    total: int


class JobClient(Connection):
    """Finds jobs. Unless a search is asked for in `full`, it has no `spec`, `latest` or `summary`."""

    @cached_property
    def _jobs(self) -> Any:
        return JobServiceStub(self._channel)

    def get_job(self, job_id: str, *, full: bool = True) -> Record:
        """Return the search or study with this id or name, as it stands."""
        request = message_of(pb.GetJobRequest, job_id=job_id, full=full)
        return _record(self._call(self._jobs.GetJob, request).job)

    def list_jobs(self, **conditions: Any) -> Iterator[Record]:
        """Yield the searches and studies that meet every condition.

        Args:
            conditions: `kind` is "search" or "study". `states` is a list, such as `["running"]`. A job must
                have all `labels`, where an empty value matches any. Each word of `text` must occur in its id,
                name, title, labels or settings. `order_by` is "-created" by default, or "updated", "name",
                "kind", "title", "state", "progress" or "best_fitness"; "-" makes it descend. And `full`.
        """
        pages = self._pages(_request(0, MAX_PAGE_SIZE, **conditions))
        return (_record(job) for page in pages for job in page.jobs)

    def page_of_jobs(self, skip: int = 0, size: int = 100, **conditions: Any) -> JobPage:
        """Return `size` of the jobs that `list_jobs` gives, after the first `skip`."""
        jobs: list[Record] = []
        for page in self._pages(_request(skip, size, **conditions)):
            jobs += map(_record, page.jobs)
            if len(jobs) >= size:
                break
        return JobPage(jobs[:size], page.total_size)

    def _pages(self, request: pb.ListJobsRequest) -> Iterator[pb.ListJobsResponse]:
        while True:
            yield (page := self._call(self._jobs.ListJobs, request))
            if not page.next_page_token:
                return
            request.page_token, request.skip = page.next_page_token, 0


def naming(name: str | None, labels: Mapping[str, str] | None, request_id: str | None) -> dict[str, Any]:
    """Return the fields by which a request to create a job names it."""
    named = {"name": checked_name(name or ""), "labels": checked_labels(labels or {})}
    return named | {"request_id": request_id or str(uuid.uuid4())}


def _request(
    skip: int,
    size: int,
    *,
    kind: str | None = None,
    states: Iterable[str] | str | None = None,
    labels: Mapping[str, str] | None = None,
    text: str | None = None,
    order_by: str | None = None,
    full: bool = False,
) -> pb.ListJobsRequest:
    states = [states] if isinstance(states, str) else list(states or ())
    if not all(state in list(SearchState) for state in states):
        raise InputError("states", f"choose among {', '.join(SearchState)}")
    numbers = [enum_number(search_pb2.SearchState.DESCRIPTOR, state) for state in states]
    wanted = message_of(search_pb2.JobFilter, text=text, labels=checked_labels(labels or {}), states=numbers)
    return message_of(
        pb.ListJobsRequest, skip=skip, page_size=size, filter=wanted, kind=kind, order_by=order_by, full=full
    )


def _record(job: pb.Job) -> Record:
    return study_from(job.study) if job.HasField("study") else search_from(job.search)
