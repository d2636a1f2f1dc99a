"""Gives a title and settings to the jobs that 0.1.0 stored without them."""

from contextlib import suppress
from typing import Any

from ..job_description import described
from ..share_done import share_done
from ..spec import SearchSpec
from ..store import DamagedError, Job, SearchRecord, Store
from ..studies.spec import StudySpec


def describe_earlier_jobs(store: Store) -> None:
    """Describe, once, each job that was stored without a description."""
    for job in [job for job in store.jobs(Job) if not job.title]:
        with suppress(DamagedError):
            spec: Any = store.spec(job, SearchSpec if isinstance(job, SearchRecord) else StudySpec)
            slot = isinstance(job, SearchRecord) and job.summary and share_done(spec, job.summary, 0)
            store.amend(job, progress=slot or 0.0, **described(spec))
