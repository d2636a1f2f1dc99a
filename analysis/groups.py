"""Splits studies' rows into groups, and reads one measure of each, for `compare` and the figures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import InputError
from ..searches.studies.columns import TEXTS
from ..searches.studies.table import Row, StudyTable, Value
from .estimates import Estimate, median, share
from .statistics import Measure, infeasible_last, measures, row_times
from .survival import Durations

# One table, whose grid names the groups, or several tables by name.
Tables: TypeAlias = StudyTable | Mapping[str, StudyTable]

# These are empty where a search stopped short, so they are read as censored times.
_TIME_COLUMNS = {
    "breakthrough_generation": Measure.BREAKTHROUGH,
    "target_generation": Measure.TARGET,
    "target_evaluations": Measure.EVALUATIONS,
}
_COLUMN_PREFIX = "column:"
_GAPS = ("", "-", "n/a", "#n/a", "none", "null")


@dataclass(frozen=True)
class Quantity:
    """What is read from each search: a time, which may be censored, or else a column."""

    name: str
    time: Measure | None = None

    @property
    def label(self) -> str:
        """The words for an axis or a heading."""
        return self.time.label if self.time else heading(self.name)


@dataclass(frozen=True, eq=False)
class Group:
    """The values of one group of searches.

    Attributes:
        table: Its table's name.
        settings: Its value for each field that splits the table.
        values: One for each search that has any. A censored one is the time for which it was watched. The
            fitness of one that found nothing feasible is infinite, in the worse direction.
        arrived: False where a value is censored.
        pairing_keys: Each search's seed and its values for the pooled fields: what pairs it across groups.
        has_value: Marks the `pairing_keys` that the `values` belong to.
        failed: Searches that raised an error.
    """

    quantity: Quantity
    table: str
    settings: dict[str, Value]
    values: FloatArray
    arrived: BoolArray
    pairing_keys: list[tuple[Value, ...]]
    has_value: BoolArray
    failed: int
    is_share: bool

    @property
    def name(self) -> str:
        """The words for a legend."""
        return self.name_without("")

    def name_without(self, field: str) -> str:
        """Return the name that it shares with the groups that differ from it in one field alone."""
        words = (_setting_name(*setting) for setting in self.settings.items() if setting[0] != field)
        return ", ".join(filter(None, [self.table, *words]))

    @property
    def missing(self) -> int:
        """Searches that ran to their end, but have no value."""
        return len(self.pairing_keys) - len(self.values) - self.failed

    @property
    def infeasible(self) -> int:
        """Searches that found nothing feasible, and so rank last."""
        return int(np.isinf(self.values).sum())

    @property
    def censored(self) -> int:
        """Searches that stopped before they arrived."""
        return int((~self.arrived).sum())

    @property
    def durations(self) -> Durations:
        """The values, as times."""
        return Durations(self.values, self.arrived)

    @property
    def estimate(self) -> Estimate:
        """The median or, for a column of true and false, the share that is true."""
        if self.is_share:
            return share(int(self.values.sum()), len(self.values))
        return self.durations.median() if self.quantity.time else median(self.values)


def split_into_groups(
    tables: Tables, measure: str | None = None, by: str | Iterable[str] | None = None
) -> list[Group]:
    """Return the values of each group of searches.

    Args:
        tables: A study's table, or several by name. Tables are never pooled.
        measure: A column of numbers, or a `Measure`. By default, the first of the first table's `measures`.
        by: The columns whose values make a group. By default, all the grid's. "table" splits by no column.
    """
    named = _named(tables)
    quantity = _quantity(named, measure)
    fields = None if by is None else _fields(named, [by] if isinstance(by, str) else by)
    read = {name: _read(table, quantity) for name, table in named.items()}
    longest = max(np.nanmax(values, initial=0) for values, _, _ in read.values())
    is_share = not quantity.time and {
        type(row[quantity.name]) for table in named.values() for row in table.rows
    } - {type(None)} == {bool}
    groups = []
    for name, table in named.items():
        values, arrived, dead = read[name]
        values[dead] = longest
        own = table.grid_columns if fields is None else [each for each in fields if each in table.columns]
        members: dict[tuple[Value, ...], list[int]] = {}
        for position, row in enumerate(table.rows):
            members.setdefault(tuple(row[field] for field in own), []).append(position)
        for key, positions in members.items():
            rows, known = [table.rows[position] for position in positions], ~np.isnan(values[positions])
            pooled = [field for field in sorted(table.grid_columns) if len({row[field] for row in rows}) > 1]
            groups.append(
                Group(
                    quantity,
                    name,
                    settings=dict(zip(own, key, strict=True)),
                    values=values[positions][known],
                    arrived=arrived[positions][known],
                    pairing_keys=[tuple(row[field] for field in ("seed", *pooled)) for row in rows],
                    has_value=known,
                    failed=sum(row["error"] is not None for row in rows),
                    is_share=is_share,
                )
            )
    if not any(len(group.values) for group in groups):
        raise InputError("measure", f"no search has a value for {quantity.name!r}; choose another")
    return groups


def _named(tables: Tables) -> Mapping[str, StudyTable]:
    named = {"": tables} if isinstance(tables, StudyTable) else tables
    if not (isinstance(named, Mapping) and all(isinstance(each, StudyTable) for each in named.values())):
        raise InputError("table", "give a StudyTable, as StudyTable.from_csv returns, or a dict of them")
    if not named or any(len(table) == len(table.failed) for table in named.values()):
        raise InputError("table", "it holds no search that ran to its end; run the study first")
    return named


def find_field(given: str, fields: Iterable[str], option: str) -> str:
    """Return the field that the user means by its path, or by the end of it."""
    fields = list(dict.fromkeys(fields))
    matches = [given] if given in fields else [name for name in fields if name.endswith(f".{given}")]
    if len(matches) != 1:
        choice = f"choose from {', '.join(matches or fields)}" if fields else "this study has no grid"
        raise InputError(option, f"give a field of the grid, not {given!r}; {choice}")
    return matches[0]


def left_out(groups: Sequence[Group]) -> str:
    """Say how many searches give no value, as in `1 failed, 2 with no value`."""
    counts = {"failed": sum(s.failed for s in groups), "with no value": sum(s.missing for s in groups)}
    return ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)


def heading(column: str) -> str:
    """Return a column's name as words."""
    words = column.replace("_", " ").strip() or column
    return words.capitalize() if words.islower() else words


