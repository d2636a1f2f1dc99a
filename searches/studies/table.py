"""A study's results, a row for each search."""

import json
import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import FloatArray
from ...core.display import data_frame, table_html, text_html
from ...core.errors import InputError
from ...core.generation import StopReason
from ...core.genome import of_task
from ..recheck import runs_outside_code
from ..spec import SearchSpec
from .columns import (
    CHECKSUM,
    FIXED,
    LEADING,
    RESULTS,
    SAMPLES,
    TEXTS,
    TRAILING,
    WINNER_PREFIX,
    figures_of,
    row_seed,
)
from .columns import Row as Row
from .columns import Value as Value
from .table_file import TABLE_FILE, looks_rounded, read_rows, source_of, with_source, write_rows

# A notebook shows these beside the grid and the measures, where they hold anything.
_SHOWN = (
    "replicate",
    "stop_reason",
    "best_fitness",
    "generations",
    "evaluations",
    "breakthrough_generation",
    "error",
)


class StudyTable:
    """A row for each search of a study. `table["best_fitness"]` is a column, as an array.

    Args:
        study: The one that has just made the rows. It has their functions, which a row only names.

    Attributes:
        rows: Dicts from column to value, with `None` for a missing value.
        grid_columns: The columns that the grid varies, named by their dotted paths.
        columns: Every column, in order.
    """

    def __init__(self, rows: Iterable[Row], grid_columns: Iterable[str] = (), study: Any = None) -> None:
        self.rows, self._study = list(rows), study
        present = dict.fromkeys(chain.from_iterable(self.rows))
        listed = set(chain.from_iterable(figures_of(row) for row in self.rows if row.get(CHECKSUM)))
        winner = sorted(name for name in present if name.startswith(WINNER_PREFIX))
        measures = sorted(listed.difference(winner, [SAMPLES]) & present.keys())
        self.grid_columns = tuple(grid_columns)
        own = (*LEADING, *self.grid_columns, *RESULTS, *winner, *measures, *TRAILING)
        own += tuple(name for name in (SAMPLES, CHECKSUM) if name in present)
        self.columns = (*own, *(name for name in present if name not in own))
        blank: Row = dict.fromkeys(self.columns)
        # One at a time, so that a large table is never held twice.
        for position, row in enumerate(self.rows):
            self.rows[position] = with_source(blank | row, source_of(row))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_study": None}  # A lambda would keep it from being pickled.

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __contains__(self, column: object) -> bool:
        return column in self.columns

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StudyTable) and (self.columns, self.rows) == (other.columns, other.rows)

    def __repr__(self) -> str:
        return f"<StudyTable of {len(self):,} searches; grid: {', '.join(self.grid_columns) or 'none'}>"

    def _repr_html_(self) -> str:
        others = (
            name
            for name in self.columns
            if name not in (*FIXED, SAMPLES) and not name.startswith(WINNER_PREFIX)
        )
        wanted = dict.fromkeys(("row", *self.grid_columns, *_SHOWN, *others))
        shown = [name for name in wanted if any(row[name] is not None for row in self.rows)]
        note = f"to_dataframe() has every row, and all {len(self.columns)} columns."
        return table_html(self.rows, shown) + text_html(note)

    def __getitem__(self, column: str) -> NDArray[Any]:
        """Return a column. Numbers with gaps come as floats with NaN, and text as objects."""
        values = [row[column] for row in self._having(column)]
        if column in TEXTS or any(isinstance(value, str) for value in values):
            return np.array(values, dtype=object)
        return np.array(values, dtype=float if None in values else None)

    @property
    def failed(self) -> list[Row]:
        """The rows whose search raised an error instead of ending."""
        return [row for row in self.rows if row["error"] is not None]

    def groups(self, *columns: str) -> dict[tuple[Value, ...], Self]:
        """Split the table by the values of some columns; by default, by grid cell."""
        columns = columns or self.grid_columns
        members: dict[tuple[Value, ...], list[Row]] = {}
        for row in self._having(*columns):
            members.setdefault(tuple(row[name] for name in columns), []).append(row)
        return {key: type(self)(rows, self.grid_columns, self._study) for key, rows in members.items()}

    def position_of(self, row: int | None = None) -> int:
        """Return the position of the row with this number or, by default, of the best row."""
        if row is not None:
            if row not in (numbers := self["row"].tolist()):
                raise InputError("row", f"this table has no row {row}; give a number from its column 'row'")
            return numbers.index(row)
        fitness = self["best_fitness"].astype(float)
        if not len(found := np.flatnonzero(np.isfinite(fitness))):
            raise InputError("table", "none of its searches has found a finite fitness; choose another")
        sign = -1 if self.search_spec(found[0]).task.minimizes else 1
        return int(found[(sign * fitness[found]).argmax()])

    def search_spec(self, position: int) -> SearchSpec:
        """Return the search, seed included, that gives the row at `position` again."""
        row = self._at(position)
        seed, labels = row["seed"], {name: row[name] for name in self.grid_columns}
        is_rounded = source_of(row).is_altered and looks_rounded(seed)
        if is_rounded and seed != row_seed(row["study_seed"], labels, row["replicate"]):
            remedy = "rerun it from the study's TOML file, or from the table as it was written"
            raise InputError("seed", f"row {row['row']} has {seed}, as a spreadsheet rounds it; {remedy}")
        try:
            fields = json.loads(str(row["spec"])) | {"seed": seed}
        except (ValueError, TypeError):
            raise InputError("spec", f"row {row['row']} holds no search; use the table as written") from None
        if row["stop_reason"] == StopReason.MAX_SECONDS:
            fields |= {"max_seconds": None, "max_generations": row["generations"]}
        return self._with_live_code(SearchSpec.from_stored(fields), row)

    def genome(self, position: int) -> FloatArray:
        """Return the best genome of the row at `position`."""
        row = self._at(position)
        if row["best_genome"] is None:
            raise InputError("row", f"the search of row {row['row']} found no genome; choose another")
        try:
            genome = np.array(json.loads(str(row["best_genome"])), dtype=np.float64)
            return of_task(
                genome, self._with_live_code(SearchSpec.from_stored(json.loads(str(row["spec"]))), row).task
            )
        except (ValueError, TypeError):
            raise InputError("row", f"row {row['row']} is damaged; use the table as written") from None

    def to_dataframe(self) -> Any:
        """Return the table as a pandas DataFrame, with the columns of its CSV file."""
        return data_frame({name: self[name] for name in self.columns})

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the table, with every digit of each number, and added columns as they were typed."""
        write_rows(Path(path), self.columns, self.rows, TABLE_FILE)

    @classmethod
    def from_csv(cls, path: str | PathLike[str]) -> Self:
        """Read a table that `to_csv` wrote. Columns that were added to it are kept, and damage is logged."""
        rows, grid_columns, broken = read_rows(Path(path))
        if damage := damage_in(rows, broken):
            if not rows:
                raise InputError(str(path), f"{damage}; use the table as written")
            logging.getLogger("evowalk").warning("%s: %s. Run the study again to restore them.", path, damage)
        return cls(rows, grid_columns)

    def _with_live_code(self, search: SearchSpec, row: Row) -> SearchSpec:
        live = self._study and self._study.cell_of(row["row"]).search
        if not (live and runs_outside_code(live)):
            return search
        return search.model_copy(
            update={name: getattr(live, name) for name in ("task", "algorithm", "stages")}
        )

    def _having(self, *columns: str) -> list[Row]:
        for column in columns:
            if column not in self.columns:
                raise InputError(str(column), f"no such column; choose from {', '.join(self.columns)}")
        return self.rows

    def _at(self, position: int) -> Row:
        if not -len(self) <= position < len(self):
            raise InputError("row", f"give a number from 0 to {len(self) - 1}, not {position}")
        return self.rows[position]


def damage_in(rows: list[Row], broken: list[int]) -> str:
    """Say what is wrong with what `read_rows` returned, if anything."""
    altered = [row["row"] for row in rows if source_of(row).is_altered]
    faults: list[tuple[str, list[Any], str]] = [
        ("line", broken, "damaged or cut off, and left out"),
        ("row", altered, "altered, perhaps rounded by a spreadsheet"),
    ]
    return "; ".join(
        f"{noun} {found[0]} {f'and {len(found) - 1:,} more are' if found[1:] else 'is'} {fault}"
        for noun, found, fault in faults
        if found
    )
