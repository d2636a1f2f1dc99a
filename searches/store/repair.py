"""After a damaged file is rebuilt, makes each job consistent with the entries that survived."""

import json
import logging
from dataclasses import replace

from ...core.generation import Generation, StopReason, Summary
from . import blocks
from .codec import decode
from .database import Database, Drop
from .entries import MAX_POSITION, NEEDS_REPAIR, Entry, Part
from .record import Job, SearchRecord, SearchState, StudyRecord, pack_job, unpack_job

_log = logging.getLogger("evowalk")


def repair_jobs(database: Database) -> None:
    """Make each job's record agree with the entries that it still has. A crash only makes this run again."""
    for number in sorted({job for job, _ in database.sizes} - {0}):
        spec = database.last(Part.SPEC, number) or database.last(Part.SPEC_COPY, number)
        record = database.last(Part.RECORD, number)
        # A spec comes with the record that its job began with.
        if not (entry := record or spec):
            _log.warning("Stored job number %d is damaged past repair, and is left out.", number)
            database.write([], [(number, part) for part in Part], flush=False)
            continue
        job, entries, drop = _repaired(database, found := unpack_job(entry.data), has_record=bool(record))
        if job.done != found.done or not record:
            _log.warning("Part of %s %s is damaged, and is made again when it runs.", job.kind, job.id)
        entries += [spec._replace(part=part) for part in (Part.SPEC, Part.SPEC_COPY)] if spec else []
        entries.append(Entry(Part.RECORD, number, job.steps, pack_job(job)))
        database.write(entries, [(number, Part.RECORD), *drop], flush=False)
    database.write([], [(NEEDS_REPAIR.job, NEEDS_REPAIR.part)])


def _repaired(database: Database, job: Job, *, has_record: bool) -> tuple[Job, list[Entry], list[Drop]]:
    """Return a job as it is to go on, the entries to write for that, and those to drop first."""
    if isinstance(job, StudyRecord):  # Its rows do not depend on each other, so all whole ones stay.
        rows = list(database.entries(Part.ITEMS, job.number))
        best = job.best_with(json.loads(row.data) for row in rows)
        failed = sum(bool(json.loads(row.data).get("error")) for row in rows)
        state = SearchState.FINISHED if len(rows) == job.total else _unfinished(job.state)
        closed_up = [row._replace(position=position) for position, row in enumerate(rows)]
        return (
            replace(job, done=len(rows), failed=failed, state=state, best_fitness=best),
            closed_up,
            [(job.number, Part.ITEMS)],
        )

    assert isinstance(job, SearchRecord)
    drop: list[Drop] = [(job.number, Part.NEW_BEST)]
    last, summary, marks = _intact_prefix(database, job.number, job.done if has_record else MAX_POSITION)
    done = last.index + 1 if last else 0
    if has_record and done >= job.done:
        return replace(job, state=_unfinished(job.state)) if job.in_doubt else job, marks, drop

    checkpoint = database.last(Part.CHECKPOINT, job.number)
    if checkpoint and (before := decode(checkpoint.data)["done"]) <= done:
        last, summary, marks = _intact_prefix(database, job.number, done := before)
        job = replace(job, steps=checkpoint.position, in_doubt=False)
    else:
        drop.append((job.number, Part.CHECKPOINT))
        job = replace(job, steps=max(job.steps, 1), in_doubt=True)
    # The record's own summary may have a better winner, which stays until the search has caught up.
    if summary := (job.summary if has_record else None) or summary:
        summary = replace(summary, stop_reason=StopReason.CANCELLED)
    job = replace(job, done=done, state=_unfinished(job.state), summary=summary, latest=last)
    return job, marks, [*drop, (job.number, Part.ITEMS, done)]


def _intact_prefix(
    database: Database, number: int, end: int
) -> tuple[Generation | None, Summary | None, list[Entry]]:
    """Read a search's generations up to a gap or `end`. Return its `latest`, summary and marks there."""
    done, last, best, breakthrough = 0, None, None, None
    marks: list[Entry] = []
    while done < end and (entry := database.last(Part.ITEMS, number, done)) and entry.position == done:
        marks += blocks.marks(number, run := blocks.unpack(entry.data))
        done += len(run)
        for last in run:
            best = best if last.best_genome is None else last.best_genome
            breakthrough = last.index if breakthrough is None and last.phase == 2 else breakthrough
    if last is None:
        return None, None, marks
    latest = replace(last, best_genome=best, population=None, fitness=None, parents=None)
    return latest, Summary.up_to(last, best, breakthrough), marks


def _unfinished(state: SearchState) -> SearchState:
    return SearchState.RUNNING if state is SearchState.FINISHED else state
