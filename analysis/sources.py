"""Finds the controller in a result, a stored search, a study's table or a circuit file."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from numbers import Integral
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..core.files import FileKind
from ..core.genome import of_task
from ..core.problem import SEED_RANGE, TRIAL_FIELDS, TaskSpec, task_from
from ..core.trials import trial_seeds
from ..envs.walker.circuit import Circuit
from ..envs.walker.circuit_file import read_circuit
from ..envs.winner import winner_of
from ..searches.result import Result
from ..searches.studies.table import StudyTable
from .rerun import Finished

_JSON = FileKind("JSON", rb"\s*\{")


def checked_seed(seed: Any) -> int:
    """Return the seed of an episode."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError("seed", f"give a whole number from 0, not {seed!r}")
    return int(seed)


def files_among(values: Any) -> Iterator[Path]:
    """Yield the files that `values` name, in tables among them too."""
    for value in values:
        if isinstance(value, Mapping):
            yield from files_among(value.values())
        elif isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113
            yield Path(value).resolve()


def read_source(source: Any) -> Any:
    """Return the table, result or circuit in a file. Whatever is no path comes back as it is."""
    if not isinstance(source, str | os.PathLike):
        return source
    path = Path(source)
    if path.suffix.lower() == ".csv":
        return StudyTable.from_csv(path)
    # By content: circuit files go by many suffixes, and a result may have any name.
    is_json = path.suffix.lower() == ".json"
    with suppress(OSError):  # The reader says why.
        is_json = is_json or (path.stat().st_size > 0 and _JSON.fits(path))
    return Result.load(path, partial=True) if is_json else read_circuit(path)


def controller_in(source: Any, row: int | None, trial: int | None, body: Any = None) -> Any:
    """Return the circuit or the one search that a source holds. Of a table, that is `row` or the best.

    Args:
        body: A genome's task, or a model to put a circuit in. The result is then a genome.
    """
    source = read_source(source)
    if body is not None:
        task: Any = task_from(body)
        if isinstance(source, np.ndarray | list | tuple):
            with closing(task.problem(Workers(1))) as problem:
                source = of_task(problem.checked([source], "genome")[0].copy(), task)
        elif isinstance(source, Circuit) and hasattr(task, "from_circuit"):
            source = task.from_circuit(source)[1]
        else:
            reason = "this is for a genome, or a circuit in a model; otherwise change fields one by one"
            raise InputError("task", reason)
    if isinstance(source, Mapping) and source.keys() >= {"row", "spec", "best_genome"}:
        source = StudyTable([dict(source)])
    if isinstance(source, StudyTable):
        return Finished.of_row(source, source.position_of(row))
    if row is not None:
        raise InputError("row", "this goes with a study's table; leave it out")
    if trial is not None and isinstance(source, Circuit):
        raise InputError("trial", "a circuit has no trials; leave this out")
    return source


def trial_of(
    source: Any, seed: int, trial: int | None, changes: dict[str, Any]
) -> tuple[TaskSpec, FloatArray, int]:
    """Return the changed task, the genome and the seed for one trial of a search's winner."""
    genome, stored = winner_of(source)
    if stored is None:
        raise InputError("source", f"give a result, a circuit or a file's path, not {short_repr(source)}")
    trials = stored.loaded().variants()
    if trial not in (None, *range(1, len(trials) + 1)):
        raise InputError("trial", f"give a number from 1 to {len(trials)}, not {trial!r}")
    for name in (
        sorted(changes.keys() & set(TRIAL_FIELDS)) if stored.has_trials or "trials" in changes else ()
    ):
        raise InputError(name, "a replay is of one trial; set that trial's fields themselves")
    if trial is None and len(trials) > 1:
        logging.getLogger("evowalk").warning(
            "This is trial 1 of %d. Choose another with --trial.", len(trials)
        )
    place = int(trial or 1) - 1
    task, genome, seed = trials[place].for_replay(**changes), np.array(genome), trial_seeds(seed, place)
    idle = task.idle_settings()
    for name in task.changed(*sorted(idle.keys() & changes.keys())):
        raise InputError(name, f"this has no effect, as {idle[name]}; leave it out")
    if seed >= SEED_RANGE:  # A replay gets the seed that an evaluation would.
        with closing(task.problem(Workers(1))) as problem:
            seed = problem.usable_seeds(seed)
    return task, genome, seed
