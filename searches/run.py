"""Evaluates genomes and runs searches in this process."""

import logging
from collections.abc import Mapping
from contextlib import closing, nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import FloatArray, as_scores, without_search_data
from ..core.errors import InputError
from ..core.execution.blas import single_threaded
from ..core.execution.workers import Workers
from ..core.lazy import deferred
from ..core.problem import TaskSpec, task_from
from ..optimizers.base import AlgorithmSpec
from ..optimizers.loop import Loop
from ..optimizers.settings import LoopSettings
from .progress import Show
from .result import Result
from .spec import SearchSpec
from .stream import Source, Stream

Task: TypeAlias = str | Mapping[str, Any] | TaskSpec
Algorithm: TypeAlias = str | Mapping[str, Any] | AlgorithmSpec

_executors = deferred("evowalk.core.execution.executor")
_cluster_executor = deferred("evowalk.core.execution.cluster:ClusterExecutor")
_checkpointed = deferred("evowalk.searches.store.local:checkpointed")


def evaluate(genomes: Any, task: Task = "walker", threads: int | None = None, *, seed: int = 0) -> FloatArray:
    """Return the fitness of each genome. Its bits depend on neither the batch nor the threads.

    Args:
        genomes: Shape `(n, genes)`, within the task's bounds.
        task: A name, a dict with `kind`, or a spec object.
        threads: By default, one for each core.
        seed: Chooses the episodes of a noisy task.

    Raises:
        InputError: The task is invalid, or a genome has the wrong length or lies out of bounds.
    """
    task = task_from(task)
    return score(genomes, task, workers_for(task, threads), seed)["fitness"]


def measure(
    genomes: Any, task: Task = "walker", threads: int | None = None, *, seed: int = 0
) -> dict[str, FloatArray]:
    """Return each genome's "fitness" and the task's measures. The arguments are those of `evaluate`."""
    task = task_from(task)
    return score(genomes, task, workers_for(task, threads), seed, measures=True)


def score(
    genomes: Any, task: TaskSpec, workers: Workers, seed: int = 0, measures: bool = False
) -> dict[str, FloatArray]:
    """Check genomes and evaluate them. With `measures`, take the costly ones too."""
    seed = LoopSettings.parse({"seed": seed}).seed or 0
    try:
        task.check()
    except InputError as error:  # What an earlier search found must still get its score.
        logging.getLogger("evowalk").warning("No new search may have this task. %s", error.within("task"))
    threads = single_threaded() if task.stamp() or task.named_functions() else nullcontext()
    with threads, closing(task.problem(workers)) as problem:
        batch = problem.checked(genomes)
        if not len(batch):
            return {"fitness": np.empty(0)}
        seeds = problem.usable_seeds(np.full(len(batch), seed)) if problem.noisy else None
        own = batch if problem.is_trusted else batch.copy()
        scores = without_search_data(as_scores(problem.evaluate(own, seeds), len(batch), "task.evaluate"))
        return scores | problem.measures_of(batch, seed) | scores if measures else scores


def stream(
    task: Task | SearchSpec = "walker",
    algorithm: Algorithm | None = None,
    *,
    threads: int | None = None,
    workers: int | None = None,
    cluster: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    **settings: Any,
) -> Stream:
    """Start a search, and return its generations as they come. See `search` for the arguments."""
    spec = spec_from_arguments(task, algorithm, settings)
    return started(spec, workers_for(spec.task, threads, workers, cluster), checkpoint)


def started(spec: SearchSpec, workers: Workers, checkpoint: Any, *, runs_ahead: bool = True) -> Stream:
    """Start a search in this process, or resume it. See `checkpointed`."""
    if checkpoint is None:
        return local_stream(spec, workers)
    if not isinstance(checkpoint, str | PathLike) or checkpoint == "":
        raise InputError("checkpoint", f"give the path of a folder, not {checkpoint!r}")
    return _checkpointed(spec, Path(checkpoint).expanduser(), workers, runs_ahead=runs_ahead)


def search(
    task: Task | SearchSpec = "walker",
    algorithm: Algorithm | None = None,
    *,
    threads: int | None = None,
    workers: int | None = None,
    cluster: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | Show = True,
    **settings: Any,
) -> Result:
    """Run a search to its end.

    Args:
        task: A name, a dict with `kind`, or a spec object. A whole `SearchSpec` reruns that search.
        algorithm: Likewise; by default `auto`.
        threads: By default, one for each core. They never change the result. An objective's function stays
            on the caller's thread unless this, `workers` or `cluster` is given.
        workers: How many processes call an objective's function; -1 for one a core.
        cluster: A Dask scheduler's address, or a client of it, whose workers call an objective's function.
        checkpoint: A folder in which to keep the search as it runs. The same call resumes it, and one with
            higher limits goes further.
        progress: Whether to show a bar in a terminal or a notebook, or a function of each generation.
        settings: The other fields of `SearchSpec`, such as `seed`, `max_generations`, `max_evaluations`,
            `target_fitness` and `max_seconds`.

    Raises:
        InputError: Names the field at fault. Whatever stops a search that is under way, such as Ctrl-C or
            an error in the objective, has the best so far as its attribute `result`.
    """
    places = {"threads": threads, "workers": workers, "cluster": cluster, "checkpoint": checkpoint}
    with stream(task, algorithm, **places, **settings) as generations:
        return generations.result(progress=progress)


def workers_for(
    task: TaskSpec, threads: int | None = None, workers: int | None = None, cluster: Any = None
) -> Workers:
    """Return the workers that these arguments of `search` ask for."""
    places = {"threads": threads, "workers": workers, "cluster": cluster}
    given = [name for name, value in places.items() if value is not None]
    if len(given) > 1:
        raise InputError(given[1], f"give {given[0]} or {given[1]}, not both")
    if not (given and task.named_functions()):
        if workers is None and cluster is None:
            return Workers(threads)
        raise InputError(given[0], "this is for an objective's function; give threads, or run a study")
    if cluster is not None:
        return Workers(1, new_executor=partial(_cluster_executor, cluster))
    try:
        count = Workers(None if workers == -1 else places[given[0]]).threads
    except InputError as error:
        raise InputError(given[0], error.reason) from None
    new_executor = _executors.on_threads if workers is None else _executors.on_processes
    return Workers(count, new_executor=partial(new_executor, count) if count > 1 else None)


def spec_from_arguments(
    task: Task | SearchSpec, algorithm: Algorithm | None, settings: dict[str, Any], *, elsewhere: bool = False
) -> SearchSpec:
    """Return the spec that the arguments of `search` describe.

    Args:
        elsewhere: It is for a server, which may have kinds that are unknown here.
    """
    if algorithm is not None:
        settings = settings | {"algorithm": algorithm}
    if isinstance(task, SearchSpec):
        spec = task.replace(**settings)
    else:
        spec = SearchSpec.parse({"task": task, **settings}, elsewhere=elsewhere)
    return spec if elsewhere else spec.loaded()


def local_stream(spec: SearchSpec, workers: Workers) -> Stream:
    """Start the search of a spec. A spec that cannot run is refused now, not at the first generation."""
    spec = spec.seeded().loaded()
    loop = spec.start(workers)
    return Stream(spec, _generations(loop), partial(loop.summary, measured=False))


def _generations(loop: Loop) -> Source:
    with closing(loop.problem):
        while loop.stop_reason is None:
            yield loop.step()
        return loop.summary()
