"""`evowalk.compare`: tests whether groups of searches differ, and shows the answer as text, HTML or data."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

from ..core.arrays import json_data
from ..core.display import data_frame, table_html, text_html
from ..core.errors import InputError
from .estimates import Estimate
from .groups import Group, Tables, find_field, split_into_groups
from .rank_tests import cliffs_delta, holm, rank_test

MAX_PAIRS = 10_000


@dataclass(frozen=True)
class Pair:
    """The difference between two groups.

    Attributes:
        first: A group's position in `Comparison.groups`.
        second: Likewise.
        test: The rank test that suited them.
        p_value: Two-sided. NaN if a group has no values.
        corrected_p_value: By Holm's method, over all the comparison's pairs.
        delta: Cliff's delta, from −1 to 1. It is positive if the first group's values are the greater.
    """

    first: int
    second: int
    test: str
    p_value: float
    corrected_p_value: float
    delta: Estimate


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each group's values, and a test of each pair of groups. Print it for both as tables."""

    groups: list[Group]
    pairs: list[Pair]

    def to_dict(self) -> dict[str, Any]:
        """Return JSON data, with `None` for whatever is not finite."""
        return {
            "measure": self.groups[0].quantity.name,
            "groups": [
                {
                    "name": group.name,
                    "table": group.table,
                    "settings": group.settings,
                    "n": len(group.values),
                    "censored": group.censored,
                    "infeasible": group.infeasible,
                    "missing": group.missing,
                    "failed": group.failed,
                    "share" if group.is_share else "median": json_data(vars(group.estimate)),
                }
                for group in self.groups
            ],
            "pairs": [json_data(vars(pair) | {"delta": vars(pair.delta)}) for pair in self.pairs],
        }

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each pair of groups."""
        return data_frame(
            vars(pair)
            | {"first": self.groups[pair.first].name, "second": self.groups[pair.second].name}
            | pair.delta.columns("delta")
            for pair in self.pairs
        )

    def __repr__(self) -> str:
        title, *tables = self.report()
        return "\n\n".join([title, *map(_text_table, tables)])

    def _repr_html_(self) -> str:
        title, *tables = self.report()
        return text_html(title) + "".join(map(table_html, tables))

    def report(self) -> tuple[str, list[dict[str, Any]], list[dict[str, Any]]]:
        """Return a title, and the rows of a table of the groups and of one of the pairs, for reading."""
        groups = [
            {
                "Group": str(number),
                "Name": group.name,
                "n": f"{len(group.values):,}",
                "Censored": group.censored,
                "Infeasible": group.infeasible,
                "No value": group.missing,
                "Failed": group.failed,
                "Share" if group.is_share else "Median": f"{group.estimate:{_digits(group)}}",
            }
            for number, group in enumerate(self.groups)
        ]
        pairs = [
            {
                "Groups": f"{pair.first} and {pair.second}",
                "Cliff's delta": f"{pair.delta:+z.2f}",
                "p": _p_text(pair.p_value),
                "p (Holm)": _p_text(pair.corrected_p_value),
                "Test": pair.test,
            }
            for pair in self.pairs
        ]
        return (
            f"{self.groups[0].quantity.label}, with 95% intervals",
            _without_empty_columns(groups),
            _without_empty_columns(pairs),
        )


def compare(
    tables: Tables,
    measure: str | None = None,
    *,
    by: str | Iterable[str] | None = None,
    over: str | None = None,
    against: int | None = None,
) -> Comparison:
    """Test whether groups of searches differ, and by how much. By default, every pair of cells is tested.

    Args:
        tables: A study's table, or several by name.
        measure: A column of numbers, or a time such as "phase-two". By default, the first of "target",
            "breakthrough" and "best-fitness" that the study has.
        by: The columns whose values make a group. By default, all the grid's.
        over: Compare only groups that differ in this field alone.
        against: Compare the others only with this group, counted from 0.
    """
    groups = split_into_groups(tables, measure, by)
    chosen = list(islice(_pairs(groups, over, against), MAX_PAIRS + 1))
    if not chosen:
        raise InputError("table", "there are no two groups to compare; give a grid, or several tables")
    if len(chosen) > MAX_PAIRS:
        remedy = "narrow them with 'by', 'over' or 'against'"
        raise InputError("table", f"{len(groups):,} groups make more than {MAX_PAIRS:,} pairs; {remedy}")
    tests = [rank_test(groups[first], groups[second]) for first, second in chosen]
    corrected = holm([p_value for _, p_value in tests]).tolist()
    pairs = [
        Pair(first, second, *test, p_value, cliffs_delta(groups[first], groups[second]))
        for (first, second), test, p_value in zip(chosen, tests, corrected, strict=True)
    ]
    return Comparison(groups, pairs)


def _pairs(groups: list[Group], over: str | None, against: int | None) -> Iterator[tuple[int, int]]:
    if against is not None and against not in range(len(groups)):
        raise InputError("against", f"give a group's number, from 0 to {len(groups) - 1}")
    if over is not None:
        over = find_field(over, (field for group in groups for field in group.settings), "over")
    families: dict[str, list[int]] = {}
    for number, group in enumerate(groups):
        families.setdefault(group.name_without(over) if over else "", []).append(number)
    for family in families.values():
        if against is None:
            yield from combinations(family, 2)
        elif against in family:
            yield from ((number, against) for number in family if number != against)


def _digits(group: Group) -> str:
    """Return a number format with four digits, since good walkers differ in the fourth."""
    return ".4g" if abs(group.estimate.value) < 100 else ""


def _p_text(p_value: float) -> str:
    return "–" if math.isnan(p_value) else f"{p_value:.3g}"


def _without_empty_columns(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Leave out a column whose entries are all 0 or empty."""
    kept = [name for name in rows[0] if any(row[name] for row in rows)]
    return [{name: row[name] for name in kept} for row in rows]


def _text_table(rows: list[dict[str, Any]]) -> str:
    columns = [[name, *(str(row[name]) for row in rows)] for name in rows[0]]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in zip(*columns, strict=True))
