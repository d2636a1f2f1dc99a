"""A study as data: a search, a grid over its fields, replicates and a seed."""

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import Field, ValidationInfo, field_validator, model_validator

from ...core.errors import InputError
from ...core.execution.workers import Workers
from ...core.limits import MAX_INTEGER
from ...core.spec import Spec, context_of, given_fields
from ..migrations.studies import upgraded_study
from ..spec import SEED_BITS, STORED, SearchSpec
from ..spec_file import read_toml
from .columns import Row, row_seed
from .grid import Cell, Grid, KeptCell, expand, read_grid, refuse_python_objects

MAX_ROWS = 1_000_000


class StudySpec(Spec):
    """Everything that decides a study's table. Rows are numbered from 0, cell by cell."""

    search: SearchSpec = Field(
        default_factory=lambda: SearchSpec.parse({}),
        description="What every search shares. It has no seed of its own.",
    )
    grid: Grid = Field(
        default_factory=dict,
        description="The values to try for each dotted path of the search. Every combination is a cell. "
        "'task' and 'algorithm' take names or whole tables.",
    )
    replicates: int = Field(1, ge=1, le=MAX_ROWS, description="Searches in each cell.")
    seed: int | None = Field(
        None,
        ge=0,
        le=MAX_INTEGER,
        description="Fixes the seed of every search. If omitted, one is drawn and reported.",
    )
    kept_cells: dict[str, KeptCell] = Field(
        {}, description="Filled in when a stored study is opened: what keeps its cells as they were."
    )

    @field_validator("search", mode="before")
    @classmethod
    def _read_search(cls, given: Any, info: ValidationInfo) -> SearchSpec:
        search = SearchSpec.parse(given, **context_of(info))
        if search.seed is not None:
            raise InputError("seed", "each search gets its own; set the study's seed, beside replicates")
        refuse_python_objects(search)
        return search

    @field_validator("grid", mode="before")
    @classmethod
    def _read_grid(cls, given: Any, info: ValidationInfo) -> Grid:
        return read_grid(info.data["search"], given, context_of(info)) if "search" in info.data else {}

    @model_validator(mode="after")
    def _check_cells(self, info: ValidationInfo) -> Self:
        if self.kept_cells:  # Their settings may do no more than the grid's.
            list(expand(self.search, self.grid, self.kept_cells, context_of(info)))
        if "seed" in self.grid and self.replicates > 1:
            raise InputError("replicates", "with seeds in the grid they would all be the same; give 1")
        if self.size > MAX_ROWS:
            raise InputError("replicates", f"that makes {self.size:,} searches; the limit is {MAX_ROWS:,}")
        return self

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file. Paths in it start from its folder."""
        return cls.parse(read_toml(Path(path)), folder=Path(path).parent)

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """Every combination of the grid's values."""
        return tuple(expand(self.search, self.grid, self.kept_cells, STORED))

    @property
    def size(self) -> int:
        """The number of searches, and of rows."""
        return len(self.cells) * self.replicates

    @property
    def grid_columns(self) -> list[str]:
        """The columns that the grid adds to the table."""
        return [path for path in self.grid if path != "seed"]

    def seeded(self, earlier: int | None = None) -> Self:
        """Return this spec with a seed: its own, or else the one drawn `earlier`, or else a new one."""
        if self.seed is not None:
            return self
        return self.model_copy(update={"seed": secrets.randbits(SEED_BITS) if earlier is None else earlier})

    @classmethod
    def from_stored(cls, data: Any) -> Self:
        """Return the study that any release stored with `to_json`. It reads no file, and imports no code."""
        return upgraded_study(cls, data)

    def keeping(self, cells: dict[str, Any]) -> Self:
        """Return this study with more `kept_cells`, the overrides for cells that an older release stored."""
        if not cells:
            return self
        return self.parse(given_fields(self) | {"kept_cells": cells | self.kept_cells}, **STORED)

    def to_json(self) -> str:
        """Return the spec as it is stored."""
        return json.dumps(self.model_dump(exclude={"search"}) | {"search": self.search.to_stored()})

    def check_runnable(self, workers: Workers, *, new: bool = True) -> None:
        """Refuse a cell that cannot run. Unlike validation, this builds problems.

        Args:
            new: Also refuse what no new search may have. A setting needs an effect in one cell only.
        """
        idle: dict[str, InputError] = {}
        used: set[str] = set()
        for cell in self.cells:
            try:
                search = cell.search.seeded().loaded()
                with closing(search.start(workers).problem) as problem:
                    faults = search.check(problem) if new else {}
            except InputError as error:
                raise cell.blame(error) from None
            idle |= {path: InputError(path, reason) for path, reason in faults.items()}
            used |= set(search.changed_paths()) - faults.keys()
        for path in sorted(idle.keys() - used):
            raise idle[path]

    def cell_of(self, row: int) -> Cell:
        """Return the cell that a row belongs to."""
        if not 0 <= row < self.size:
            raise InputError("row", f"give a number from 0 to {self.size - 1}, not {row}")
        return self.cells[row // self.replicates]

    def seed_of(self, row: int) -> int:
        """Return a row's seed. It stays the same when the study gains replicates or grid values."""
        cell = self.cell_of(row)
        if cell.search.seed is not None:
            return cell.search.seed
        if self.seed is None:
            raise InputError("seed", "without it the rows have no seeds yet; give the study's seed")
        return row_seed(self.seed, cell.labels, row % self.replicates)

    def search_spec(self, row: int) -> SearchSpec:
        """Return the search of a row, seed included."""
        return self.cell_of(row).search.model_copy(update={"seed": self.seed_of(row)})

    def heading(self, row: int) -> Row:
        """Return the columns of a row that are known before its search has run."""
        cell = self.cell_of(row)
        index, replicate = divmod(row, self.replicates)
        return {
            "row": row,
            "cell": index,
            **cell.labels,
            "replicate": replicate,
            "seed": self.seed_of(row),
            "spec": cell.text,
            "study_seed": self.seed,
        }


StudyLike: TypeAlias = StudySpec | Mapping[str, Any] | str | PathLike[str] | None


def study_from_arguments(spec: StudyLike, fields: dict[str, Any], *, elsewhere: bool = False) -> StudySpec:
    """Return the study that a spec, mapping or TOML file describes, with some fields changed."""
    if isinstance(spec, str | PathLike):
        return StudySpec.parse(read_toml(Path(spec)) | fields, folder=Path(spec).parent, elsewhere=elsewhere)
    if isinstance(spec, Mapping | None):
        return StudySpec.parse({**(spec or {}), **fields}, elsewhere=elsewhere)
    return StudySpec.parse(spec).replace(**fields) if fields else StudySpec.parse(spec)


def files_named(*given: Any, folder: Path = Path()) -> Iterator[Path]:
    """Yield the TOML and CSV files that a study's arguments name, and those that they name in turn."""
    for value in given:
        if isinstance(value, Mapping | list | tuple):
            yield from files_named(*(value.values() if isinstance(value, Mapping) else value), folder=folder)
        elif isinstance(value, str | PathLike):
            suffix = (path := folder / value).suffix.lower()
            if suffix in (".csv", ".toml"):
                yield path
            if suffix == ".toml" and folder == Path():
                yield from files_named(read_toml(path), folder=path.resolve().parent)
