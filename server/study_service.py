"""The RPCs of `evowalk.v1.StudyService` that create a study and stream its rows."""

from collections.abc import Iterator
from itertools import islice

from grpc import ServicerContext as Context

from ..client.errors import failure_error
from ..client.job_messages import study_message
from ..client.limits import CHUNK_BYTES
from ..client.study_messages import row_message, study_spec_message
from ..searches.store import StudyRecord
from ..searches.studies.journal import JobJournal
from ..searches.studies.spec import MAX_ROWS, StudySpec
from ..v1 import study_service_pb2 as pb
from .admission import refuse_negative
from .job_service import JobService

_QUIET_SECONDS = 0.5


class StudyService(JobService):
    """Adds the RPCs that only studies have."""

    def CreateStudy(self, request: pb.CreateStudyRequest, context: Context) -> pb.CreateStudyResponse:
        spec = self._resources.admission.study(request.spec)
        study = self._supervisor.create(StudyRecord, spec, request, context)
        return pb.CreateStudyResponse(study=study_message(study))

    def WatchStudy(self, request: pb.WatchStudyRequest, context: Context) -> Iterator[pb.WatchStudyResponse]:
        refuse_negative(skip_rows=request.skip_rows, max_rows=request.max_rows)
        sent = request.skip_rows
        end = sent + (request.max_rows if request.HasField("max_rows") else MAX_ROWS)
        spec = self._store.spec(study := self._named(StudyRecord, request), StudySpec)
        yield pb.WatchStudyResponse(study=study_message(study), spec=study_spec_message(spec))
        while context.is_active():
            study = self._store.wait(study, sent, 0 if request.stored_only else _QUIET_SECONDS)
            update, bytes_left = pb.WatchStudyResponse(study=study_message(study)), CHUNK_BYTES // 2
            for row, size in islice(JobJournal(self._store, study).rows_with_sizes(sent), end - sent):
                update.rows.append(row_message(row, spec))
                if (bytes_left := bytes_left - size) <= 0:
                    break
            yield update
            if (sent := sent + len(update.rows)) == end and request.HasField("max_rows"):
                return
            if (study.ended or request.stored_only) and bytes_left > 0:
                if study.failure and not request.stored_only:
                    raise failure_error(study.failure)
                return
