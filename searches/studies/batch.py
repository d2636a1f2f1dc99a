"""A worker's unit of work: about a second of several searches, run in lockstep.

One population leaves vector lanes idle while its slowest genomes finish, so the searches' genomes are
evaluated together. A fitness does not depend on its batch, and a restored loop goes on exactly, so a row is
the same as that of its search run alone.
"""

import math
from collections import defaultdict, deque
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from time import monotonic
from traceback import extract_tb
from typing import Any

import numpy as np

from ...core.arrays import ENVIRONMENT_STEPS, FloatArray, as_scores
from ...core.errors import CancelledError, EvowalkError
from ...core.execution.blas import single_threaded
from ...core.execution.payload import CodeError
from ...core.execution.threads import Pause
from ...core.execution.workers import Workers
from ...core.generation import Generation, Summary
from ...core.lazy import deferred
from ...core.problem import Problem, TaskSpec
from ...core.stamps import path_in, version_in
from ...optimizers.loop import Loop
from ...optimizers.measures import add_measures
from ...optimizers.samples import Samples
from ...optimizers.stages import joined
from ..recheck import runs_outside_code
from ..spec import SearchSpec
from .columns import SAMPLES, WINNER_PREFIX, Row, genome_text, measure_columns
from .row_samples import samples_text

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
        cell: Its cell's number.
        seed: Its own seed.
        alone: It must have a batch to itself, which lasts until it ends.
        batches: Those that it has run in.
        suspended: Where to go on from.
        outcome: Once it has finished, the columns that come from running it.
    """

    row: int
    cell: int
    seed: int
    alone: bool = False
    batches: int = 0
    suspended: tuple[dict[str, Any], _Tally, list[Any]] | None = None
    outcome: Row | None = None

    def failed(self, message: str) -> "RowSearch":
        """Return this search, finished by an error."""
        outcome: Row = {"stop_reason": "error", "error": " ".join(message.split()), "version": VERSION}
        return replace(self, suspended=None, outcome=outcome)


class _Problems(ExitStack):
    """The problems of a batch. Searches share one wherever their stages have the same task."""

    def __init__(self, searches: dict[int, SearchSpec], workers: Workers) -> None:
        super().__init__()
        self.searches, self._workers = searches, workers
        self._tasks: list[TaskSpec] = []
        self._built: list[Problem] = []
        self._by_cell: dict[int, Problem] = {}
        self._buffer = np.empty(0)

    def of_task(self, task: TaskSpec) -> Problem:
        if task not in self._tasks:
            self._built.append(task.problem(self._workers))
            self._tasks.append(task)
            self.callback(self._built[-1].close)
        return self._built[self._tasks.index(task)]

    def of_cell(self, cell: int) -> Problem:
        if cell not in self._by_cell:
            self._by_cell[cell] = joined([self.of_task(task) for task in self.searches[cell].tasks()])
        return self._by_cell[cell]

    def gathered(self, problem: Problem, asked: list[FloatArray]) -> FloatArray:
        """Join genomes, in memory that is used again: some allocators give back all that is freed."""
        if not problem.is_trusted:  # It may keep them.
            return np.concatenate(asked)
        if (size := sum(each.size for each in asked)) > len(self._buffer):
            self._buffer = np.empty(2 * size)
        return np.concatenate(asked, out=self._buffer[:size].reshape(-1, problem.genes))


@dataclass
class BatchRunner:
    """Runs batches of a study, here or as a worker's copy.

    Attributes:
        searches: The search of each cell.
        threads: How many a batch may use.
    """

    searches: dict[int, SearchSpec]
    threads: int = 1

    def __call__(self, pause: Pause, batch: list[RowSearch]) -> list[RowSearch]:
        """Do what `run` does. An empty batch loads the compiler, so that no other waits for it."""
        if not batch:
            deferred("numba").config  # noqa: B018
        return batch and self.run(batch, Workers(self.threads, pause))

    def run(self, batch: list[RowSearch], workers: Workers) -> list[RowSearch]:
        """Advance searches of one task, and return them all. A batch of one runs to its end."""
        advanced: dict[int, RowSearch] = {}
        try:
            with _Problems(self.searches, workers) as problems:
                if any(runs_outside_code(self.searches[cell]) for cell in {each.cell for each in batch}):
                    problems.enter_context(single_threaded())
                _run_in_lockstep(batch, problems, advanced)
        except CancelledError:
            raise
        except (Exception, SystemExit) as error:
            if len(batch) == 1:
                return [batch[0].failed(_explained(error))]
            # Running each alone shows which is at fault.
            return [advanced.get(each.row) or replace(each, alone=True) for each in batch]
        return [advanced.get(each.row, each) for each in batch]

    def __reduce__(self) -> Any:
        kinds = [type(part) for search in self.searches.values() for part in (search.task, search.algorithm)]
        return _checked_runner, (
            self.searches,
            self.threads,
            {kind: str(kind.code_stamp()) for kind in kinds},
        )


def _checked_runner(searches: dict[int, SearchSpec], threads: int, stamps: dict[Any, str]) -> BatchRunner:
    """A class that a worker has imported must be the version that the rows will name."""
    for kind, stamp in stamps.items():
        if version_in(kind.code_stamp()) != version_in(stamp):
            raise CodeError(f"a worker has another version of {path_in(stamp)}")
    return BatchRunner(searches, threads)


def _explained(error: BaseException) -> str:
    if isinstance(error, EvowalkError):
        return str(error)
    # By function and not by file, which a worker's copy of the code has lost.
    place = extract_tb(error.__traceback__)[-1]
    return f"{error!r} in {place.name}, line {place.lineno}"


def _run_in_lockstep(batch: list[RowSearch], problems: _Problems, advanced: dict[int, RowSearch]) -> None:
    waiting = deque(batch)
    running: list[_Search] = []
    ended: list[_Search] = []
    deadline = math.inf if len(batch) == 1 else monotonic() + BATCH_SECONDS
    has_capacity = had_company = False
    while waiting or running:
        if waiting and (has_capacity or not running):
            origin = waiting.popleft()
            running.append(_Search(origin, problems.searches[origin.cell], problems.of_cell(origin.cell)))
            had_company |= len(running) > 1
        started = monotonic()
        genomes = _run_round(running, problems)
        has_capacity = genomes < ROUND_GENOMES and monotonic() - started < ROUND_SECONDS
        ended += (search for search in running if search.loop.stop_reason)
        running = [search for search in running if not search.loop.stop_reason]
        if monotonic() > deadline:
            break
    # The winners are measured together: one alone takes as long as a whole vector of them.
    summaries = [search.loop.summary(measured=False) for search in ended]
    add_measures(problems.of_task(problems.searches[batch[0].cell].task), summaries, always=True)
    advanced.update(
        (search.origin.row, search.finished(end)) for search, end in zip(ended, summaries, strict=True)
    )
    # A search that fills the rounds by itself gains nothing from company, and may be costly to move.
    advanced.update((search.origin.row, search.suspended(alone=not had_company)) for search in running)


def _run_round(searches: list["_Search"], problems: _Problems) -> int:
    """Evaluate what every search asks for, in one call a problem, and return the number of genomes."""
    groups: defaultdict[object, dict[_Search, FloatArray]] = defaultdict(dict)
    for search in searches:
        genomes = search.loop.ask()
        groups[search.loop.evaluator()][search] = genomes
    return sum(_evaluate_together(list(group), list(group.values()), problems) for group in groups.values())


def _evaluate_together(searches: list["_Search"], asked: list[FloatArray], problems: _Problems) -> int:
    problem, evaluate = searches[0].loop.scorer, searches[0].loop.evaluator()
    seeds = [search.loop.seeds for search in searches if search.loop.seeds is not None]
    genomes = problems.gathered(problem, asked) if len(asked) > 1 else asked[0]
    scores = as_scores(evaluate(genomes, np.concatenate(seeds) if seeds else None), len(genomes))
    stop = 0
    for search, own in zip(searches, asked, strict=True):
        start, stop = stop, stop + len(own)
        if generation := search.loop.tell_checked({name: each[start:stop] for name, each in scores.items()}):
            search.note(generation)
    return stop


class _Search:
    """A search while it runs."""

    def __init__(self, origin: RowSearch, search: SearchSpec, problem: Problem) -> None:
        unrecorded = {"seed": origin.seed, "record_population": False, "record_lineage": False}
        self.origin = origin
        self.loop = Loop(problem, search.algorithm, search.model_copy(update=unrecorded))
        self._target = math.inf if self.loop.target is None else self.loop.target
        self._tally = _Tally()
        if runs_outside_code(search):
            self.loop.samples = Samples(origin.suspended[2] if origin.suspended else ())
        if origin.suspended:
            self.loop.restore(origin.suspended[0])
            self._tally = replace(origin.suspended[1])

    def note(self, generation: Generation) -> None:
        tally, size = self._tally, generation.population_size
        tally.individuals += size
        if size < tally.min_population:
            tally.min_population = size
        if size > tally.max_population:
            tally.max_population = size
        # A noisy search that arrived by luck may fall back.
        if self.loop.signed(generation.best_fitness) < self._target:
            tally.target_generation = tally.target_evaluations = None
        elif tally.target_generation is None:
            tally.target_generation, tally.target_evaluations = generation.index, generation.evaluations

    def suspended(self, *, alone: bool) -> RowSearch:
        samples = self.loop.samples.state() if self.loop.samples else []
        batches, state = self.origin.batches + 1, (self.loop.state(), self._tally, samples)
        return replace(
            self.origin, alone=alone or batches == MAX_SHARED_BATCHES, batches=batches, suspended=state
        )

    def finished(self, summary: Summary) -> RowSearch:
        tally, genome = self._tally, summary.best_genome
        figures = {WINNER_PREFIX + name: value for name, value in summary.best_details.items()}
        outcome: dict[str, Any] = {
            **summary.scalars(),
            "stop_reason": summary.stop_reason.value,
            "best_fitness": summary.best_fitness if math.isfinite(summary.best_fitness) else None,
            "reached_target": None if self._target == math.inf else tally.target_generation is not None,
            "target_generation": tally.target_generation,
            "target_evaluations": tally.target_evaluations,
            "mean_population": tally.individuals / (summary.generations + 1),
            "min_population": tally.min_population,
            "max_population": tally.max_population,
            **{name: float(value) for name, value in figures.items() if math.isfinite(value)},
            **measure_columns(summary.measures),
            "best_genome": None if genome is None else genome_text(genome.tolist()),
            "version": VERSION,
        }
        if self.loop.samples:
            outcome[SAMPLES] = samples_text(self.loop.samples.all(), genome)
        if steps := outcome.pop(ENVIRONMENT_STEPS):  # Like a measure, it is a column of some tasks only.
            outcome |= measure_columns({ENVIRONMENT_STEPS: float(steps)})
        del outcome["evaluation_budget"]  # A row's spec and version tell it.
        outcome |= {name: value.item() for name, value in outcome.items() if isinstance(value, np.generic)}
        return replace(self.origin, suspended=None, outcome=outcome)
