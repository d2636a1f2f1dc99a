"""The handlers of `evowalk.v1.JobService`. The `.proto` file says what each one promises."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from grpc import ServicerContext as Context

from ..client.job_messages import search_message, study_message
from ..core.errors import InputError
from ..searches.store import Job, SearchRecord, Store, StudyRecord
from ..v1 import job_service_pb2 as pb
from ..v1.job_service_pb2_grpc import JobServiceServicer
from .paging import matching, page

_KINDS = {"": Job, "search": SearchRecord, "study": StudyRecord}


@dataclass
class JobService(JobServiceServicer):
    """Thin handlers. They raise our errors, which the `CallInterceptor` turns into statuses."""

    _store: Store
    _full_search: Callable[[SearchRecord], Any]

    def GetJob(self, request: pb.GetJobRequest, context: Context) -> pb.GetJobResponse:
        return pb.GetJobResponse(job=self._message(request.full, self._store.get(request.job_id, Job)))

    def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.ListJobsResponse:
        if request.kind not in _KINDS:
            raise InputError("kind", "give 'search' or 'study', or nothing for both")
        found = matching(self._store, _KINDS[request.kind], request.filter)
        jobs, token = page(
            found, request, partial(self._message, request.full), request.order_by, request.skip
        )
        return pb.ListJobsResponse(jobs=jobs, next_page_token=token, total_size=len(found))

    def _message(self, full: bool, job: Any) -> pb.Job:
        if isinstance(job, StudyRecord):
            return pb.Job(study=study_message(job))
        return pb.Job(search=self._full_search(job) if full else search_message(job, full=False))
