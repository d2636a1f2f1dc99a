"""Takes a batch to another process, with the very code that its rows will name."""

import pickle
from dataclasses import replace
from typing import Any

from ...core.kinds import STAMP
from ...core.shipping import CodeError, Shipment, pickled
from ...core.workers import Workers
from ..spec import SearchSpec
from .batch import RowSearch, run_batch
from .columns import stamps_in
from .spec import StudySpec


class Code:
    """The searches of a study's cells that hold users' classes or functions, pickled before any has run.

    Attributes:
        stamps: The stamps of the classes that the rows will carry, by cell and role.
    """

    def __init__(self, spec: StudySpec) -> None:
        self.stamps = {
            number: stamps_in(cell.text)
            for number, cell in enumerate(spec.cells)
            if STAMP in cell.text or cell.search.task.named_functions()
        }
        searches = {number: spec.cells[number].search.loaded() for number in self.stamps}
        self._shipment = Shipment(searches) if searches else None

    def load(self) -> dict[int, SearchSpec]:
        """In a worker, return those searches, or raise a `CodeError`."""
        return self._shipment.load(self._verify) if self._shipment else {}

    def _verify(self, searches: dict[int, SearchSpec]) -> None:
        parts = {
            stamp: getattr(searches[cell], role)
            for cell in searches
            for role, stamp in self.stamps[cell].items()
        }
        for stamp, part in parts.items():
            # A script goes by another name there, so only the digests can be compared.
            if part.code_stamp().partition("#")[2] != stamp.partition("#")[2]:
                raise CodeError(
                    f"a worker has another version of {stamp.partition('#')[0]}, or of what it imports"
                )


class Parcel:
    """A batch on its way. A user's class never comes back, since unpickling would change the original."""

    def __init__(self, batch: list[RowSearch], code: Code) -> None:
        self._code = code
        self._batch = [_with(each, None) if each.cell in code.stamps else each for each in batch]

    def run(self, workers: Workers) -> bytes:
        """In a worker, run the batch, and return what `returned` takes."""
        searches = self._code.load()
        batch = run_batch(
            [_with(each, searches.get(each.cell, each.search)) for each in self._batch], workers
        )
        return pickled([_with(each, None) for each in batch], copy_modules=False)


def returned(reply: bytes, sent: list[RowSearch]) -> list[RowSearch]:
    """Return the batch that was `sent`, as `Parcel.run` has advanced it."""
    return [_with(each, before.search) for each, before in zip(pickle.loads(reply), sent, strict=True)]


def _with(row_search: RowSearch, search: Any) -> RowSearch:
    return replace(row_search, search=search)
