"""Formats a server's jobs for the terminal: as a table, in detail, and as JSON."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ..searches.result_file import generation_to_json


def table(jobs: Sequence[Any]) -> str:
    """Return a line for each of some jobs, under a heading. A column that would be empty is left out."""
    rows = [_columns(job) for job in jobs]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in names}
    lines = [
        "  ".join((row[name] or "-").ljust(width) for name, width in widths.items()).rstrip()
        for row in [{name: name for name in widths}, *rows]
    ]
    return "\n".join(lines + [f"{job.id} is waiting: {job.waiting_for}" for job in jobs if job.waiting_for])


def details(job: Any) -> str:
    """Return a line for each thing that is known of a job."""
    rows = _columns(job) | {"waiting": job.waiting_for, "failure": job.failure and job.failure.message}
    if job.kind == "study":
        rows["seed"] = str(job.seed)
    else:
        rows["seed"] = job.spec and str(job.spec.seed)
        rows["stopped by"] = job.summary and job.summary.stop_reason
        if job.external and job.latest and job.latest.best_genome is not None:
            rows["best genome"] = job.latest.best_genome.tolist()
        if job.external and not job.ended:
            rows["evaluated by"] = f"your workers, as in: evowalk work {job.id} -- COMMAND"
        rows["note"] = job.resumed_elsewhere and "resumed on another version or processor"
    lines = [*rows.items(), *(("notice", text) for text in job.notices)]
    return "\n".join(f"{name:<13} {value}" for name, value in lines if value)


def as_json(job: Any) -> dict[str, Any]:
    """Return a job as JSON data."""
    names = ["id", "kind", "name", "labels", "request_id", "state", "title", "settings"]
    names += ["progress", "best_fitness", "notices"]
    if job.kind == "study":
        names += ["seed", "done", "total", "seconds_left"]
    data = {name: getattr(job, name) for name in names} | {
        "failure": job.failure and job.failure._asdict(),
        "waiting_for": job.waiting_for or None,
        "create_time": _time(job.created_at),
        "update_time": _time(job.updated_at),
    }
    if job.kind == "study":
        return data
    return data | {
        "stop_reason": job.summary and job.summary.stop_reason,
        "spec": job.spec and job.spec.model_dump(mode="json", exclude_none=True),
        "external": job.external,
        "generations": job.generations,
        "latest": job.latest and generation_to_json(job.latest),
        "resumed_elsewhere": job.resumed_elsewhere,
    }


def _columns(job: Any) -> dict[str, Any]:
    if job.kind == "study":
        done = f"{job.done:,} of {job.total:,}" + f", {job.failed:,} failed" * bool(job.failed)
    else:
        done = f"generation {job.done - 1:,}" if job.done else ""
    return {
        "id": job.id,
        "state": "waiting" if job.waiting_for else job.state,
        "kind": job.kind,
        "name": job.name,
        "runs": job.title or "(unreadable)",
        "progress": f"{int(100 * job.progress)}% {done}".rstrip(),
        "best fitness": "-" if job.best_fitness is None else f"{job.best_fitness:.6g}",
        "created": _time(job.created_at),
        "labels": _pairs(job.labels),
        "settings": _pairs(job.settings),
    }


def _pairs(values: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" if value else key for key, value in values.items())


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
