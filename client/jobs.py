"""The client's methods to check, get, list, cancel, resume and delete stored searches and studies."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, cast

from ..core.errors import InputError
from ..searches.spec import SearchSpec
from ..searches.store import SearchRecord, SearchState, StudyRecord
from ..searches.store.names import checked_labels, checked_name
from ..searches.studies.spec import StudySpec
from ..v1 import job_service_pb2 as pb
from ..v1 import optimizer_service_pb2, search_pb2, study_service_pb2
from .connection import Connection
from .job_messages import search_from, study_from
from .limits import MAX_PAGE_SIZE
from .messages import message_of, sorted_map, spec_message
from .spec_messages import enum_number
from .study_messages import study_spec_message

Record: TypeAlias = SearchRecord | StudyRecord


class JobPage(NamedTuple):
    """Some jobs, and how many meet the conditions in all."""

    jobs: list[Record]
    total: int


class JobCheck(NamedTuple):
    """What to expect of a job.

    Attributes:
        notices: The warnings that starting it gives.
        idle_settings: Why some of a search's settings have no effect, by path. `submit` refuses them.
        evaluation_budget: The evaluations that a search gets, if its spec sets no limit.
    """

    notices: list[str]
    idle_settings: dict[str, str]
    evaluation_budget: int | None


class JobClient(Connection):
    """Manages jobs. Unless a search is asked for in `full`, it has no `spec`, `latest` or `summary`."""

    def check_job(self, spec: SearchSpec | StudySpec) -> JobCheck:
        """Refuse a spec as `submit` or `submit_study` would, or say what to expect. Nothing is stored."""
        if isinstance(spec, StudySpec):
            request = pb.CheckJobRequest(study=study_spec_message(spec))
        else:
            request = pb.CheckJobRequest(search=spec_message(spec))
        found = self._call(self._jobs.CheckJob, request)
        idle = sorted_map(found.idle_settings)
        return JobCheck(list(found.notices), idle, found.evaluation_budget or None)

    def get_job(self, job_id: str, *, full: bool = True) -> Record:
        """Return the search or study with this id or name, as it stands."""
        request = message_of(pb.GetJobRequest, job_id=job_id, full=full)
        return _record(self._call(self._jobs.GetJob, request).job)

    def list_jobs(self, **conditions: Any) -> Iterator[Record]:
        """Yield the searches and studies that meet every condition.

        Args:
            conditions: `kind` is "search" or "study". `states` is a list, such as `["running"]`. A job must
                have all `labels`, where an empty value matches any. Each word of `text` must occur in its id,
                name, title, labels or settings, and one such as "run=1" must match whole. `order_by` is
                "-created" by default, or "updated", "name", "kind", "title", "state", "progress" or
                "best_fitness"; "-" makes it descend. And `full`.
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

    def list_searches(self, **conditions: Any) -> Iterator[SearchRecord]:
        """Yield the stored searches, newest first. See `list_jobs` for the conditions."""
        return cast(Iterator[SearchRecord], self.list_jobs(kind="search", full=True, **conditions))

    def list_studies(self, **conditions: Any) -> Iterator[StudyRecord]:
        """Yield the stored studies, newest first. See `list_jobs` for the conditions."""
        return cast(Iterator[StudyRecord], self.list_jobs(kind="study", **conditions))

    def cancel_job(self, job_id: str) -> Record:
        """Stop a search or study, and keep its generations or rows. Harmless if it has ended."""
        return self._act_on_either("Cancel", job_id)

    def resume_job(self, job_id: str) -> Record:
        """Go on with a cancelled or failed search or study. Harmless for any other."""
        return self._act_on_either("Resume", job_id)

    def delete_job(self, job_id: str) -> None:
        """Stop a search or study, and remove it for good."""
        self._act_on_either("Delete", job_id)

    def get(self, search_id: str) -> SearchRecord:
        """Do as `get_job`, for a search only."""
        return self._act("Get", "search", search_id)

    def cancel(self, search_id: str) -> SearchRecord:
        """Do as `cancel_job`, for a search only."""
        return self._act("Cancel", "search", search_id)

    def resume(self, search_id: str) -> SearchRecord:
        """Do as `resume_job`, for a search only."""
        return self._act("Resume", "search", search_id)

    def delete(self, search_id: str) -> None:
        """Do as `delete_job`, for a search only."""
        self._act("Delete", "search", search_id)

    def get_study(self, study_id: str) -> StudyRecord:
        """Do as `get_job`, for a study only."""
        return self._act("Get", "study", study_id)

    def cancel_study(self, study_id: str) -> StudyRecord:
        """Do as `cancel_job`, for a study only."""
        return self._act("Cancel", "study", study_id)

    def resume_study(self, study_id: str) -> StudyRecord:
        """Do as `resume_job`, for a study only."""
        return self._act("Resume", "study", study_id)

    def delete_study(self, study_id: str) -> None:
        """Do as `delete_job`, for a study only."""
        self._act("Delete", "study", study_id)

    def _act_on_either(self, verb: str, job_id: str) -> Any:
        job = self.get_job(job_id, full=False)
        return self._act(verb, job.kind, job.id)

    def _act(self, verb: str, kind: str, job_id: str) -> Any:
        """Call an RPC such as `CancelStudy`, and return the job that it answers with, if any."""
        stub, messages = (
            (self._stub, optimizer_service_pb2) if kind == "search" else (self._studies, study_service_pb2)
        )
        rpc = verb + kind.title()
        request = message_of(getattr(messages, f"{rpc}Request"), **{f"{kind}_id": job_id})
        response = self._call(getattr(stub, rpc), request)
        return None if verb == "Delete" else _record(response)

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


def _record(message: Any) -> Record:
    """Return the job in a message's field `search` or `study`."""
    is_study = hasattr(message, "study") and message.HasField("study")
    return study_from(message.study) if is_study else search_from(message.search)
