"""CMA-ES, restarted with a growing population (Auger and Hansen's IPOP, 2005)."""

import math
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.lazy import deferred
from ..core.problem import Problem
from .base import AlgorithmSpec, Context, Optimizer, Population
from .cma_distribution import Distribution
from .levels import best_and_median, is_flat
from .starts import SIGMA_STEP, idle_step_size, should_retreat

penalised_ranking = deferred("evowalk.optimizers.bounds_penalty:penalised_ranking")

MAX_CMAES_POPULATION = 100_000
MAX_GROWN_POPULATION = 512
# OpenBLAS shares larger products and longer sums among its threads, and then their number changes the bits.
MAX_SERIAL_PRODUCT = 64**3
MAX_SERIAL_SUM = 10_000
DEFAULT_STEP, LEAST_STEP = 0.5, 1e-12


class CmaesSpec(AlgorithmSpec):
    """CMA-ES with restarts. The covariance is diagonal where genes² × max(genes, population) exceeds 64³."""

    kind: Literal["cmaes"] = "cmaes"
    needs_bounds = False

    population_size: int | None = Field(
        None, ge=4, le=MAX_CMAES_POPULATION, description="Individuals at first; by default 4 + 3 ln(genes)."
    )
    step_size: float | None = Field(
        None,
        ge=LEAST_STEP,
        le=2,
        description="Standard deviation at each start, a gene's range counting as 2. By default "
        f"{DEFAULT_STEP}, which from a given genome is halved until a sample is as good.",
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

    def required_population(self, problem: Problem) -> int:
        return self.population_size or 1  # Its own limit on genes leaves room to grow.

    @property
    def follows_gradient(self) -> bool:
        return False

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        return idle_step_size(problem)

    def optimizer(self, context: Context) -> "Cmaes":
        return Cmaes(self, context)


class Cmaes(Optimizer[CmaesSpec]):
    """A run searches an unbounded space, in units of `Problem.radius`.

    Starting genomes are a generation of their own, and the best of them is the first mean.
    """

    is_trusted = True
    saved = ("restarts", "size", "points", "first_step")
    saved_records: ClassVar = {"run": Distribution}

    def __init__(self, spec: CmaesSpec, context: Context) -> None:
        super().__init__(spec, context)
        genes = self.problem.genes
        if genes > MAX_SERIAL_SUM:
            raise InputError(
                "kind", f"'cmaes' takes up to {MAX_SERIAL_SUM:,} genes, not {genes:,}; use 'auto'"
            )
        if spec.initialization == "centre_crossing" and not self.problem.hints.has_hint:
            raise InputError("initialization", "this task has no centre-crossing circuits; use 'uniform'")
        self._draw = self.problem.uniform if spec.initialization == "uniform" else self.problem.hint
        self._radius = self.problem.radius
        self._step = (spec.step_size or DEFAULT_STEP) if self.problem.sigma is None else SIGMA_STEP
        self._is_guess = self.problem.sigma is None and spec.step_size is None
        self._origin = self.problem.lower if self.problem.sigma is None else self.starts[0]
        self.first_step = self._step
        self.run: Distribution | None = None
        # Seeded afresh for each generation, so it has no state to save.
        self._normals = np.random.RandomState(0)
        self.restarts = 0
        self.size = spec.population_size or 4 + int(3 * math.log(genes))
        self.points = np.empty((0, 0))
        self._is_diagonal = genes**2 * max(genes, self.size) > MAX_SERIAL_PRODUCT
        limit = MAX_GROWN_POPULATION if self._is_diagonal else MAX_SERIAL_PRODUCT // genes**2
        self._greatest_size = max(self.size, min(limit, MAX_GROWN_POPULATION))

    def ask(self) -> FloatArray:
        if self.run is None:
            if self.progress.generation == 0 and len(self.starts):
                return self.starts.copy()
            self._start_at(self._scaled(self._draw(self.rng, 1)[0]), self._step)
        assert self.run is not None
        self._normals.seed(int(self.rng.integers(2**32)))
        self.points = self.run.points(self._normals.standard_normal((self.size, self.problem.genes)))
        return self._unscaled().clip(self.problem.lower, self.problem.upper)

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        population = Population(genomes, fitness, details={"restarts": self.restarts})
        if self.run is None:
            # An earlier stage has narrowed the search already.
            spread = math.sqrt(self._scaled(genomes).var(axis=0).mean()) if self.inherits else 0
            self._start_at(self._scaled(genomes[fitness.argmax()]), spread or self._step)
            return population
        from_start = bool(len(self.starts)) and not (self.restarts or self.inherits)
        best, is_guess = self.progress.best_genome, self._is_guess and not self.run.generation
        if best is not None and should_retreat(self, fitness, from_start, is_guess):
            self._start_at(self._scaled(best), max(self.first_step / 2, LEAST_STEP))
            return population
        ranking = penalised_ranking(fitness, self._unscaled(), self.problem)
        self.run.update(self.points[ranking], is_flat(*best_and_median(fitness)))
        if self.run.has_ended(self.first_step):
            self.run = None
            self.restarts += 1
            self.size = min(math.ceil(self.size * self.spec.population_growth), self._greatest_size)
        return population

    def _scaled(self, genome: FloatArray) -> FloatArray:
        return (genome - self._origin) / np.where(self._radius > 0, self._radius, 1)

    def _unscaled(self) -> FloatArray:
        return self._origin + self.points * self._radius

    def _start_at(self, mean: FloatArray, step: float) -> None:
        self.run, self.first_step = Distribution.about(mean, step, self.size, self._is_diagonal), step
