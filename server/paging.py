"""Lists stored jobs: filtered, sorted, and a page at a time. Only a filter by a setting reads their specs."""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Any

from ..client.limits import CHUNK_BYTES, DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from ..client.spec_messages import enum_name
from ..core.errors import InputError
from ..core.toml_values import parse_value
from ..searches.spec import SearchSpec
from ..searches.store import DamagedError, NotFoundError, StudyRecord
from ..searches.store.names import checked_labels, normalized
from ..searches.store.store import Job, JobT, Store
from ..searches.studies.spec import StudySpec
from ..v1.search_pb2 import JobFilter, SearchState
from .admission import refuse_negative

_MAX_TEXT_LENGTH = 1000
ORDERS = ("created", "updated", "name", "kind", "title", "state", "progress", "best_fitness")


def matching(store: Store, kind: type[JobT], wanted: JobFilter) -> list[JobT]:
    """Return the jobs of a kind that pass a filter."""
    if len(wanted.text) > _MAX_TEXT_LENGTH:
        raise InputError("text", f"give at most {_MAX_TEXT_LENGTH:,} characters")
    if not set(wanted.states) <= set(SearchState.values()[1:]):
        raise InputError("states", f"choose among {', '.join(SearchState.keys()[1:])}")
    jobs = list(store.jobs(kind))
    if states := {enum_name(SearchState.DESCRIPTOR, state) for state in wanted.states}:
        jobs = [job for job in jobs if job.state in states or ("failed" in states and _has_failures(job))]
    for key, value in checked_labels(wanted.labels).items():
        jobs = [job for job in jobs if key in job.labels and value in ("", job.labels[key])]
    for word in sorted(set(normalized(wanted.text).casefold().split()), key=lambda word: "=" in word):
        jobs = [job for job in jobs if _has_word(store, job, word)]
    return jobs


def page(
    jobs: Iterable[JobT], request: Any, message: Callable[[JobT], Any], order_by: str = "", skip: int = 0
) -> tuple[list[Any], str]:
    """Return the messages of the jobs that a request asks for, and the token of the next page or "".

    A token is the sort key of its page's first job, so jobs that come or go meanwhile shift nothing.
    """
    refuse_negative(page_size=request.page_size, skip=skip)
    key, descends = _order(order_by or "-created")
    if request.page_token:
        try:
            first = tuple(json.loads(request.page_token))
            jobs = [job for job in jobs if (key(job) <= first if descends else key(job) >= first)]
        except (ValueError, TypeError, RecursionError):
            raise InputError("page_token", "give the token that came with the last page, or none") from None
    most, size = min(request.page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE), 0
    messages: list[Any] = []
    for job in sorted(jobs, key=key, reverse=descends)[skip:]:
        size += (listed := message(job)).ByteSize()
        if len(messages) == most or (messages and size > CHUNK_BYTES):
            return messages, json.dumps(key(job))
        messages.append(listed)
    return messages, ""


def _order(order_by: str) -> tuple[Callable[[Job], tuple[Any, ...]], bool]:
    name, descends = order_by.removeprefix("-"), order_by.startswith("-")
    if name not in ORDERS:
        raise InputError("order_by", f"choose one of {', '.join(ORDERS)}, with '-' in front to descend")
    value_of = attrgetter({"created": "number", "updated": "updated_at"}.get(name, name))

    def key(job: Job) -> tuple[Any, ...]:
        if (value := value_of(job)) is None or value == "":
            return not descends, 0, job.number
        return descends, value.casefold() if isinstance(value, str) else value, job.number

    return key, descends


def _has_failures(job: Job) -> bool:
    return isinstance(job, StudyRecord) and job.failed > 0


def _has_word(store: Store, job: Job, word: str) -> bool:
    pairs = map("=".join, (*job.labels.items(), *job.settings.items()))
    text = "\n".join([job.id, job.name, job.title, *pairs]).casefold()
    path, _, value = word.partition("=")
    if not value:
        return word in text
    if word in text and any(f".{each}".endswith(f".{word}") for each in text.split()):
        return True
    is_setting = path.partition(".")[0] in SearchSpec.model_fields
    return is_setting and _parsed(value) in _values_at(store, job.id, path)


_parsed = lru_cache(maxsize=16)(parse_value)


@lru_cache(maxsize=2**15)
def _values_at(store: Store, job_id: str, path: str) -> list[Any]:
    """Return a setting's value in each of a job's searches, with any text in lower case."""
    try:
        job = store.get(job_id, Job)
        spec: Any = store.spec(job, StudySpec if isinstance(job, StudyRecord) else SearchSpec)
    except (DamagedError, NotFoundError):
        return []
    values = []
    for search in [cell.search for cell in spec.cells] if isinstance(spec, StudySpec) else [spec]:
        value = search.model_dump(mode="json")
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        value = value.get("kind", value) if isinstance(value, dict) else value
        values.append(value.casefold() if isinstance(value, str) else value)
    return values
