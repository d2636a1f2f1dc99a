"""The measures of a study, such as time to the target, and `summarize`, which gives each cell's medians.

Searches that stopped short count as censored, and those that found nothing feasible rank last. Those that
raised an error are left out, and counted.
"""

import json
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.display import data_frame, table_html, text_html
from ..core.errors import InputError
from ..core.generation import StopReason
from ..searches.spec import SearchSpec
from ..searches.studies.table import Row, StudyTable, Value
from .estimates import Estimate, median, share
from .survival import Durations

_DEAD_ENDS = (StopReason.EXTINCT, StopReason.POPULATION_CEILING, StopReason.CONVERGED)
# A task that measures this has it shown beside its fitness, which may flatter a winner.
_STEADY = "steady_velocity"


class Measure(StrEnum):
    """What is compared between searches. All but the best fitness are times, which may be censored."""

    BREAKTHROUGH = "breakthrough"
    PHASE_TWO = "phase-two"
    TARGET = "target"
    EVALUATIONS = "evaluations"
    BEST_FITNESS = "best-fitness"

    @property
    def label(self) -> str:
        """The words for an axis or a heading."""
        return {
            Measure.BREAKTHROUGH: "Generations to breakthrough",
            Measure.PHASE_TWO: "Generations from breakthrough to target",
            Measure.TARGET: "Generations to target",
            Measure.EVALUATIONS: "Evaluations to target",
            Measure.BEST_FITNESS: "Best fitness",
        }[self]

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError("measure", f"there is no {value!r}; choose from {', '.join(cls)}")


@dataclass(frozen=True)
class CellSummary:
    """The medians of one grid cell. A measure that the study does not have is `None`.

    Attributes:
        settings: The cell's value for each field of the grid.
        searches: Its searches, the failed ones included.
        failed: Searches that raised an error.
        infeasible: Searches that ended without any finite fitness. They rank last in `best_fitness`.
        reached_target: The share of those that did not fail that reached the target fitness.
        best_fitness: The median best fitness.
        steady_velocity: The winners' median steady velocity, if their task measures one.
        with_steady_velocity: How many winners that median is of.
        breakthrough: Median generations to the breakthrough.
        phase_two: Median generations from there to the target, among searches that broke through.
        to_target: Median generations to the target.
        evaluations_to_target: Median evaluations to the target.
    """

    settings: dict[str, Value]
    searches: int
    failed: int
    infeasible: int
    reached_target: Estimate | None
    best_fitness: Estimate
    steady_velocity: Estimate | None
    with_steady_velocity: int
    breakthrough: Estimate | None
    phase_two: Estimate | None
    to_target: Estimate | None
    evaluations_to_target: Estimate | None


class StudySummary(list[CellSummary]):
    """The summary of each grid cell. A notebook shows it as a table."""

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each cell, and columns for each interval's ends."""
        rows = []
        for cell in self:
            rows.append(
                cell.settings | {name: vars(cell)[name] for name in ("searches", "failed", "infeasible")}
            )
            for name, value in vars(cell).items():
                rows[-1] |= value.columns(name) if isinstance(value, Estimate) else {}
        return data_frame(rows)

    def _repr_html_(self) -> str:
        return text_html("Medians, with 95% intervals") + table_html(_text_rows(self))


def durations(table: StudyTable, measure: Measure | str) -> Durations:
    """Return the time that each search in `table` took. Phase II counts only those that broke through."""
    times, arrived, dead = row_times(table, Measure(measure))
    times[dead] = np.nanmax(times, initial=0)
    known = ~np.isnan(times)
    return Durations(times[known], arrived[known])


def row_times(table: StudyTable, measure: Measure) -> tuple[FloatArray, BoolArray, BoolArray]:
    """Return each row's time or NaN, whether it arrived, and whether it came to a dead end before it did.

    Censored where it ended, a dead search would be given the chances of those that went on. So the caller
    gives it the longest time of all.
    """
    if measure is Measure.BEST_FITNESS:
        raise InputError("measure", "the best fitness is not a time; choose another measure, or a sweep")
    arrival, stop = {
        Measure.BREAKTHROUGH: ("breakthrough_generation", "generations"),
        Measure.EVALUATIONS: ("target_evaluations", "evaluations"),
    }.get(measure, ("target_generation", "generations"))
    arrivals = table[arrival].astype(float)
    arrived = ~np.isnan(arrivals)
    times = np.where(arrived, arrivals, table[stop].astype(float))
    if measure is Measure.PHASE_TWO:
        times -= table["breakthrough_generation"].astype(float)
    # Neither a failed search (NaN) nor a target below the breakthrough (negative) gives a time.
    known = times >= 0
    if measure is not Measure.BREAKTHROUGH:
        known &= np.array([row["reached_target"] is not None for row in table.rows], dtype=bool)
    return (
        np.where(known, times, np.nan),
        arrived,
        known & ~arrived & np.isin(table["stop_reason"], _DEAD_ENDS),
    )


