"""The files of a study that can be resumed: its table, and the journal that leads to it."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from ...core.errors import EvowalkError, InputError
from ...core.execution.workers import Workers
from ...core.files import check_output, replacing
from ..migrations.studies import with_released_labels
from .columns import CHECKSUM, checksum, figures_of, sealed
from .journal import LocalJournal
from .recheck import recheck_rows
from .row_matching import RowMatcher
from .spec import StudySpec
from .table import Row, StudyTable, Value, damage_in
from .table_file import TABLE_FILE, read_rows, source_of, with_source, write_rows

# In the journal of a study that was told to overwrite a file: that file's digest.
_REPLACES = "spec.replaces"

_logger = logging.getLogger("evowalk")


class Output:
    """One process's hold on a table and its journal. The table stays as it is until `finish`."""

    def __init__(self, path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
        path = path.absolute()  # The user's code may change the working folder.
        # Another file with a table's suffix may be a table beyond repair.
        check_output(path, None if path.suffix.lower() == ".csv" else TABLE_FILE, inputs)
        self._path, self._overwrite = path, overwrite
        self._journal = LocalJournal(path)
        self._replaces: Value = None
        self._written: StudyTable | None = None
        # The rows of the file, by their numbers in this study.
        self._found: dict[int, Row] = {}
        self._loses_lines = False

    def resume(self, spec: StudySpec) -> tuple[StudySpec, dict[int, Row]]:
        """Return the study with its seed, and the rows that need not run again, numbered as it has them."""
        if self._overwrite:
            self._replaces = self._digest()
            return spec.seeded(), {}
        journaled = list(self._journal.rows())
        marks = {row.pop(_REPLACES, None) for row in journaled} - {None}
        if marks and self._digest() in marks:
            self._replaces = marks.pop()
        written = [] if self._replaces else self._read()
        seeds = [row["study_seed"] for row in (*journaled, *written)]
        seed = next((seed for seed in seeds if isinstance(seed, int)), None)
        if seeds and seed is spec.seed is None:
            remedy = "give the study's exact seed, or the table as it was written"
            raise InputError("seed", f"a spreadsheet has rounded the one in {self._path}; {remedy}")
        spec = spec.seeded(seed)
        if not seeds:
            return spec, {}
        matcher = RowMatcher(spec)
        if (kept := with_released_labels(spec, [*journaled, *written], matcher.cells_of)) is not spec:
            spec, matcher = kept, RowMatcher(kept)
        self._found = self._numbered(written, matcher, self._path)
        whole = (row for row in journaled if row.get(CHECKSUM) in (None, checksum(row)))
        done = {
            number: _renumbered(row, spec, number)
            for found in (self._found, self._numbered(whole, matcher, self._journal.path))
            for number, row in found.items()
            if row.get("error") is None and not source_of(row).is_altered
        }
        remedy = "name another output or ask to overwrite this one"
        recheck_rows(spec, done.values(), Workers(), f"the rows in {self._path}", remedy)
        if done:
            _logger.info("%s of %s searches are already done.", f"{len(done):,}", f"{spec.size:,}")
        return spec, done

    def add(self, rows: Iterable[Row]) -> None:
        """Keep new rows on the disk. Failed ones would be run again anyway."""
        mark = {_REPLACES: self._replaces} if self._replaces else {}
        if good := [row | mark for row in rows if row.get("error") is None]:
            # Not sooner, so that a study which cannot run destroys nothing.
            if self._overwrite:
                self._journal.clear()
                self._overwrite = False
            self._journal.add(good)

    def with_added(self, row: Row) -> Row:
        """Return a row with what the user has added to it in the file."""
        if (found := self._found.get(int(row["row"] or 0))) is None:
            return row
        source = source_of(found)._replace(is_altered=False)
        return with_source({key: found[key] for key in source.added if isinstance(key, str)} | row, source)

    def finish(self, table: StudyTable) -> None:
        """Put the whole table on the disk, and only then give up the journal."""
        path = self._path
        if self._replaces and len(table.failed) == len(table):
            raise EvowalkError(
                f"every search failed, so {path} is as it was. Row 0: {table.rows[0]['error']}"
            )
        self._refuse_mixed_column(table)
        if self._loses_lines or (self._replaces and not TABLE_FILE.fits(path)):
            copies = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
            copy = next(copy for copy in copies if not copy.exists())
            with replacing(copy) as scratch:
                shutil.copy(path, scratch)
            _logger.warning("What %s held before is in %s.", path, copy)
        if table != self._written:
            write_rows(path, table.columns, table.rows, None if self._replaces else TABLE_FILE)
        self._journal.clear()

    def close(self) -> None:
        """Let go of the files."""
        self._journal.close()

    def _refuse_mixed_column(self, table: StudyTable) -> None:
        known = (row for row in self._found.values() if row.get(CHECKSUM) and not source_of(row).is_altered)
        added = {key for row in known for key in source_of(row).added if row.get(str(key)) is not None}
        measures = (name for row in table.rows if added and row.get(CHECKSUM) for name in figures_of(row))
        for name in added.intersection(measures):
            remedy = "rename yours, and run the study again"
            raise InputError(str(self._path), f"a measure has the name of your column '{name}'; {remedy}")

    def _digest(self) -> str | None:
        return hashlib.sha256(self._path.read_bytes()).hexdigest()[:16] if self._path.exists() else None

    def _read(self) -> list[Row]:
        if not (self._path.exists() and self._path.stat().st_size):
            return []
        try:
            rows, grid_columns, broken = read_rows(self._path)
        except InputError as error:
            raise InputError(
                "output", f"{error}. Or name another output, or ask to overwrite this one"
            ) from None
        self._loses_lines = bool(broken)
        if damage := damage_in(rows, broken):
            _logger.warning("%s: %s. Those searches run again.", self._path, damage)
        table = StudyTable(rows, grid_columns)
        self._written = None if damage else table
        return table.rows

    def _numbered(self, rows: Iterable[Row], matcher: RowMatcher, file: Path) -> dict[int, Row]:
        found: dict[int, Row] = {}
        strays = []
        for row in rows:
            numbers = matcher.numbers_of(row)
            # Cells that mean the same search can share rows, but each prefers its own.
            found.update((n, row) for n in numbers if n not in found or n == row["row"])
            if not numbers:
                strays.append(row)
        # Beside rows that belong, one that damage has made unrecognisable says nothing.
        for row in strays:
            if not (found and source_of(row).is_altered):
                raise InputError("output", f"{file} has results of {matcher.origin(row)}")
            self._loses_lines = True
        return found


def _renumbered(row: Row, spec: StudySpec, number: int) -> Row:
    own = dict(row)
    for name in source_of(row).added:
        own.pop(str(name), None)
    heading, text = spec.heading(number), spec.cell_of(number).text
    # It keeps the spec that it was made with, which names its code and is under its checksum.
    is_same = row["spec"] == text or json.loads(str(row["spec"])) == json.loads(text)
    moved = own | heading | {"seed": row["seed"], "spec": text if is_same else row["spec"]}
    return sealed(moved) if moved.get(CHECKSUM) and moved[CHECKSUM] != checksum(moved) else moved