def _quantity(named: Mapping[str, StudyTable], measure: str | None) -> Quantity:
    tables = list(named.values())
    name = str(measures(tables[0])[0] if measure is None else _TIME_COLUMNS.get(measure, measure))
    name = "best_fitness" if name == Measure.BEST_FITNESS else name
    column = name.removeprefix(_COLUMN_PREFIX)
    lacking = [title for title, table in named.items() if column not in table.columns]
    if name in list(Measure):
        if any(name in measures(table) for table in tables):
            return Quantity(name, Measure(name))
        if lacking:
            reason = f"this study has no '{name}', for lack of a target_fitness or of any breakthrough"
            raise InputError("measure", f"{reason}; choose from {', '.join(measures(tables[0]))}")
    if column in _TIME_COLUMNS:
        return _quantity(named, column)
    if lacking:
        table = named[lacking[0]]
        numeric = (
            each for each in table.columns if any(type(row[each]) in (bool, int, float) for row in table.rows)
        )
        choices = ", ".join(dict.fromkeys([*measures(table), *numeric]))
        raise InputError(
            "measure", f"there is no {column!r} in {lacking[0] or 'the table'}; choose from {choices}"
        )
    return Quantity(column)


def _fields(named: Mapping[str, StudyTable], by: Iterable[str]) -> list[str]:
    columns = {name for table in named.values() for name in table.columns}
    grid = [name for table in named.values() for name in table.grid_columns]
    given = [name for name in by if name in columns or name != "table"]
    return list(dict.fromkeys(name if name in columns else find_field(name, grid, "by") for name in given))


def _read(table: StudyTable, quantity: Quantity) -> tuple[FloatArray, BoolArray, BoolArray]:
    """Return what `row_times` does, for a column too."""
    if quantity.time:
        return row_times(table, quantity.time)
    values = np.array([_number(row, quantity.name) for row in table.rows])
    values[np.isinf(values)] = np.nan
    # Of no other column is it known which way is worse.
    if quantity.name == "best_fitness" or (quantity.name == "long_run_fitness" and np.isfinite(values).any()):
        values = infeasible_last(table, values)
    return values, np.ones(len(table), bool), np.zeros(len(table), bool)


def _number(row: Row, column: str) -> float:
    value = row[column]
    if row["error"] is not None or value is None or str(value).strip().lower() in _GAPS:
        return math.nan
    try:
        return float(value)
    except ValueError:
        remedy = "choose a column of numbers" + (
            "" if column in TEXTS else ", or write one such as 0.5 there"
        )
        raise InputError("measure", f"row {row['row']} has {value!r:.40} for {column!r}; {remedy}") from None


def _setting_name(field: str, value: Value) -> str:
    name = field.rpartition(".")[2].replace("_", " ")
    return str(value) if field in ("task", "algorithm") else f"{name} {value}"
