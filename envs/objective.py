"""The user's own objective as a task."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import FloatArray, IntArray, as_scores
from ..core.errors import InputError, TaskError
from ..core.limits import MAX_GENES
from ..core.problem import Needs, Problem, TaskSpec
from ..core.workers import Workers

# Keeps widths, and their squares, finite.
MAX_BOUND = 1e100


class ObjectiveSpec(TaskSpec):
    """Any fitness to maximise within bounds: a Python function, or a program that uses ask and tell."""

    kind: Literal["objective"] = "objective"
    lower: tuple[float, ...] = Field(
        min_length=1, max_length=MAX_GENES, description="Each gene's least value."
    )
    upper: tuple[float, ...] = Field(
        min_length=1, max_length=MAX_GENES, description="Each gene's greatest value."
    )
    noisy: bool = Field(False, description="Whether one genome's fitness varies from call to call.")
    breakthrough_fitness: float | None = Field(
        None, description="The least fitness above a plateau, if the objective has one."
    )
    function: Callable[[FloatArray], Any] | None = Field(
        None,
        exclude=True,
        description="Maps (n, genes) genomes to (n,) fitness. Omit it to use ask and tell.",
    )

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.trials and self.function is None:
            raise InputError("trials", "with ask and tell, combine your own trials; leave this out")
        if len(self.lower) != len(self.upper):
            raise InputError("upper", f"give {len(self.lower)} values, as in lower, not {len(self.upper)}")
        for gene, (low, high) in enumerate(zip(self.lower, self.upper, strict=True)):
            if low >= high:
                raise InputError(f"upper.{gene}", f"must be greater than lower ({low:g}), not {high:g}")
            if max(-low, high) > MAX_BOUND:
                raise InputError(
                    f"upper.{gene}", f"keep both bounds within ±{MAX_BOUND:g}; rescale this gene"
                )
        return self

    @property
    def genes(self) -> int:
        return len(self.lower)

    @property
    def needs(self) -> Needs:
        return Needs(caller=self.function is None)

    def problem(self, workers: Workers) -> Problem:
        return _ObjectiveProblem(self, workers)


def objective(
    function: Callable[[FloatArray], Any] | None = None, *, lower: Any, upper: Any, **fields: Any
) -> ObjectiveSpec:
    """Make a task of a batch function.

    Args:
        function: Maps `(n, genes)` genomes to the `(n,)` fitness to maximise, or to a dict of that
            "fitness" and of measures. Omit it to use ask and tell.
        lower: Each gene's least value.
        upper: Each gene's greatest value.
        fields: `noisy` or `breakthrough_fitness`.
    """
    return ObjectiveSpec.parse({"function": function, "lower": lower, "upper": upper, **fields})


class _ObjectiveProblem(Problem):
    evaluation_budget = 20_000

    def __init__(self, spec: ObjectiveSpec, workers: Workers) -> None:
        self.lower, self.upper = np.array(spec.lower), np.array(spec.upper)
        self.noisy = spec.noisy
        self.breakthrough_fitness = spec.breakthrough_fitness
        self._function = spec.function
        self._workers = workers
        self._takes_batches = False

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        if self._function is None:
            raise InputError("task.function", "this objective has none; give one, or use ask and tell")
        self._workers.pause()
        if self._takes_batches or len(genomes) != self.genes or self.genes == 1:
            return self._scores(self._function, genomes)
        # A function of one genome would answer a square batch in the right shape, with the wrong numbers.
        most, last = (self._scores(self._function, part) for part in (genomes[:-1], genomes[-1:]))
        return {name: np.append(values, last.get(name, np.nan)) for name, values in most.items()}

    def _scores(self, function: Callable[[FloatArray], Any], genomes: FloatArray) -> dict[str, FloatArray]:
        # A copy, so that a function which works in place cannot change the population.
        answer = function(genomes.copy())
        try:
            scores = as_scores(answer, len(genomes), "task.function")
        except InputError as error:
            remedy = (
                "; it gets a batch, so wrap a function of one genome: lambda genomes: list(map(f, genomes))"
            )
            raise TaskError(f"{error}{remedy if 'shape' in error.reason else ''}") from None
        self._takes_batches = True
        return scores
