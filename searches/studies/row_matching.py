"""Matches the rows of an earlier run to a study's searches, by their seeds and what their specs mean."""

import json
from functools import cache

from ..recheck import without_stamps
from ..spec import SearchSpec
from .columns import Row, Value, stamps_in
from .spec import StudySpec
from .table_file import rounds_to, source_of

_ELSEWHERE = "name another file, or ask to overwrite it"


class RowMatcher:
    """An index of a seeded study's row numbers, by search and seed."""

    def __init__(self, spec: StudySpec) -> None:
        self._spec, self._meaning = spec, cache(_meaning)
        self._rows: dict[tuple[Value, Value], list[int]] = {}
        self._cells: dict[Value, list[int]] = {}
        for index, cell in enumerate(spec.cells):
            self._cells.setdefault(meant := self._meaning(cell.text), []).append(index)
            for number in range(index * spec.replicates, (index + 1) * spec.replicates):
                self._rows.setdefault((meant, spec.seed_of(number)), []).append(number)

    def numbers_of(self, row: Row) -> list[int]:
        """Return the numbers that an earlier row has in this study; none if it is of another."""
        spec, search = self._spec, self._meaning(row["spec"])
        if (exact := self._rows.get((search, row["seed"]))) or row["replicate"] not in range(spec.replicates):
            return [number for number in exact or () if self._may_share(row, number, exact or [])]
        numbers = (cell * spec.replicates + int(row["replicate"] or 0) for cell in self.cells_of(row))
        is_altered = source_of(row).is_altered
        return [number for number in numbers if is_altered and rounds_to(spec.seed_of(number), row["seed"])]

    def cells_of(self, row: Row) -> list[int]:
        """Return the cells that have a row's search, whatever its seed."""
        return self._cells.get(self._meaning(row["spec"]), [])

    def origin(self, row: Row) -> str:
        """Say where a row that is not of this study comes from, and the remedy."""
        if any("" in stamps_in(cell.text).values() for cell in self._spec.cells):
            remedy = "import it here too, or ask to overwrite: an unfinished study goes on at the server"
            return f"a class that only the server has, and so cannot be compared; {remedy}"
        return f"another study (its row {row['row']} is not in this one); {_ELSEWHERE}"

    def _may_share(self, row: Row, number: int, alike: list[int]) -> bool:
        """Cells that read the same may still hold other functions. Then only the labels tell them apart."""
        cell = self._spec.cell_of(number)
        is_alone = all(self._spec.cell_of(other).search == cell.search for other in alike)
        return is_alone or all(row.get(path) == label for path, label in cell.labels.items())


def is_row_of(spec: StudySpec, number: int, row: Row) -> bool:
    """Return whether a table's row is of the search that a study has under that number."""
    same_search = _meaning(row["spec"]) == _meaning(spec.cell_of(number).text)
    return same_search and rounds_to(spec.seed_of(number), row["seed"])


def stored_search(spec_text: Value) -> SearchSpec | None:
    """Return the search in a row's `spec`, unless that is damaged."""
    try:
        return SearchSpec.from_stored(json.loads(str(spec_text)))
    except ValueError:
        return None


def _meaning(spec_text: Value) -> Value:
    """Return a row's `spec` spelled out in full, and so the same whichever evowalk or code wrote it."""
    search = stored_search(spec_text)
    return json.dumps(without_stamps(search), sort_keys=True) if search else spec_text
