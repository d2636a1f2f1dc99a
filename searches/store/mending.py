"""Puts the jobs of a rebuilt file in order, so that what they lost is made again."""

import json
import logging
from dataclasses import replace

from . import blocks
from .codec import decode
from .database import Database
from .entries import UNMENDED, Entry, Part
from .record import Job, SearchRecord, SearchState, StudyRecord, pack_job, unpack_job

_log = logging.getLogger("evowalk")


def mend(database: Database) -> None:
    """Make each job's record agree with the entries that it still has. A crash only makes this run again."""
    for number in sorted({job for job, _ in database.sizes} - {0}):
        spec = database.last(Part.SPEC, number) or database.last(Part.SPEC_COPY, number)
        # A spec comes with the record that its job began with.
        if not (record := database.last(Part.RECORD, number) or spec):
            _log.warning("Stored job number %d is damaged past repair, and is left out.", number)
            database.write([], [(number, part) for part in Part], flush=False)
            continue
        found = unpack_job(record.data)
        job = _search(database, found) if isinstance(found, SearchRecord) else _study(database, found)
        if job != found:
            _log.warning("Part of %s %s is damaged, and is made again when it runs.", job.kind, job.id)
        if isinstance(job, StudyRecord) and job.done == job.total:
            job = replace(job, state=SearchState.FINISHED)
        elif job.state is SearchState.FINISHED and (job != found or job.in_doubt):
            job = replace(job, state=SearchState.RUNNING)
        if isinstance(job, StudyRecord):
            rows = (json.loads(entry.data) for entry in database.entries(Part.ITEMS, number))
            job = replace(job, best_fitness=job.best_with(rows))
        copies = [spec._replace(part=part) for part in (Part.SPEC, Part.SPEC_COPY)] if spec else []
        mended = Entry(Part.RECORD, number, job.steps, pack_job(job))
        database.write([mended, *copies], [(number, Part.RECORD)], flush=False)
    database.write([], [(UNMENDED.job, UNMENDED.part)])


def _search(database: Database, search: SearchRecord) -> SearchRecord:
    stored = end = 0
    marks: list[Entry] = []
    for entry in database.entries(Part.ITEMS, search.number):
        run = blocks.unpack(entry.data)
        stored, end = stored + len(run), entry.position + len(run)
        marks += blocks.marks(search.number, run)
    database.write(marks, [(search.number, Part.NEW_BEST)], flush=False)
    done, steps = max(search.done, end), search.steps
    if told := database.last(Part.TOLD, search.number):
        steps = max(steps, told.position + 1)
    if (checkpoint := database.last(Part.CHECKPOINT, search.number)) and checkpoint.position >= steps:
        done, steps = max(done, decode(checkpoint.data)["done"]), checkpoint.position
    if (done, steps) != (search.done, search.steps):  # Its record was lost, or is an earlier one.
        search = replace(search, done=done, steps=max(steps, 1), summary=None, latest=None, in_doubt=True)
    lacks_checkpoint = search.steps and not (checkpoint or search.ended or search.reached_its_end)
    return replace(search, in_doubt=True) if stored < done or lacks_checkpoint else search


def _study(database: Database, study: Job) -> Job:
    rows = list(database.entries(Part.ITEMS, study.number))
    if rows and rows[-1].position >= len(rows):
        closed_up = [row._replace(position=position) for position, row in enumerate(rows)]
        database.write(closed_up, [(study.number, Part.ITEMS)], flush=False)
    return replace(study, done=len(rows))