def infeasible_last(table: StudyTable, fitness: FloatArray) -> FloatArray:
    """Return a column of fitness, with the worst infinity for each search that found nothing feasible."""
    worst = [_worst_fitness(row["spec"]) if _is_infeasible(row) else np.nan for row in table.rows]
    return np.where(np.isfinite(fitness), fitness, worst)


def _is_infeasible(row: Row) -> bool:
    has_ended = row["stop_reason"] is not None and row["error"] is None
    return has_ended and row["best_fitness"] is row["best_genome"] is None


@lru_cache(maxsize=256)
def _worst_fitness(spec_text: Value) -> float:
    try:
        task = SearchSpec.from_stored(json.loads(str(spec_text))).task.loaded()
    except (ValueError, TypeError, InputError) as error:
        reason = "a search found nothing feasible, and only its task can say which way is worst"
        raise InputError("spec", f"{reason}; that cannot be read here ({error})") from None
    return np.inf if task.minimizes else -np.inf


def measures(table: StudyTable) -> list[Measure]:
    """Return the measures that mean something for a study, the default first."""
    targeted = _has_target(table)
    broke_through = durations(table, Measure.BREAKTHROUGH).arrived.any()
    present = {
        Measure.TARGET: targeted,
        Measure.EVALUATIONS: targeted,
        Measure.BREAKTHROUGH: broke_through,
        Measure.PHASE_TWO: targeted and durations(table, Measure.PHASE_TWO).times.any(),
        Measure.BEST_FITNESS: True,
    }
    return [measure for measure, found in present.items() if found]


def median_of(table: StudyTable, measure: Measure | str) -> Estimate:
    """Return the median of a measure over all the searches in `table`."""
    if Measure(measure) is Measure.BEST_FITNESS:
        return median(infeasible_last(table, table["best_fitness"].astype(float)))
    return durations(table, measure).median()


def summarize(table: StudyTable) -> StudySummary:
    """Return the medians of each grid cell, with their 95% intervals."""
    present = measures(table)
    return StudySummary(
        _summarize_cell(dict(zip(table.grid_columns, values, strict=True)), cell, present)
        for values, cell in table.groups().items()
    )


def summary_rows(table: StudyTable) -> list[dict[str, str]]:
    """Return `summarize` as text: for each cell, a dict from heading to entry. All have the same headings."""
    return _text_rows(summarize(table))


def _text_rows(cells: StudySummary) -> list[dict[str, str]]:
    grid = cells[0].settings if cells else {}
    columns: dict[str, list[object]] = {
        **{name: [str(cell.settings[name]) for cell in cells] for name in grid},
        "Searches": [f"{cell.searches:,}" for cell in cells],
        "Failed": [cell.failed or None for cell in cells],
        "Infeasible": [cell.infeasible or None for cell in cells],
        Measure.BEST_FITNESS.label: [cell.best_fitness for cell in cells],
        "Steady velocity": list(map(_steady_text, cells)),
        Measure.BREAKTHROUGH.label: [cell.breakthrough for cell in cells],
        "Reached target": [cell.reached_target and f"{cell.reached_target.value:.1%}" for cell in cells],
        Measure.TARGET.label: [cell.to_target for cell in cells],
        Measure.EVALUATIONS.label: [cell.evaluations_to_target for cell in cells],
    }
    shown = {heading: entries for heading, entries in columns.items() if any(entries)}
    return [
        {heading: str(entry or "–") for heading, entry in zip(shown, row, strict=True)}
        for row in zip(*shown.values(), strict=True)
    ]


def _summarize_cell(settings: dict[str, Value], cell: StudyTable, present: list[Measure]) -> CellSummary:
    targeted = _has_target(cell)
    arrived = durations(cell, Measure.TARGET).arrived
    velocities = (row.get(_STEADY) for row in cell.rows)
    steady = [each for each in velocities if isinstance(each, int | float) and np.isfinite(each)]

    def time(measure: Measure) -> Estimate | None:
        meant = measure in present and (targeted or measure is Measure.BREAKTHROUGH)
        return median_of(cell, measure) if meant else None

    return CellSummary(
        settings=settings,
        searches=len(cell),
        failed=len(cell.failed),
        infeasible=sum(map(_is_infeasible, cell.rows)),
        reached_target=share(int(arrived.sum()), len(arrived)) if targeted else None,
        best_fitness=median_of(cell, Measure.BEST_FITNESS),
        steady_velocity=median(steady) if steady else None,
        with_steady_velocity=len(steady),
        breakthrough=time(Measure.BREAKTHROUGH),
        phase_two=time(Measure.PHASE_TWO),
        to_target=time(Measure.TARGET),
        evaluations_to_target=time(Measure.EVALUATIONS),
    )


def _steady_text(cell: CellSummary) -> str:
    """Rows that an earlier release made have none, so the median may be of a part of the cell."""
    count = cell.with_steady_velocity
    part = f", of {count:,}" if count < cell.searches - cell.failed else ""
    return f"{cell.steady_velocity}{part}" if count else ""


def _has_target(table: StudyTable) -> bool:
    return any(row["reached_target"] is not None for row in table.rows)
