"""The client's methods to run studies and read their rows."""

import logging
import socket
import uuid
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import CancelledError
from ..searches.progress import Show, reporting
from ..searches.store import SearchState, StudyRecord
from ..searches.studies.results import Progress, gather
from ..searches.studies.spec import StudyLike, StudySpec, files_named, study_from_arguments
from ..searches.studies.table import Row, StudyTable
from ..v1 import study_service_pb2 as pb
from .errors import ServiceError
from .job_messages import study_from
from .jobs import JobClient, naming
from .messages import message_of
from .study_messages import row_from, study_spec_from, study_spec_message


class StudyUpdate(NamedTuple):
    """Where a study stands, and the rows that have finished since the last update."""

    study: StudyRecord
    spec: StudySpec
    rows: list[Row]

    @property
    def table(self) -> StudyTable:
        """These rows as a table."""
        return StudyTable(sorted(self.rows, key=itemgetter("row")), self.spec.grid_columns)


class StudyClient(JobClient):
    """Runs studies on a server."""

    def study(
        self,
        spec: StudyLike = None,
        *,
        output: str | PathLike[str] | None = None,
        overwrite: bool = False,
        progress: bool | Show | None = True,
        name: str = "",
        labels: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> StudyTable:
        """Run a study as `evowalk.study` does, and remove it from the server once its table is here.

        One with a `name` or `labels` stays on the server.
        An interruption cancels the study, and a lost connection leaves it running. With an `output`, the
        same call takes it up again.
        """
        study_id, stays = "", bool(name or labels)

        def updates_of(seeded: StudySpec) -> Generator[StudyUpdate, None, None]:
            nonlocal study_id
            request_id = _request_id(seeded, Path(output)) if output else None
            study_id = self.submit_study(seeded, request_id=request_id, name=name, labels=labels)
            try:
                self.resume_study(study_id)
                yield from self.watch_study(study_id)
            except (GeneratorExit, KeyboardInterrupt):
                if output or stays:
                    self._try_once(self._studies.CancelStudy, pb.CancelStudyRequest(study_id=study_id))
                else:
                    self._try_once(self._studies.DeleteStudy, pb.DeleteStudyRequest(study_id=study_id))
                raise

        study, inputs = study_from_arguments(spec, fields, elsewhere=True), files_named(spec, fields)
        table = gather_updates(study, updates_of, progress, output, overwrite, inputs)
        if study_id and not stays:
            with suppress(ServiceError):
                self.delete_study(study_id)
        return table

    def submit_study(
        self,
        spec: StudyLike = None,
        *,
        name: str = "",
        labels: Mapping[str, str] | None = None,
        request_id: str | None = None,
        **fields: Any,
    ) -> str:
        """Store and start a study that outlives this client, and return its id.

        Args:
            spec: As for `evowalk.study`, like `fields`.
            name: Stands for the id in every call. No two jobs of a server have the same.
            labels: For filters, such as `{"project": "gaits"}`.
            request_id: Submitting the same study with the same one again returns the first one's id.
        """
        message = study_spec_message(study_from_arguments(spec, fields, elsewhere=True))
        request = pb.CreateStudyRequest(spec=message, **naming(name, labels, request_id))
        return self._call(self._studies.CreateStudy, request).study.id

    def watch_study(self, study_id: str, skip_rows: int = 0) -> Generator[StudyUpdate, None, None]:
        """Yield a stored study's rows, past and to come, without gap or repeat across restarts."""
        request = message_of(pb.WatchStudyRequest, study_id=study_id, skip_rows=skip_rows)
        with closing(self._reconnecting(self._studies.WatchStudy, request)) as responses:
            spec = None
            for response in responses:
                spec = spec or study_spec_from(response.spec)
                request.skip_rows += len(response.rows)
                yield StudyUpdate(
                    study_from(response.study), spec, [row_from(row, spec) for row in response.rows]
                )

    def study_so_far(self, study_id: str, skip_rows: int = 0, max_rows: int | None = None) -> StudyUpdate:
        """Return a stored study's rows so far, in the order in which they finished. It never waits."""
        request = message_of(
            pb.WatchStudyRequest, study_id=study_id, skip_rows=skip_rows, stored_only=True, max_rows=max_rows
        )
        responses = self._collect(self._studies.WatchStudy, request)
        spec = study_spec_from(responses[0].spec)
        rows = [row_from(row, spec) for response in responses for row in response.rows]
        return StudyUpdate(study_from(responses[-1].study), spec, rows)

    def study_table(self, study_id: str) -> StudyTable:
        """Wait for a stored study to end, and return its table: if it was cancelled, the rows so far."""
        rows: list[Any] = []
        for update in self.watch_study(study_id):
            rows += update.rows
        return update._replace(rows=rows).table


def gather_updates(
    spec: StudySpec,
    updates_of: Callable[[StudySpec], Generator[StudyUpdate, None, None]],
    progress: bool | Show | None,
    output: str | PathLike[str] | None,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> StudyTable:
    """Do as `gather`, with the rows of a study on a server."""
    seconds_left = None

    def run_rows(seeded: StudySpec, rows: list[int]) -> Generator[list[Row], None, None]:
        nonlocal seconds_left
        cause = ""
        with closing(updates_of(seeded)) as watched:
            for update in watched:
                if update.study.waiting_for and not cause:
                    logging.getLogger("evowalk").warning("The study waits: %s.", update.study.waiting_for)
                cause, seconds_left = update.study.waiting_for, update.study.seconds_left
                yield update.rows
        if update.study.state is SearchState.CANCELLED:
            raise CancelledError(f"study {update.study.id} was cancelled on the server; resume it to go on")

    def report(here: Progress) -> None:
        # Rows that were waiting on the server arrive in a rush, so only the server knows the pace.
        if show:
            show(here if here.done == here.total else replace(here, seconds_left=seconds_left))

    with reporting(progress) as show:
        return gather(spec, run_rows, output, overwrite, report, inputs)


def _request_id(spec: StudySpec, output: Path) -> str:
    """The same study, for the same file, finds its earlier self on the server."""
    return str(
        uuid.uuid5(uuid.NAMESPACE_URL, ascii([socket.gethostname(), str(output.resolve()), spec.to_json()]))
    )
