"""The handlers of `evowalk.v1.StudyService`. The `.proto` file says what each one promises."""

from collections.abc import Iterator
from functools import lru_cache

from grpc import ServicerContext as Context

from ..client.errors import failure_error
from ..client.limits import CHUNK_BYTES, DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, MAX_SPEC_BYTES
from ..client.study_messages import row_message, study_message, study_spec_from, study_spec_message
from ..core.errors import InputError
from ..searches.studies.stored import StudyStore
from ..v1 import study_service_pb2 as pb
from ..v1.study_service_pb2_grpc import StudyServiceServicer
from .study_runs import DurableStudies

_QUIET_SECONDS = 0.5
_CACHED_SPECS = 4


class StudyService(StudyServiceServicer):
    """Thin handlers. They raise our errors, which the `Gate` turns into statuses."""

    def __init__(self, store: StudyStore, studies: DurableStudies) -> None:
        self._store = store
        self._studies = studies
        # Reading a spec validates each of its cells, which watchers need not all repeat.
        self._spec = lru_cache(_CACHED_SPECS)(store.spec)

    def CreateStudy(self, request: pb.CreateStudyRequest, context: Context) -> pb.CreateStudyResponse:
        if request.spec.ByteSize() > MAX_SPEC_BYTES:
            raise InputError("spec", f"it is over {MAX_SPEC_BYTES // 2**20} MiB; split it, or run it locally")
        record = self._studies.create(study_spec_from(request.spec), request.request_id)
        return pb.CreateStudyResponse(study=study_message(record))

    def GetStudy(self, request: pb.GetStudyRequest, context: Context) -> pb.GetStudyResponse:
        record = self._studies.timed(self._store.get(request.study_id))
        return pb.GetStudyResponse(study=study_message(record))

    def ListStudies(self, request: pb.ListStudiesRequest, context: Context) -> pb.ListStudiesResponse:
        if request.page_size < 0:
            raise InputError("page_size", f"give 0 or more, not {request.page_size}")
        size = min(request.page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)
        records, token = self._store.page(size, request.page_token)
        studies = [study_message(self._studies.timed(record)) for record in records]
        return pb.ListStudiesResponse(studies=studies, next_page_token=token)

    def WatchStudy(self, request: pb.WatchStudyRequest, context: Context) -> Iterator[pb.WatchStudyResponse]:
        study_id, sent = request.study_id, request.skip_rows
        if sent < 0:
            raise InputError("skip_rows", f"give 0 or more, not {sent}")
        record, spec = self._studies.timed(self._store.get(study_id)), self._spec(study_id)
        yield pb.WatchStudyResponse(study=study_message(record), spec=study_spec_message(spec))
        while context.is_active():
            record = self._studies.timed(self._store.wait(study_id, sent, _QUIET_SECONDS))
            rows = [row_message(row, spec) for row in self._store.read(study_id, sent, CHUNK_BYTES // 2)]
            sent += len(rows)
            yield pb.WatchStudyResponse(study=study_message(record), rows=rows)
            if record.ended and sent >= record.done:
                if record.failure:
                    raise failure_error(record.failure)
                return

    def CancelStudy(self, request: pb.CancelStudyRequest, context: Context) -> pb.CancelStudyResponse:
        return pb.CancelStudyResponse(study=study_message(self._studies.cancel(request.study_id)))

    def ResumeStudy(self, request: pb.ResumeStudyRequest, context: Context) -> pb.ResumeStudyResponse:
        return pb.ResumeStudyResponse(study=study_message(self._studies.resume(request.study_id)))

    def DeleteStudy(self, request: pb.DeleteStudyRequest, context: Context) -> pb.DeleteStudyResponse:
        self._studies.delete(request.study_id)
        return pb.DeleteStudyResponse()
