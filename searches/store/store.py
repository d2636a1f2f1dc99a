"""`Store`: creates, finds, updates and deletes the jobs in one data folder."""

import json
import logging
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any, Self, TypeVar

from ...core.errors import InputError
from ..spec import SearchSpec
from .codec import decode
from .database import Database, Drop
from .entries import DATA_FILE, MAX_JOB, NEEDS_REPAIR, Entry, Part
from .errors import (
    ConflictError,
    DamagedError,
    JobStateError,
    NotFoundError,
    StoreError,
    StoreFullError,
    translate_errors,
)
from .names import ID_BYTES, normalized
from .opening import locked
from .quota import Quota
from .record import Failure, Job, SearchState, pack_job, unpack_job
from .repair import repair_jobs
from .spec_comparison import first_difference, spec_text

JobT = TypeVar("JobT", bound=Job)
SpecT = TypeVar("SpecT")

FILE_NAME = "searches.sqlite"
MAX_REQUEST_ID_LENGTH = 256
_LOCK_NAME = "searches.lock"
# A job exists as long as it has one of these.
_DEFINING_PARTS = (Part.RECORD, Part.SPEC, Part.SPEC_COPY)
# Follows a record, so that a longer state and time can later be written in its place.
_RECORD_PADDING = bytes(32)
_CACHED_SPECS = 16


