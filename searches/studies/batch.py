"""A worker's unit of work: about a second of several searches, run in lockstep.

One population leaves vector lanes idle while its slowest genomes finish, so the searches' genomes are
evaluated together. A fitness does not depend on its batch, and a restored loop goes on exactly, so a row is
the same as that of its search run alone.
"""

import math
from collections import deque
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version
from time import monotonic
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import CancelledError, EvowalkError
from ...core.generation import Generation
from ...core.problem import Problem
from ...core.workers import Workers
from ..spec import SearchSpec
from .table import WINNER_PREFIX, Row, genome_text

VERSION = version("evowalk")
# How soon finished rows are handed in, and work moves to an idle worker.
BATCH_SECONDS = 1.0
# Another search joins while a round is smaller and quicker than this.
ROUND_GENOMES = 2048
ROUND_SECONDS = 0.02
# After this many a search goes on alone. If long ones end one by one, an interruption costs little.
MAX_SHARED_BATCHES = 60


@dataclass(slots=True)
class _Tally:
    """What a row needs to know of a search's history."""

    individuals: int = 0
    min_population: float = math.inf
    max_population: int = 0
    target_generation: int | None = None
    target_evaluations: int | None = None


@dataclass(frozen=True, slots=True)
class RowSearch:
    """One row's search, on its way from not started through suspended to finished.

    Attributes:
        row: Its number in the study.
        search: Its cell's search, which many jobs share.
        seed: Its own seed.
        alone: It must have a batch to itself, which lasts until it ends.
        batches: Those that it has run in.
        crashes: How often a worker died with it.
        suspended: Where to go on from.
        outcome: Once it has finished, the columns that come from running it.
    """

    row: int
    search: SearchSpec
    seed: int
    alone: bool = False
    batches: int = 0
    crashes: int = 0
    suspended: tuple[dict[str, Any], _Tally] | None = None
    outcome: Row | None = None

    def failed(self, message: str) -> "RowSearch":
        """Return this job, finished by an error."""
        outcome: Row = {"stop_reason": "error", "error": " ".join(message.split()), "version": VERSION}
        return replace(self, suspended=None, outcome=outcome)


def run_batch(jobs: list[RowSearch], workers: Workers) -> list[RowSearch]:
    """Advance jobs of one task, and return them all. A batch of one job runs to its end."""
    advanced: dict[int, RowSearch] = {}
    try:
        with closing(jobs[0].search.task.problem(workers)) as problem:
            _run_in_lockstep(jobs, problem, advanced)
    except CancelledError:
        raise
    except Exception as error:
        if len(jobs) == 1:
            return [jobs[0].failed(str(error) if isinstance(error, EvowalkError) else repr(error))]
        # Running each alone shows which is at fault.
        return [advanced.get(job.row) or replace(job, alone=True) for job in jobs]
    return [advanced.get(job.row, job) for job in jobs]


def _run_in_lockstep(jobs: list[RowSearch], problem: Problem, advanced: dict[int, RowSearch]) -> None:
    waiting = deque(jobs)
    running: list[_Search] = []
    ended: list[tuple[RowSearch, FloatArray | None]] = []
    deadline = math.inf if len(jobs) == 1 else monotonic() + BATCH_SECONDS
    has_room = had_company = False
    while waiting or running:
        if waiting and (has_room or not running):
            running.append(_Search(waiting.popleft(), problem))
            had_company |= len(running) > 1
        started = monotonic()
        genomes = _run_round(running, problem)
        has_room = genomes < ROUND_GENOMES and monotonic() - started < ROUND_SECONDS
        ended += (search.finished() for search in running if search.loop.stop_reason)
        running = [search for search in running if not search.loop.stop_reason]
        if monotonic() > deadline:
            break
    _add_long_runs(ended, problem)
    advanced.update((job.row, job) for job, _ in ended)
    # A search that fills the rounds by itself gains nothing from company, and may be costly to move.
    advanced.update((search.job.row, search.suspended(alone=not had_company)) for search in running)


