"""Refuses writes that would pass the storage quota, or all but fill the disk."""

import shutil
from collections.abc import Sequence

from .database import Database
from .entries import Entry, Part
from .errors import StoreFullError, translate_errors
from .record import Job

# Left free on the disk, for other programs and for recording that a job has failed.
SPARE_BYTES = 8 * 2**20
# Under a quota, a job leaves this share of its own size free. So the largest waits first, and others go on.
LEFT_FOR_OTHERS = 0.25


class Quota:
    """Keeps a database within `quota_bytes`, and short of filling its disk."""

    def __init__(self, database: Database, quota_bytes: int | None) -> None:
        self.quota_bytes = quota_bytes
        self._database, self._folder = database, database.path.parent

    def check(self, job: Job, entries: Sequence[Entry], drop: Sequence[Part] = ()) -> None:
        """Raise `StoreFullError` unless a job has room for these entries, in place of the parts to `drop`."""
        sizes, added = self._database.sizes, sum(len(entry.data) for entry in entries)
        growth = added - sum(sizes[job.number, part] for part in drop)
        if self.quota_bytes is not None and growth > 0:
            own = growth + sum(sizes[job.number, part] for part in Part)
            if self._database.used_bytes + growth + LEFT_FOR_OTHERS * own > self.quota_bytes:
                raise StoreFullError(
                    f"the storage quota of {self.quota_bytes:,} bytes has no more room for this {job.kind}; "
                    "delete searches or studies, or raise --quota-mb"
                )
        with translate_errors(self._database.path):
            # New pages go to SQLite's log first, and later to the file as well.
            if shutil.disk_usage(self._folder).free < SPARE_BYTES + 2 * added:
                raise StoreFullError("the disk is full; free some room, or delete searches or studies")