class Store:
    """The searches and studies in a folder, which it holds against other processes. Any thread may use it.

    Readers see only what is committed, so nothing that they have seen is lost in a crash.

    Args:
        folder: Made if it is missing. Only its owner can read the files.
        quota_bytes: The most that the stored data may take.
        reserve: Whether to hold the disk space that it takes to cancel and delete jobs.

    Raises:
        StoreError: The folder is in use, unusable, or written by a newer version.
    """

    def __init__(self, folder: Path, *, quota_bytes: int | None = None, reserve: bool = False) -> None:
        # Held for the whole of each change to a record.
        self._changing = threading.RLock()
        self._next_change: dict[str, threading.Event] = {}
        self._specs: OrderedDict[str, Any] = OrderedDict()
        folder = folder.absolute()  # The user's code may change the working folder.
        with translate_errors(folder), ExitStack() as opened:
            path = folder / FILE_NAME
            was_empty = path.is_file() and not path.stat().st_size
            _make_private(folder)
            # Unlike the lock on the data, this one lasts while that file is being replaced.
            lock = opened.enter_context(closing(locked(folder / _LOCK_NAME)))
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            if was_empty:
                logging.getLogger("evowalk").warning("%s is empty, so whatever it held is lost.", path)
            # A file that a full disk kept empty would look like such a loss.
            opened.callback(_remove_if_empty, path)
            self.database = opened.enter_context(closing(Database(path, DATA_FILE, reserve=reserve)))
            if self.database.last(NEEDS_REPAIR.part, NEEDS_REPAIR.job):
                repair_jobs(self.database)
            jobs = [unpack_job(entry.data) for entry in self.database.entries(Part.RECORD)]
            numbers = {number for (number, _), size in self.database.sizes.items() if size}
            for number in numbers:  # Finishes a deletion that a crash interrupted.
                if not any(self.database.sizes[number, part] for part in _DEFINING_PARTS):
                    self._purge(number)
            self.close = opened.pop_all().close
        self.quota = Quota(self.database, quota_bytes)
        self._jobs = {job.id: job for job in jobs}
        self._requests = {(job.kind, job.request_id): job.id for job in jobs if job.request_id}
        self._names = {job.name: job.id for job in jobs if job.name}
        self.opened_at = time.time()
        self._last_number = max(numbers, default=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def create(self, draft: JobT, spec: Any) -> JobT:
        """Store a job with its seeded spec, and return it with an id. See `find` first."""
        for name in spec.python_only_fields(unless_named=True):
            raise InputError(name, "a Python object cannot be stored; leave it out, or use ask and tell")
        with self._changing:
            self.check_name_is_free(draft.name)
            if (number := self._last_number + 1) > MAX_JOB:
                raise StoreError(f"this folder has held {MAX_JOB:,} jobs; name another")
            job = replace(draft, number=number, id=secrets.token_hex(ID_BYTES), created_at=time.time())
            job = self._save_with_spec(job, spec)
            self._last_number = number
            if job.request_id:
                self._requests[job.kind, job.request_id] = job.id
            if job.name:
                self._names[job.name] = job.id
            return job

    def replace_spec(self, job: JobT, spec: Any, **changes: Any) -> JobT:
        """Give a job that nobody is running another spec, together with the `changes` to its fields."""
        with self._changing:
            return self._save_with_spec(replace(self.get(job.id, type(job)), **changes), spec)

    def check_name_is_free(self, name: str) -> None:
        """Raise `ConflictError` if a job has this name."""
        if holder := self._jobs.get(self._names.get(name, "")):
            taken = f"{holder.kind} {holder.id} is already called {name!r}"
            raise ConflictError(f"name: {taken}; choose another name, or delete that {holder.kind}")

    def find(self, kind: type[JobT], request_id: str, spec: Any = None, **fields: Any) -> JobT | None:
        """Return the job that `request_id` made, if any. Raise `ConflictError` if spec or `fields` differ."""
        if len(request_id) > MAX_REQUEST_ID_LENGTH:
            raise InputError("request_id", f"use at most {MAX_REQUEST_ID_LENGTH} characters")
        if not (job_id := self._requests.get((kind.kind, request_id))):
            return None
        job = self.get(job_id, kind)
        field = next((name for name, value in fields.items() if getattr(job, name) != value), None)
        if spec is not None and (field := field or first_difference(self.spec(job, type(spec)), spec)):
            raise ConflictError(
                f"request_id {short_repr(request_id)} belongs to {job.kind} {job.id}, which has another spec "
                f"(see {field}); use a new request_id"
            )
        return job

    def get(self, job_id: str, kind: type[JobT]) -> JobT:
        """Return the job with this id or name as of its last commit, or raise `NotFoundError`."""
        job = self._jobs.get(job_id) or self._jobs.get(self._names.get(normalized(job_id), ""))
        if isinstance(job, kind):
            return job
        remedy = f"that is a {job.kind}" if job else "list them to see their ids and names"
        raise NotFoundError(f"there is no {kind.kind} {short_repr(job_id)}; {remedy}")

    def running(self, job: JobT) -> JobT:
        """Return a job as it stands now, or raise `JobStateError` if it has ended."""
        if (job := self.get(job.id, type(job))).ended:
            how = f"{job.state}: {job.failure.message}" if job.failure else job.state
            raise JobStateError(f"{job.kind} {job.id} has ended ({how}); resume it, or create another")
        return job

    def jobs(self, kind: type[JobT]) -> Iterator[JobT]:
        """Yield the jobs of a kind, newest first."""
        return (job for job in reversed(list(self._jobs.values())) if isinstance(job, kind))

    def spec(self, job: Job, spec_type: type[SpecT]) -> SpecT:
        """Return a job's spec, with its seed, or raise `DamagedError`."""
        return self._specs.get(job.id) or self._remember(job, self._parse(job, spec_type))

    def next_change(self, job: Job) -> threading.Event:
        """Return an event that is set when a job next changes."""
        return self._next_change.setdefault(job.id, threading.Event())

    def wait(self, job: JobT, done: int, timeout: float) -> JobT:
        """Return a job once it has more than `done` generations or rows, or has ended, or the time is up."""
        deadline = time.monotonic() + timeout
        while True:
            next_change = self.next_change(job)
            job = self.get(job.id, type(job))
            if job.done > done or job.ended or not next_change.wait(deadline - time.monotonic()):
                return job

    def commit(
        self, job: JobT, entries: Sequence[Entry], *, drop: Sequence[Part] = (), flush: bool, **changes: Any
    ) -> JobT:
        """Store a step of a job, whole or not at all, and then show it to readers.

        Args:
            job: As it was before the step.
            entries: What the step has made.
            drop: The parts that it replaces.
            flush: Wait for the disk.
            changes: The job's new fields.

        Raises:
            JobStateError: The job has ended, or another caller has already taken this step.
            StoreFullError: The disk or the quota is full.
        """
        with self._changing:
            now = self._unchanged(job)
            self.quota.check(job, entries, drop)
            return self._save(replace(now, waiting_for="", **changes), entries, drop, flush=flush)

    def add(self, job: Job, entry: Entry, *, flush: bool) -> None:
        """Store a part of the step that a job is taking, and leave its record as it is. See `commit`."""
        with self._changing:
            self._unchanged(job)
            self.quota.check(job, [entry])
            self.database.write([entry], flush=flush)

    def amend(self, job: Job, **changes: Any) -> None:
        """Change a job's fields, but not its `updated_at`. On a full disk they last only for this process."""
        with self._changing, suppress(StoreFullError):
            job = self._jobs[job.id] = replace(self.get(job.id, Job), **changes)
            self._write(job, [], [], flush=False)

    def add_notice(self, job: Job, text: str) -> None:
        """Keep a warning with the job that gave it, if that is still there."""
        with self._changing, suppress(NotFoundError):
            job = self.get(job.id, Job)
            if (notices := job.notices_with(text)) != job.notices:
                self.amend(job, notices=notices)

    def cancel(self, job: JobT) -> JobT:
        """End a running job. It keeps all that it has stored."""
        return self._change_state(job, SearchState.CANCELLED)

    def resume(self, job: JobT) -> JobT:
        """Take up a cancelled or failed job again."""
        return self._change_state(job, SearchState.RUNNING)

    def fail(self, job: Job, failure: Failure) -> None:
        """End a running job as failed. If even that cannot be stored, the next start resumes it."""
        try:
            self._change_state(job, SearchState.FAILED, failure)
        except StoreError:
            self.note(job, state=SearchState.FAILED, failure=failure)

    def note(self, job: Job, **changes: Any) -> None:
        """Change fields of a running job in memory only, such as `waiting_for`, and wake its watchers."""
        with self._changing, suppress(NotFoundError, JobStateError):
            self._jobs[job.id] = replace(self.running(job), **changes)
            self._wake(job)

    def delete(self, job: Job) -> None:
        """Remove a job with all its data."""
        with self._changing:
            self.get(job.id, type(job))
            defining = [(job.number, part) for part in _DEFINING_PARTS]
            self.database.despite_full_disk(partial(self.database.write, [], defining))
            del self._jobs[job.id]
            self._requests.pop((job.kind, job.request_id), None)
            self._names.pop(job.name, None)
            self._wake(job)
        self._purge(job.number)

    def _purge(self, number: int) -> None:
        with suppress(StoreFullError):  # The next start tries again.
            self.database.purge(number)

    def _unchanged(self, job: JobT) -> JobT:
        now = self.get(job.id, type(job)) if job.ended else self.running(job)
        if now.steps != job.steps:
            raise JobStateError(f"{job.kind} {job.id} was advanced by another caller")
        return now

    def _change_state(self, job: JobT, state: SearchState, failure: Failure | None = None) -> JobT:
        with self._changing:
            job = self.get(job.id, type(job))
            if not (job.resumable if state is SearchState.RUNNING else not job.ended):
                return job
            job = replace(job, state=state, failure=failure, waiting_for="")
            return self.database.despite_full_disk(partial(self._save, job))

    def _save_with_spec(self, job: JobT, spec: Any) -> JobT:
        packed, parts = pack_job(job, spec=spec_text(spec)), (Part.SPEC, Part.SPEC_COPY)
        copies = [Entry(part, job.number, 0, packed) for part in parts]
        self.quota.check(job, copies, parts)
        job = self._save(job, copies, parts)
        self._remember(job, spec.accepted() if isinstance(spec, SearchSpec) else spec)
        return job

    def _save(
        self, job: JobT, entries: Sequence[Entry] = (), drop: Sequence[Part] = (), *, flush: bool = True
    ) -> JobT:
        job = replace(job, updated_at=time.time())
        self._write(job, entries, drop, flush=flush)
        self._jobs[job.id] = job
        self._wake(job)
        return job

    def _write(self, job: Job, entries: Sequence[Entry], drop: Sequence[Part], *, flush: bool) -> None:
        dropped: list[Drop] = [(job.number, part) for part in (Part.RECORD, *drop)]
        # A search that goes back keeps nothing from beyond there.
        if job.done < (before := self._jobs.get(job.id, job)).done:
            dropped += [(job.number, part, job.done) for part in (Part.ITEMS, Part.NEW_BEST)]
        if job.external and job.steps < before.steps:
            dropped.append((job.number, Part.TOLD, job.steps))
        packed, stored_bytes = pack_job(job), self.database.sizes[job.number, Part.RECORD]
        record = partial(Entry, Part.RECORD, job.number, job.steps)
        is_record_alone = not entries and len(dropped) == 1 and job.steps == before.steps
        if is_record_alone and flush and len(packed) <= stored_bytes:  # This works on a full disk.
            self.database.overwrite(record(packed.ljust(stored_bytes, b"\0")))
        else:
            self.database.write([*entries, record(packed + _RECORD_PADDING)], dropped, flush=flush)

    def _wake(self, job: Job) -> None:
        if next_change := self._next_change.pop(job.id, None):
            next_change.set()

    def _remember(self, job: Job, spec: Any) -> Any:
        self._specs[job.id] = spec
        if len(self._specs) > _CACHED_SPECS:
            self._specs.popitem(last=False)
        return spec

    def _parse(self, job: Job, spec_type: Any) -> Any:
        self.get(job.id, Job)  # A deleted job is not a damaged one.
        try:
            if entry := self.database.last(Part.SPEC, job.number):
                return spec_type.from_stored(json.loads(decode(entry.data)["spec"]))
            reason = "it was lost to damage"
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            reason = str(error)
        raise DamagedError(f"the spec of {job.kind} {job.id} cannot be read ({reason}); start it anew")


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if not path.stat().st_size:
            path.unlink()


def _make_private(folder: Path) -> None:
    """SQLite gives the files that it makes beside a database the mode of that database."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in (FILE_NAME, _LOCK_NAME):
        with suppress(FileExistsError):
            (folder / name).touch(0o600, exist_ok=False)
        for path in folder.glob(f"{name}*"):
            # Another account's file, or a disk without modes, cannot be changed.
            with suppress(OSError):
                path.chmod(0o600)
