"""Runs a little of a stored search again, before it is read back or goes on. See `searches.recheck`."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np

from ...core.arrays import without_search_data
from ...core.generation import Generation
from ...core.problem import Problem
from ...optimizers.loop import Loop
from ...optimizers.samples import Sample, Samples
from ...optimizers.stages import stages_of
from ..recheck import Recheck, announce, runs_outside_code, stamps_by_field
from ..spec import SearchSpec
from .codec import decode
from .entries import Part
from .history import in_order
from .record import SearchRecord
from .rerun import replayed
from .restore import stored_samples
from .store import Store

# An algorithm shows itself only in what it makes of its first generation.
_ALGORITHM_GENERATIONS = 4


def recheck_search(
    store: Store, search: SearchRecord, today: SearchSpec, problem: Problem, where: str, remedy: str
) -> None:
    """Raise `CodeChangedError` unless the code in `today`, whose problem this is, gives what is stored."""
    stored = store.spec(search, SearchSpec)
    if not (runs_outside_code(today) and search.steps):
        return None
    check = Recheck(stored, today, where, remedy)
    needs_rerun = bool(today.algorithm.stamp())
    count = _ALGORITHM_GENERATIONS if needs_rerun else 1
    if not search.external:
        samples = stored_samples(store, search)
        if not samples.all():
            _add_from_history(store, search, samples, problem)
        _add_unfinished_batch(store, search, samples)
        check.samples(problem, [*samples.all(), *_winner(search, problem)])
        needs_rerun = needs_rerun or not samples.all()
    if needs_rerun and (first := list(islice(in_order(store, search), count))):
        if not stamps_by_field(today):
            check.cannot("no evaluation of its environment was kept")
            return announce(check)

        def figures(loop: Loop) -> list[float]:
            return _figures(islice(replayed(store, search, loop), len(first)))

        settings = stored.model_copy(update={"max_seconds": stored.max_seconds and math.inf})
        made_by = (search.platform or "").partition(",")[0].removeprefix("evowalk ")
        check.rerun(problem, settings, _figures(first), figures, made_by)
    return announce(check)


def _winner(search: SearchRecord, problem: Problem) -> list[Sample]:
    """Without noise, the result is a sample too, and the only one with the costly measures."""
    stages, end = stages_of(problem), search.summary
    if stages[-1].noisy or not end or end.best_genome is None or not math.isfinite(end.best_fitness):
        return []
    return [Sample(len(stages) - 1, end.best_genome, None, end.best_fitness, end.measures)]


def _add_from_history(store: Store, search: SearchRecord, samples: Samples, problem: Problem) -> None:
    """Without noise, each best genome and its fitness are a sample of the last stage."""
    stages = stages_of(problem)
    for each in () if stages[-1].noisy else in_order(store, search):
        if each.best_genome is not None and math.isfinite(each.best_fitness):
            samples.note(len(stages) - 1, each.best_genome[None], None, np.array([each.best_fitness]), {})


def _add_unfinished_batch(store: Store, search: SearchRecord, samples: Samples) -> None:
    entry = store.database.last(Part.CHECKPOINT, search.number)
    state = decode(entry.data)["state"] if entry and not search.reached_its_end else {}
    if state.get("answers") and state["batch"] is not None:
        (rows, scores), seeds = state["answers"], state["seeds"]
        if rows.any():
            stage, seeds = (state["stages"] or [0])[0], None if seeds is None else seeds[rows]
            measures = {name: values[rows] for name, values in without_search_data(scores).items()}
            samples.note(stage, state["batch"][rows], seeds, measures.pop("fitness"), measures)


def _figures(generations: Iterable[Generation]) -> list[float]:
    names = ("generation_best", "mean_fitness", "non_finite", "population_size")
    figures: list[float] = []
    for each in generations:
        # Where a client evaluates, the fitness is told again, and only the genomes can differ.
        genes = 0.0 if each.best_genome is None else np.abs(each.best_genome).sum()
        figures += [*(getattr(each, name) for name in names), genes]
    return figures
