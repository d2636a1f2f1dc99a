"""Converts the records of stored searches and studies to protobuf messages, and back."""

from dataclasses import fields
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..searches.store import Failure, FailureKind, Job, SearchRecord, SearchState, StudyRecord
from ..searches.store.store import JobT
from ..v1 import search_pb2 as pb
from ..v1.study_service_pb2 import Study
from .messages import (
    generation_from,
    generation_message,
    sorted_map,
    spec_from,
    summary_from,
    summary_message,
)
from .spec_messages import enum_name, enum_number


def final_summary(record: SearchRecord) -> pb.Summary | None:
    """Return how a stored search ended, unless it is still running or has failed."""
    if not record.ended or record.failure:
        return None
    if record.summary is None:  # Cancelled before its first generation.
        return pb.Summary(
            stop_reason=pb.STOP_REASON_CANCELLED, best_fitness=np.inf if record.minimizes else -np.inf
        )
    return summary_message(record.summary)


def _job_message(job: Job, message: Any, **own: Any) -> Any:
    """Return a stored job as a `message`, given its `own` fields that are no scalars of the same name."""
    times = {"create_time": job.created_at, "update_time": job.updated_at}
    values = vars(job) | own | {name: datetime.fromtimestamp(at, UTC) for name, at in times.items()}
    values["state"] = enum_number(pb.SearchState.DESCRIPTOR, job.state)
    if job.failure:
        values["failure"] = job.failure._asdict() | {
            "kind": enum_number(pb.FailureKind.DESCRIPTOR, job.failure.kind)
        }
    return message(**{name: values[name] for name in message.DESCRIPTOR.fields_by_name})


def _job_from(message: Any, record: type[JobT], **own: Any) -> JobT:
    """The inverse of `_job_message`."""
    sent = {field.name: value for field, value in message.ListFields()}
    values = {field.name: sent[field.name] for field in fields(record) if field.name in sent}
    values["created_at"] = message.create_time.ToMicroseconds() / 1e6
    values["updated_at"] = message.update_time.ToMicroseconds() / 1e6
    values["labels"], values["settings"] = sorted_map(message.labels), sorted_map(message.settings)
    values["notices"] = tuple(message.notices)
    values["state"] = SearchState(enum_name(pb.SearchState.DESCRIPTOR, message.state))
    if failure := sent.get("failure"):
        kind = FailureKind(enum_name(pb.FailureKind.DESCRIPTOR, failure.kind))
        values["failure"] = Failure(kind, failure.message)
    return record(**values | own)


def search_message(record: SearchRecord, *, full: bool = True) -> pb.Search:
    """Return a stored search without its spec and, unless it is `full`, the other parts that may be large."""
    latest = generation_message(record.latest) if full and record.latest else None
    summary = final_summary(record) if full else None
    return _job_message(record, pb.Search, generations=record.done, latest=latest, summary=summary)


def search_from(message: Any) -> SearchRecord:
    """The inverse of `search_message`."""
    readers = {"spec": spec_from, "latest": generation_from, "summary": summary_from}
    own = {name: read(getattr(message, name)) for name, read in readers.items() if message.HasField(name)}
    return _job_from(message, SearchRecord, done=message.generations, **own)


def study_message(record: StudyRecord) -> Study:
    """Return a stored study."""
    return _job_message(record, Study, seconds_left=None if record.ended else record.seconds_left)


def study_from(message: Study) -> StudyRecord:
    """The inverse of `study_message`."""
    return _job_from(message, StudyRecord)
