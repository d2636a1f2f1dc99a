"""Runs a little of each cell again, before a study's stored rows are kept. See `searches.recheck`."""

import json
import math
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from ...core.errors import InputError
from ...core.generation import StopReason
from ...core.problem import Problem
from ...core.workers import Workers
from ...optimizers.loop import Loop
from ...optimizers.samples import Sample
from ...optimizers.stages import stages_of
from ..recheck import Recheck, announce, runs_outside_code, stamps_by_field
from ..spec import SearchSpec
from .columns import WINNER_SAMPLE, Row, Value
from .places import stored_search
from .spec import StudySpec

_WINNERS_A_CELL = 3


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
        samples = _winners(rows, problem)
        check.samples(problem, samples)
        # A winner says nothing of the algorithm or of an early stage. Each of those gets one whole search.
        unseen = {
            id(getattr(stamps[field], "code", None)) for field in stamps if not field.startswith("task")
        }
        if not (samples or stamps):
            check.cannot("no evaluation of its environment was kept")
        elif not samples or unseen - rerun:
            rerun |= unseen
            _rerun(check, today, problem, min(rows, key=lambda row: int(row["evaluations"] or 0)))
    return None


def _winners(rows: list[Row], problem: Problem) -> list[Sample]:
    """Return the best and the worst winner, and one between."""
    stages = stages_of(problem)
    seed, fitness = WINNER_SAMPLE if stages[-1].noisy else ("seed", "best_fitness")
    known = [row for row in rows if all(row.get(name) is not None for name in (seed, fitness, "best_genome"))]
    known.sort(key=lambda row: float(row[fitness] or 0))
    places = np.unique(np.linspace(0, len(known) - 1, min(len(known), _WINNERS_A_CELL), dtype=int))
    return [
        Sample(
            len(stages) - 1,
            problem.checked([json.loads(str(row["best_genome"]))], "the stored winner")[0],
            int(row[seed] or 0),
            float(row[fitness] or 0),
        )
        for row in (known[place] for place in places)
    ]


def _rerun(check: Recheck, today: SearchSpec, problem: Problem, row: Row) -> None:
    def figures(loop: Loop) -> list[float]:
        while not loop.stop_reason:
            loop.step()
        end = loop.summary(measured=False)
        genome = () if end.best_genome is None else end.best_genome
        return [end.best_fitness, end.evaluations, end.non_finite, *genome]

    settings = {"seed": row["seed"], "max_seconds": today.max_seconds and math.inf}
    if row["stop_reason"] == StopReason.MAX_SECONDS:
        settings["max_generations"] = row["generations"]
    counts = [row["best_fitness"], row["evaluations"], row["non_finite"]]
    stored = [math.nan if each is None else float(each) for each in counts]
    genome = json.loads(str(row["best_genome"] or "[]"))
    check.rerun(problem, today.model_copy(update=settings), [*stored, *genome], figures)
