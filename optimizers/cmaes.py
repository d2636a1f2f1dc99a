"""CMA-ES from the `cmaes` library, restarted with a growing population (Auger and Hansen's IPOP, 2005)."""

import logging
import math
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.lazy import deferred
from .base import AlgorithmSpec, Context, Optimizer, Population

cmaes = deferred("cmaes")  # Loads scipy.stats, which takes most of a second.
penalised_ranking = deferred("evowalk.optimizers.bounds_penalty:penalised_ranking")

MAX_CMAES_POPULATION = 100_000
MAX_GROWN_POPULATION = 512
# OpenBLAS shares larger products and longer sums among its threads, and then their number changes the bits.
MAX_SERIAL_PRODUCT = 64**3
MAX_SERIAL_SUM = 10_000
# Stands in for minus infinity: the library subtracts fitnesses.
WORST = -1e300
# What a checkpoint holds of a run, and where the library keeps it: it has no public way to get or set these.
# Its pickled form would not do, as that keeps only half of a matrix that is not quite symmetric.
QUANTITIES = {
    "mean": "_mean",
    "step_size": "_sigma",
    "covariance": "_C",
    "axes": "_B",
    "axis_lengths": "_D",
    "step_size_path": "_p_sigma",
    "covariance_path": "_pc",
    "generation": "_g",
    "recent_costs": "_funhist_values",
}


class CmaesSpec(AlgorithmSpec):
    """CMA-ES with restarts. The covariance is diagonal where genes² × max(genes, population) exceeds 64³."""

    kind: Literal["cmaes"] = "cmaes"
    needs_bounds = False

    population_size: int | None = Field(
        None, ge=4, le=MAX_CMAES_POPULATION, description="Individuals at first; by default 4 + 3 ln(genes)."
    )
    step_size: float = Field(
        0.5, ge=1e-12, le=2, description="Standard deviation at each start, a gene's range counting as 2."
    )
    population_growth: float = Field(
        2.0, ge=1, le=16, description=f"Each restart multiplies the population, up to {MAX_GROWN_POPULATION}."
    )
    initialization: Literal["uniform", "centre_crossing"] = Field(
        "uniform", description="Draw each start uniformly, or from the task's centre-crossing circuits."
    )

    @property
    def largest_population(self) -> int:
        return max(self.population_size or 0, MAX_GROWN_POPULATION)

    @property
    def follows_gradient(self) -> bool:
        return False

    def optimizer(self, context: Context) -> "Cmaes":
        return Cmaes(self, context)


class Cmaes(Optimizer[CmaesSpec]):
    """The library searches an unbounded space, in which each gene's range runs from 0 to 2.

    Starting genomes are a generation of their own, and the best of them is the first mean.
    """

    saved = ("restarts", "size", "points")

    def __init__(self, spec: CmaesSpec, context: Context) -> None:
        super().__init__(spec, context)
        genes = self.problem.genes
        if genes > MAX_SERIAL_SUM:
            raise InputError(
                "kind", f"'cmaes' takes up to {MAX_SERIAL_SUM:,} genes, not {genes:,}; use 'auto'"
            )
        if spec.initialization == "centre_crossing" and not self.problem.has_hint:
            raise InputError("initialization", "this task has no centre-crossing circuits; use 'uniform'")
        self._draw = self.problem.uniform if spec.initialization == "uniform" else self.problem.hint
        self._radius = self.problem.radius
        self._library: Any = None
        self.restarts = 0
        self.size = spec.population_size or 4 + int(3 * math.log(genes))
        self.points = np.empty((0, 0))
        self._is_diagonal = genes**2 * max(genes, self.size) > MAX_SERIAL_PRODUCT
        room = MAX_GROWN_POPULATION if self._is_diagonal else MAX_SERIAL_PRODUCT // genes**2
        self._greatest_size = max(self.size, min(room, MAX_GROWN_POPULATION))

    def ask(self) -> FloatArray:
        if self._library is None:
            if self.progress.generation == 0 and len(self.starts):
                return self.starts.copy()
            self._start_at(self._scaled(self._draw(self.rng, 1)[0]))
        self._library.reseed_rng(int(self.rng.integers(2**32)))
        self.points = np.array([self._library.ask() for _ in range(self.size)])
        return self._unscaled().clip(self.problem.lower, self.problem.upper)

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        population = Population(genomes, fitness, details={"restarts": self.restarts})
        if self._library is None:
            # An earlier stage has narrowed the search already.
            spread = math.sqrt(self._scaled(genomes).var(axis=0).mean()) if self.inherits else 0
            self._start_at(self._scaled(genomes[fitness.argmax()]), spread)
            return population
        ranking = penalised_ranking(fitness, self._unscaled(), self.problem.lower, self.problem.upper)
        # The order is the penalised one. The values serve only the library's test for a flat fitness.
        costs = np.sort(-fitness.clip(WORST, -WORST))
        self._library.tell(list(zip(self.points[ranking], costs, strict=True)))
        if self._library.should_stop():
            self._library = None
            self.restarts += 1
            self.size = min(math.ceil(self.size * self.spec.population_growth), self._greatest_size)
        return population

    def state(self) -> dict[str, Any]:
        run = self._library and _quantities(vars(self._library)) | {"mean": self._library.mean}
        return super().state() | {"run": run}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._library = None
        # The first format held all the library's attributes.
        run = state["run"] if "run" in state else state["library"] and _quantities(state["library"])
        if not run:
            return
        self._start_at(run["mean"])
        attributes = vars(self._library)
        kept = {QUANTITIES[name]: run[name] for name in run.keys() & _quantities(attributes).keys()}
        attributes.update(kept)
        kind: type = type(self._library)
        if not _learned_attributes(kind) <= kept.keys():
            logging.getLogger("evowalk").warning(
                "cmaes %s learns something that checkpoints do not hold, so this search goes on but may "
                "differ from an unbroken one; for an exact resume, upgrade evowalk or go back to cmaes 0.13.",
                version("cmaes"),
            )

    def _scaled(self, genome: FloatArray) -> FloatArray:
        return (genome - self.problem.box[0]) / np.where(self._radius > 0, self._radius, 1)

    def _unscaled(self) -> FloatArray:
        return self.problem.box[0] + self.points * self._radius

    def _start_at(self, mean: FloatArray, step_size: float = 0) -> None:
        kind = cmaes.SepCMA if self._is_diagonal else cmaes.CMA
        self._library = library = kind(mean, step_size or self.spec.step_size, population_size=self.size)
        with suppress(AttributeError):
            library._funhist_values[:] = 0  # Or stray memory would end up in checkpoints.
        with suppress(AttributeError):
            # SepCMA lets this rate pass 1 in large populations, which would make variances negative.
            library._cmu = min(library._cmu, 1 - library._c1)


def _quantities(attributes: dict[str, Any]) -> dict[str, Any]:
    found = {name: attributes[theirs] for name, theirs in QUANTITIES.items() if theirs in attributes}
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in found.items()}


@cache
def _learned_attributes(kind: type) -> set[str]:
    """Return the attributes that a generation changes, in this version of the library."""
    library = kind(np.zeros(2), 1.0, seed=0)
    before = {name: repr(value) for name, value in vars(library).items()}
    library.tell([(library.ask(), cost) for cost in range(library.population_size)])
    library.should_stop()
    return {name for name, value in vars(library).items() if repr(value) != before.get(name)}