def _add_long_runs(ended: list[tuple[RowSearch, FloatArray | None]], problem: Problem) -> None:
    """Run the winners together: one alone takes as long as a whole vector of them."""
    winners = [(job.outcome, genome) for job, genome in ended if job.outcome and genome is not None]
    fitness = problem.long_run_fitness(np.array([genome for _, genome in winners])) if winners else None
    if fitness is not None:
        for (outcome, _), value in zip(winners, fitness, strict=True):
            outcome["long_run_fitness"] = _finite(value)


def _run_round(searches: list["_Search"], problem: Problem) -> int:
    """Evaluate what every search asks for in one call, and return the number of genomes."""
    asked = [search.loop.ask() for search in searches]
    seeds = [search.loop.seeds for search in searches if search.loop.seeds is not None]
    genomes = np.concatenate(asked) if len(asked) > 1 else asked[0]
    fitness = problem.evaluate(genomes, np.concatenate(seeds) if seeds else None)
    stop = 0
    for search, own in zip(searches, asked, strict=True):
        start, stop = stop, stop + len(own)
        if generation := search.loop.tell(fitness[start:stop]):
            search.note(generation)
    return stop


class _Search:
    """A job while it runs."""

    def __init__(self, job: RowSearch, problem: Problem) -> None:
        from ...optimizers.loop import Loop  # Loads numba, which a client can do without.

        unrecorded = {"seed": job.seed, "record_population": False, "record_lineage": False}
        self.job = job
        self.loop = Loop(problem, job.search.algorithm, job.search.model_copy(update=unrecorded))
        self._target = math.inf if job.search.target_fitness is None else job.search.target_fitness
        self._tally = _Tally()
        if job.suspended:
            self.loop.restore(job.suspended[0])
            self._tally = replace(job.suspended[1])

    def note(self, generation: Generation) -> None:
        tally, size = self._tally, generation.population_size
        tally.individuals += size
        if size < tally.min_population:
            tally.min_population = size
        if size > tally.max_population:
            tally.max_population = size
        # A noisy search that arrived by luck may fall back.
        if generation.best_fitness < self._target:
            tally.target_generation = tally.target_evaluations = None
        elif tally.target_generation is None:
            tally.target_generation, tally.target_evaluations = generation.index, generation.evaluations

    def suspended(self, *, alone: bool) -> RowSearch:
        batches, state = self.job.batches + 1, (self.loop.state(), self._tally)
        return replace(
            self.job, alone=alone or batches == MAX_SHARED_BATCHES, batches=batches, suspended=state
        )

    def finished(self) -> tuple[RowSearch, FloatArray | None]:
        """Return the job with its outcome, all but the long run, and the winner."""
        summary, tally = self.loop.summary(long_run=False), self._tally
        genome = summary.best_genome
        details = {name: _finite(value) for name, value in summary.best_details.items()}
        outcome: Row = {
            "stop_reason": summary.stop_reason.value,
            "best_fitness": _finite(summary.best_fitness),
            "generations": summary.generations,
            "evaluations": int(summary.evaluations),
            "gradient_steps": int(summary.gradient_steps),
            "non_finite": int(summary.non_finite),
            "breakthrough_generation": summary.breakthrough_generation,
            "reached_target": None if self._target == math.inf else tally.target_generation is not None,
            "target_generation": tally.target_generation,
            "target_evaluations": tally.target_evaluations,
            "long_run_fitness": None,
            "mean_population": tally.individuals / (summary.generations + 1),
            "min_population": tally.min_population,
            "max_population": tally.max_population,
            **{WINNER_PREFIX + name: value for name, value in details.items() if value is not None},
            "best_genome": None if genome is None else genome_text(genome.tolist()),
            "version": VERSION,
        }
        return replace(self.job, suspended=None, outcome=outcome), genome


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


Job = RowSearch
