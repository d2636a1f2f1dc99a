"""The part of the Python client that runs studies."""

import logging
import socket
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import CancelledError, InputError
from ..core.limits import MAX_INTEGER
from ..searches.store import SearchState, StudyRecord
from ..searches.studies.results import Progress, gather
from ..searches.studies.spec import StudyLike, StudySpec, files_named, study_from_arguments
from ..searches.studies.table import Row, StudyTable
from ..v1 import study_service_pb2 as pb
from ..v1.study_service_pb2_grpc import StudyServiceStub
from .connection import Connection
from .errors import ServiceError
from .study_messages import row_from, study_fields, study_from, study_spec_message


class StudyNews(NamedTuple):
    """Where a study stands, and the rows that have finished since the last news."""

    study: StudyRecord
    spec: StudySpec
    rows: list[Row]


class StudyClient(Connection):
    """Runs studies on a server."""

    @cached_property
    def _studies(self) -> Any:
        return StudyServiceStub(self._channel)

    def study(
        self,
        spec: StudyLike = None,
        *,
        output: str | PathLike[str] | None = None,
        overwrite: bool = False,
        progress: Callable[[Progress], None] | None = None,
        **fields: Any,
    ) -> StudyTable:
        """Run a study as `evowalk.study` does, and remove it from the server once its table is here.

        An interruption cancels the study, and a lost connection leaves it running. With an `output`, the
        same call takes it up again.
        """
        study_id, seconds_left = "", None

        def run_rows(seeded: StudySpec, rows: list[int]) -> Generator[list[Row], None, None]:
            nonlocal study_id, seconds_left
            study_id = self.submit_study(
                seeded, request_id=_request_id(seeded, Path(output)) if output else None
            )
            try:
                self.resume_study(study_id)
                cause = ""
                for news in self.watch_study(study_id):
                    if news.study.waiting_for and not cause:
                        logging.getLogger("evowalk").warning("The study waits: %s.", news.study.waiting_for)
                    cause, seconds_left = news.study.waiting_for, news.study.seconds_left
                    yield news.rows
            except (GeneratorExit, KeyboardInterrupt):
                if output:
                    self._once(self._studies.CancelStudy, pb.CancelStudyRequest(study_id=study_id))
                else:
                    self._once(self._studies.DeleteStudy, pb.DeleteStudyRequest(study_id=study_id))
                raise
            if news.study.state is SearchState.CANCELLED:
                raise CancelledError(f"study {study_id} was cancelled on the server; run it again to go on")

        def report(here: Progress) -> None:
            # Rows that were waiting on the server arrive in a rush, so only the server knows the pace.
            if progress:
                progress(here if here.done == here.total else replace(here, seconds_left=seconds_left))

        inputs = files_named(spec, fields)
        table = gather(
            study_from_arguments(spec, fields, elsewhere=True), run_rows, output, overwrite, report, inputs
        )
        if study_id:
            with suppress(ServiceError):
                self.delete_study(study_id)
        return table

    def submit_study(self, spec: StudyLike = None, *, request_id: str | None = None, **fields: Any) -> str:
        """Store and start a study that outlives this client, and return its id.

        Args:
            spec: As for `evowalk.study`, like `fields`.
            request_id: Submitting the same study under the same name again returns the first one's id.
        """
        message = study_spec_message(study_from_arguments(spec, fields, elsewhere=True))
        request = pb.CreateStudyRequest(spec=message, request_id=request_id or str(uuid.uuid4()))
        return self._call(self._studies.CreateStudy, request).study.id

    def watch_study(self, study_id: str, skip_rows: int = 0) -> Generator[StudyNews, None, None]:
        """Yield a stored study's rows, past and to come, without gap or repeat across restarts."""
        if not 0 <= skip_rows <= MAX_INTEGER:
            raise InputError("skip_rows", f"give 0 to {MAX_INTEGER}, not {skip_rows}")
        request = pb.WatchStudyRequest(study_id=study_id, skip_rows=skip_rows)
        with closing(self._resumed(self._studies.WatchStudy, lambda: request)) as responses:
            spec = None
            for response in responses:
                spec = spec or StudySpec.from_stored(study_fields(response.spec))
                request.skip_rows += len(response.rows)
                yield StudyNews(
                    study_from(response.study), spec, [row_from(row, spec) for row in response.rows]
                )

    def study_table(self, study_id: str) -> StudyTable:
        """Wait for a stored study to end, and return its table: if it was cancelled, the rows so far."""
        rows: list[Any] = []
        for news in self.watch_study(study_id):
            rows += news.rows
        return StudyTable(sorted(rows, key=lambda row: row["row"]), news.spec.grid_columns)

    def get_study(self, study_id: str) -> StudyRecord:
        """Return a stored study as it stands."""
        return self._study(self._studies.GetStudy, pb.GetStudyRequest(study_id=study_id))

    def list_studies(self) -> Iterator[StudyRecord]:
        """Yield every stored study, newest first."""
        return map(study_from, self._listed(self._studies.ListStudies, pb.ListStudiesRequest(), "studies"))

    def cancel_study(self, study_id: str) -> StudyRecord:
        """Stop a stored study, and keep its rows. Harmless if it has ended."""
        return self._study(self._studies.CancelStudy, pb.CancelStudyRequest(study_id=study_id))

    def resume_study(self, study_id: str) -> StudyRecord:
        """Run the rest of a cancelled or failed study. Harmless for any other."""
        return self._study(self._studies.ResumeStudy, pb.ResumeStudyRequest(study_id=study_id))

    def delete_study(self, study_id: str) -> None:
        """Stop a stored study, and remove it for good."""
        self._call(self._studies.DeleteStudy, pb.DeleteStudyRequest(study_id=study_id))

    def _study(self, method: Any, request: Any) -> StudyRecord:
        return study_from(self._call(method, request).study)


def _request_id(spec: StudySpec, output: Path) -> str:
    """The same study, for the same file, finds its earlier self on the server."""
    return str(
        uuid.uuid5(uuid.NAMESPACE_URL, ascii([socket.gethostname(), str(output.resolve()), spec.to_json()]))
    )
