"""Reads the data folder of evowalk 0.1.0. It has no checksums, so what can be checked is checked here."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, TypeAlias

import numpy as np

from ..store import blocks
from ..store.codec import decode, encode
from ..store.entries import MAX_JOB, MAX_POSITION, Entry, Part
from ..store.record import job_of_data, pack_job

# Given a table's name and a function, yields `function(*row)` for each row that it accepts.
TableReader: TypeAlias = Callable[[str, Callable[..., Any]], Iterator[Any]]

# A checkpoint is checked against a rerun if that takes less than this, or if it has a stretch of zeros.
_RERUN_SECONDS = 60
_ZEROS = bytes(500)


def upgraded(read_table: TableReader) -> Iterator[Entry]:
    """Yield the entries of every search and study. What cannot be read is left out, and is repaired later."""
    jobs: dict[int, dict[str, Any]] = {}
    specs: dict[int, str] = {}

    def begins(number: int, job_id: str, request_id: str, spec: str, created_at: float, **more: Any) -> None:
        if 0 < number <= MAX_JOB:
            jobs[number] = more | {"number": number, "id": _text(job_id), "state": "running", "steps": 0}
            jobs[number] |= {"request_id": _text(request_id), "created_at": _time(created_at)}
            jobs[number]["updated_at"], specs[number] = _time(created_at), _text(spec)

    def stands(number: int, state: str, kind: str, message: str, **more: Any) -> None:
        more |= {"state": state, "failure": kind and (kind, _text(message))}
        job_of_data(jobs[number] | more)
        jobs[number] |= more

    def search(number: int, job_id: str, request_id: str, spec: str, external: int, created: float) -> None:
        begins(number, job_id, request_id, spec, created, external=bool(external))

    def progress(number: int, *row: Any) -> None:
        state, kind, message, platform, elsewhere, updated, summary, latest = row
        more = {"platform": platform and _text(platform), "resumed_elsewhere": bool(elsewhere)}
        if latest:
            summary, (last,) = decode(summary), blocks.unpack(latest)
            more |= {"summary": summary, "latest": asdict(last), "done": _place(last.index) + 1}
            # Only ask and tell stores a new winner within a generation.
            agree = np.array_equal(summary["best_genome"], np.asarray(last.best_genome))
            more["in_doubt"] = not (agree or jobs[number]["external"])
        stands(number, state, kind, message, updated_at=_time(updated), **more)

    def told(number: int, batch: int, digest: bytes) -> Entry:
        jobs[number]["steps"] = max(jobs[number]["steps"], _place(batch) + 1)
        return Entry(Part.TOLD, number, batch, encode({"digest": digest.hex()}))

    def block(number: int, first: int, data: bytes) -> Entry:
        run = blocks.unpack(data)
        if [each.index for each in run] != list(range(_place(first), first + len(run))):
            raise ValueError
        record = jobs[number]
        record["steps"] = record["steps"] or 1
        if _ZEROS in data:
            # Many walkers in a row may well have a fitness of zero.
            only_fitness = any(_ZEROS in each.fitness.tobytes() for each in run if each.fitness is not None)
            if not only_fitness or record["updated_at"] - record["created_at"] < _RERUN_SECONDS:
                record["in_doubt"] = True
        return Entry(Part.ITEMS, number, first, data)

    def checkpoint(number: int, data: bytes) -> Entry:
        state, record = decode(data), jobs[number]
        if _ZEROS in data or (state["seconds"] < _RERUN_SECONDS and not record["external"]):
            record["in_doubt"] = True
        saved = {"done": _place(state["progress"]["generation"]), "state": state}
        return Entry(Part.CHECKPOINT, number, record["steps"], encode(saved))

    list(read_table("searches", search))
    list(read_table("progress", progress))
    for table, read in (("tells", told), ("blocks", block), ("checkpoints", checkpoint)):
        yield from read_table(table, read)
    searches = max(jobs, default=0)

    def study(number: int, job_id: str, request_id: str, seed: int, size: int, *rest: Any) -> None:
        created, state, kind, message, spec = rest
        begins(
            searches + number, job_id, request_id, spec, created, seed=int(seed), total=_place(size), done=0
        )
        stands(searches + number, state, kind, message, done=size if state == "finished" else 0)

    def row(number: int, position: int, index: int, text: str) -> Entry:
        record = jobs[searches + number]
        if (values := json.loads(text))["row"] != index or not 0 <= position < record["total"]:
            raise ValueError
        record["done"] = max(record["done"], position + 1)
        record["failed"] = record.get("failed", 0) + bool(values.get("error"))
        return Entry(Part.ITEMS, searches + number, position, text.encode())

    list(read_table("studies", study))
    yield from read_table("study_rows", row)
    for number, data in jobs.items():
        job = job_of_data(data)
        yield Entry(Part.RECORD, number, job.steps, pack_job(job))
        yield Entry(Part.SPEC, number, 0, pack_job(job, spec=specs[number]))


def _place(value: int) -> int:
    if not (isinstance(value, int) and 0 <= value < MAX_POSITION):
        raise ValueError
    return value


def _time(seconds: float) -> float:
    return min(max(float(seconds), 0.0), 2.0**33)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
