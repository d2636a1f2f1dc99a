"""The handlers of `evowalk.v1.StudyService`. The `.proto` file says what each one promises."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from grpc import ServicerContext as Context

from ..client.errors import failure_error
from ..client.job_messages import study_message
from ..client.limits import CHUNK_BYTES, MAX_SPEC_BYTES
from ..client.study_messages import row_message, study_fields, study_spec_message
from ..core.errors import InputError
from ..searches.store import Store, StudyRecord
from ..searches.studies.journal import JobJournal
from ..searches.studies.spec import MAX_ROWS, StudySpec
from ..v1 import study_service_pb2 as pb
from ..v1.study_service_pb2_grpc import StudyServiceServicer
from .admission import refuse_negative
from .paging import matching, page
from .supervisor import Supervisor

_QUIET_SECONDS = 0.5


@dataclass
class StudyService(StudyServiceServicer):
    """Thin handlers. They raise our errors, which the `CallInterceptor` turns into statuses."""

    _store: Store
    _supervisor: Supervisor

    def CreateStudy(self, request: pb.CreateStudyRequest, context: Context) -> pb.CreateStudyResponse:
        if request.spec.ByteSize() > MAX_SPEC_BYTES:
            raise InputError("spec", f"it is over {MAX_SPEC_BYTES // 2**20} MiB; split it, or run it locally")
        spec = StudySpec.parse(study_fields(request.spec), folder=None)
        study = self._supervisor.create(StudyRecord, spec, request)
        return pb.CreateStudyResponse(study=study_message(study))

    def GetStudy(self, request: pb.GetStudyRequest, context: Context) -> pb.GetStudyResponse:
        return pb.GetStudyResponse(study=study_message(self._named(request)))

    def ListStudies(self, request: pb.ListStudiesRequest, context: Context) -> pb.ListStudiesResponse:
        studies, token = page(matching(self._store, StudyRecord, request.filter), request, study_message)
        return pb.ListStudiesResponse(studies=studies, next_page_token=token)

    def WatchStudy(self, request: pb.WatchStudyRequest, context: Context) -> Iterator[pb.WatchStudyResponse]:
        refuse_negative(skip_rows=request.skip_rows, max_rows=request.max_rows)
        sent = request.skip_rows
        end = sent + (request.max_rows if request.HasField("max_rows") else MAX_ROWS)
        spec = self._store.spec(study := self._named(request), StudySpec)
        yield pb.WatchStudyResponse(study=study_message(study), spec=study_spec_message(spec))
        while context.is_active():
            study = self._store.wait(study, sent, 0 if request.stored_only else _QUIET_SECONDS)
            update, room = pb.WatchStudyResponse(study=study_message(study)), CHUNK_BYTES // 2
            for row, size in islice(JobJournal(self._store, study).rows_with_sizes(sent), end - sent):
                update.rows.append(row_message(row, spec))
                if (room := room - size) <= 0:
                    break
            yield update
            if (sent := sent + len(update.rows)) == end and request.HasField("max_rows"):
                return
            if (study.ended or request.stored_only) and room > 0:
                if study.failure and not request.stored_only:
                    raise failure_error(study.failure)
                return

    def CancelStudy(self, request: pb.CancelStudyRequest, context: Context) -> pb.CancelStudyResponse:
        return pb.CancelStudyResponse(study=study_message(self._supervisor.cancel(self._named(request))))

    def ResumeStudy(self, request: pb.ResumeStudyRequest, context: Context) -> pb.ResumeStudyResponse:
        return pb.ResumeStudyResponse(study=study_message(self._supervisor.resume(self._named(request))))

    def DeleteStudy(self, request: pb.DeleteStudyRequest, context: Context) -> pb.DeleteStudyResponse:
        self._supervisor.delete(self._named(request))
        return pb.DeleteStudyResponse()

    def _named(self, request: Any) -> StudyRecord:
        return self._store.get(request.study_id, StudyRecord)
