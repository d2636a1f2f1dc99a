"""Runs a little of each cell again, before a study's stored rows are kept. See `searches.recheck`."""

import json
import math
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from ...core.errors import InputError
from ...core.execution.workers import Workers
from ...core.generation import StopReason
from ...core.problem import Problem
from ...optimizers.loop import Loop
from ...optimizers.samples import Sample
from ...optimizers.stages import stages_of
from ..recheck import Recheck, announce, runs_outside_code, stamps_by_field
from ..spec import SearchSpec
from .columns import SAMPLES, Row, Value, measures_of
from .row_matching import stored_search
from .row_samples import samples_in
from .spec import StudySpec

_ROWS_A_CELL = 3


def recheck_rows(spec: StudySpec, rows: Iterable[Row], workers: Workers, where: str, remedy: str) -> None:
    """Raise `CodeChangedError` unless today's code gives these finished rows, numbered as in `spec`."""
    # By cell, and by the version of the code that made them.
    groups: dict[tuple[int, Value], list[Row]] = {}
    for row in rows:
        groups.setdefault((int(row["row"] or 0) // spec.replicates, row["spec"]), []).append(row)
    rerun: set[int] = set()
    checks = []
    for (number, text), own in groups.items():
        cell = spec.cells[number]
        if not (runs_outside_code(cell.search) and (stored := stored_search(text))):
            continue
        try:
            check = Recheck(stored, today := cell.search.loaded(), where, remedy)
            _recheck_cell(check, today, own, workers, rerun)
        except InputError as error:
            raise type(error)(error.field, cell.blame(error).reason) from None
        checks.append(check)
    announce(*checks)


def _recheck_cell(
    check: Recheck, today: SearchSpec, rows: list[Row], workers: Workers, rerun: set[int]
) -> None:
    stamps = stamps_by_field(today)
    try:
        problem = today.seeded().start(workers).problem
    except InputError as error:
        if stamps:
            raise
        return check.cannot(f"its environment cannot be made here ({error})")
    with closing(problem):
        with_samples = [row for row in rows if row.get(SAMPLES)]
        kept = [sample for row in _spread_out(with_samples) for sample in samples_in(row)]
        samples = [*kept, *_winners(rows, problem)]
        check.samples(problem, samples, only_winners=not kept)
        # Samples say nothing of the algorithm, nor winners of an early stage. Each gets one whole search.
        covered = ("task", "stages") if kept else "task"
        unseen = {id(getattr(stamps[name], "code", None)) for name in stamps if not name.startswith(covered)}
        if not (samples or stamps):
            check.cannot("no evaluation of its environment was kept")
        elif not samples or unseen - rerun:
            rerun |= unseen
            _rerun(check, today, problem, min(rows, key=lambda row: int(row["evaluations"] or 0)))
    return None


def _spread_out(rows: list[Row]) -> list[Row]:
    """Return a few rows that differ as much as any: the lowest and the highest, and one between."""
    rows = sorted(
        rows, key=lambda row: math.inf if row["best_fitness"] is None else float(row["best_fitness"])
    )
    return [rows[at] for at in np.linspace(0, len(rows) - 1, min(len(rows), _ROWS_A_CELL), dtype=int)]


def _winners(rows: list[Row], problem: Problem) -> list[Sample]:
    """Without noise, a row's result is a sample too, and the only one with the costly measures."""
    stages = stages_of(problem)
    won = [row for row in rows if None not in (row["best_fitness"], row["best_genome"])]
    return [
        Sample(
            len(stages) - 1,
            problem.checked([json.loads(str(row["best_genome"]))], "the stored winner")[0],
            None,
            float(row["best_fitness"] or 0),
            measures_of(row),
        )
        for row in _spread_out([] if stages[-1].noisy else won)
    ]


def _rerun(check: Recheck, today: SearchSpec, problem: Problem, row: Row) -> None:
    def figures(loop: Loop) -> list[float]:
        while not loop.stop_reason:
            loop.step()
        end = loop.summary(measured=False)
        genome = () if end.best_genome is None else end.best_genome
        return [end.best_fitness, end.evaluations, end.non_finite, np.abs(genome).sum()]

    settings = {"seed": row["seed"], "max_seconds": today.max_seconds and math.inf}
    if row["stop_reason"] == StopReason.MAX_SECONDS:
        settings["max_generations"] = row["generations"]
    counts = [row["best_fitness"], row["evaluations"], row["non_finite"]]
    stored = [math.nan if each is None else float(each) for each in counts]
    genome = json.loads(str(row["best_genome"] or "[]"))
    stored.append(np.abs(genome).sum())
    check.rerun(problem, today.model_copy(update=settings), stored, figures, str(row["version"]))
