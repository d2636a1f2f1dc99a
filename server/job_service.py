"""The RPCs that check, get, list, cancel, resume and delete stored jobs. Both kinds share their code.

The `.proto` files say what each promises. `CallInterceptor` turns the errors of handlers into statuses.
"""

from contextlib import suppress
from functools import lru_cache, partial, partialmethod
from typing import Any

from grpc import ServicerContext as Context

from ..client.job_messages import search_message, study_message
from ..client.messages import spec_message
from ..core.errors import InputError
from ..core.notices import collected_notices
from ..optimizers.stages import stages_of
from ..optimizers.stopping import StopRule
from ..searches.spec import SearchSpec
from ..searches.store import DamagedError, Job, Leases, SearchRecord, StudyRecord
from ..searches.store.entries import Part
from ..searches.store.store import JobT
from ..v1 import job_service_pb2 as pb
from ..v1 import optimizer_service_pb2 as search_pb
from ..v1 import study_service_pb2 as study_pb
from .memory import started
from .paging import matching, page
from .resources import Resources
from .study_runner import StudyRunner
from .supervisor import JobRun, Supervisor

_KINDS = {"": Job, "search": SearchRecord, "study": StudyRecord}
# Clients list the same searches again and again, and most of that work is on their specs.
_CACHED_SPECS, _SMALL_SPEC_BYTES = 4096, 8192


class JobService:
    """`evowalk.v1.JobService`, and the matching RPCs of the other two services."""

    def __init__(self, resources: Resources, supervisor: Supervisor) -> None:
        self._resources, self._store, self._supervisor = resources, resources.store, supervisor
        self._leases = Leases(self._store)
        self._small_spec = lru_cache(_CACHED_SPECS)(self._spec_message)

    def GetJob(self, request: pb.GetJobRequest, context: Context) -> pb.GetJobResponse:
        return pb.GetJobResponse(job=self._either(request.full, self._named(Job, request)))

    def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.ListJobsResponse:
        if request.kind not in _KINDS:
            raise InputError("kind", "give 'search' or 'study', or nothing for both")
        found = matching(self._store, _KINDS[request.kind], request.filter)
        jobs, token = page(
            found, request, partial(self._either, request.full), request.order_by, request.skip
        )
        return pb.ListJobsResponse(jobs=jobs, next_page_token=token, total_size=len(found))

    def CheckJob(self, request: pb.CheckJobRequest, context: Context) -> pb.CheckJobResponse:
        admission, response = self._resources.admission, pb.CheckJobResponse()
        with (run := JobRun(self._resources)).held, run.tied_to(context), collected_notices() as notices:
            if request.HasField("study"):
                runner, study = StudyRunner(self._resources), admission.study(request.study)
                runner.allow(study, is_stored=False)
                runner.accept(study.seeded(), run.slots[0])
            else:
                spec = admission.spec(request.search).seeded().loaded()
                with started(spec.accepted(), run.slots[0]) as loop:
                    budget = StopRule(spec, stages_of(loop.problem)[-1], spec.algorithm).default_budget
                    idle = spec.check(loop.problem)
                response = pb.CheckJobResponse(idle_settings=idle, evaluation_budget=budget)
        response.notices.extend(notices)
        return response

    def _list(self, kind: type[Job], response: Any, field: str, request: Any, context: Context) -> Any:
        jobs, token = page(matching(self._store, kind, request.filter), request, self._message)
        return response(**{field: jobs}, next_page_token=token)

    def _get(self, kind: type[Job], response: Any, request: Any, context: Context) -> Any:
        return response(**{kind.kind: self._message(self._named(kind, request))})

    def _cancel(self, kind: type[Job], response: Any, request: Any, context: Context) -> Any:
        return response(**{kind.kind: self._message(self._supervisor.cancel(self._named(kind, request)))})

    def _resume(self, kind: type[Job], response: Any, request: Any, context: Context) -> Any:
        job = self._supervisor.resume(self._named(kind, request), context)
        return response(**{kind.kind: self._message(job)})

    def _delete(self, kind: type[Job], response: Any, request: Any, context: Context) -> Any:
        self._supervisor.delete(job := self._named(kind, request))
        self._leases.forget(job.id)
        return response()

    GetSearch = partialmethod(_get, SearchRecord, search_pb.GetSearchResponse)
    GetStudy = partialmethod(_get, StudyRecord, study_pb.GetStudyResponse)
    ListSearches = partialmethod(_list, SearchRecord, search_pb.ListSearchesResponse, "searches")
    ListStudies = partialmethod(_list, StudyRecord, study_pb.ListStudiesResponse, "studies")
    CancelSearch = partialmethod(_cancel, SearchRecord, search_pb.CancelSearchResponse)
    CancelStudy = partialmethod(_cancel, StudyRecord, study_pb.CancelStudyResponse)
    ResumeSearch = partialmethod(_resume, SearchRecord, search_pb.ResumeSearchResponse)
    ResumeStudy = partialmethod(_resume, StudyRecord, study_pb.ResumeStudyResponse)
    DeleteSearch = partialmethod(_delete, SearchRecord, search_pb.DeleteSearchResponse)
    DeleteStudy = partialmethod(_delete, StudyRecord, study_pb.DeleteStudyResponse)

    def _named(self, kind: type[JobT], request: Any) -> JobT:
        """Return the job in a request's `job_id`, `search_id` or `study_id`."""
        return self._store.get(getattr(request, f"{kind.kind}_id"), kind)

    def _either(self, full: bool, job: Job) -> pb.Job:
        return pb.Job(**{job.kind: self._message(job, full=full)})

    def _message(self, job: Any, *, full: bool = True) -> Any:
        if isinstance(job, StudyRecord):
            return study_message(job)
        message = search_message(job, full=full)
        if full:
            is_small = self._store.database.sizes[job.number, Part.SPEC] < _SMALL_SPEC_BYTES
            with suppress(DamagedError):
                message.spec.MergeFromString((self._small_spec if is_small else self._spec_message)(job.id))
        return message

    def _spec_message(self, search_id: str) -> bytes:
        search = self._store.get(search_id, SearchRecord)
        return spec_message(self._store.spec(search, SearchSpec)).SerializeToString()
