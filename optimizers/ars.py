"""Augmented Random Search (Mania, Guy and Recht, 2018): an evolution strategy with mirrored samples."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import ENVIRONMENT_STEPS, FloatArray
from ..core.errors import InputError
from ..core.problem import Problem
from .base import AlgorithmSpec, Contender, Context, Optimizer, Population
from .mirrored import Pairs, failures_last, find_on_plateau
from .starts import SIGMA_STEP

DEFAULT_NOISE, STEP_PER_NOISE, KEPT_SHARE = 0.03, 2 / 3, 3 / 8
# At the end of a noisy search, the mean is held against the best on this many seeds.
FINAL_SEEDS = 5


class ArsSpec(AlgorithmSpec):
    """Augmented Random Search. Lengths are in a policy's weights, or else a gene's range counts as 2."""

    kind: Literal["ars"] = "ars"
    needs_bounds = False

    pairs: int = Field(16, ge=1, le=5000, description="Directions in a generation. Each is tried both ways.")
    kept: int | None = Field(
        None, ge=1, le=5000, description="The best pairs, which decide the step; by default 3 in 8."
    )
    noise: float | None = Field(
        None,
        ge=1e-12,
        le=10,
        description=f"A direction's standard deviation; by default {DEFAULT_NOISE}, or the task's sigma. "
        "It is doubled for as long as all pairs tie.",
    )
    step_size: float | None = Field(
        None, ge=1e-12, le=10, description="The learning rate; by default two thirds of the noise."
    )
    survival_bonus: float = Field(
        0.0, description="Taken off each environment step's reward when pairs are compared."
    )

    @model_validator(mode="after")
    def _keep_no_more_than_are_tried(self) -> Self:
        if self.kept and self.kept > self.pairs:
            raise InputError("kept", f"give at most the number of pairs, {self.pairs}")
        return self

    @property
    def largest_population(self) -> int:
        return 2 * self.pairs

    @property
    def follows_gradient(self) -> bool:
        return False

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        return {} if problem.hints.counts_steps else {"survival_bonus": "this task counts no steps"}

    def optimizer(self, context: Context) -> "Ars":
        return Ars(self, context)


class Ars(Optimizer[ArsSpec]):
    """Starts at a policy that does nothing or, on other tasks, at the best of a first generation.

    Attributes:
        mean: The centre of the pairs, once there is one.
        directions: The standard normal draws behind the last batch.
        noise: Their length, which is the spec's except on a plateau.
    """

    is_trusted = True
    saved = ("mean", "directions", "noise")

    def __init__(self, spec: ArsSpec, context: Context) -> None:
        super().__init__(spec, context)
        self._pairs, self._bonuses = Pairs(self.problem), np.zeros(1)
        self._noise = spec.noise or (DEFAULT_NOISE if self.problem.sigma is None else SIGMA_STEP)
        self.mean = self._pairs.origin if self.problem.hints.is_policy and not len(self.starts) else None
        self.directions, self.noise = np.empty((0, 0)), self._noise

    @property
    def repeats(self) -> int:
        return 1 if self.mean is None else self.spec.pairs

    def ask(self) -> FloatArray:
        if self.mean is None:
            return self.with_starts(self.problem.hint(self.rng, max(2 * self.spec.pairs, len(self.starts))))
        self.directions = self.rng.standard_normal((self.spec.pairs, self.problem.genes))
        return self._pairs.about(self.mean, self.noise * self.directions)

    def note_measures(self, measures: dict[str, FloatArray]) -> None:
        # A fitness is a mean over episodes.
        self._bonuses = self.spec.survival_bonus * measures.get("episode_steps", measures[ENVIRONMENT_STEPS])

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        if self.mean is None:
            self.mean = genomes[fitness.argmax()].copy()
            return Population(genomes, fitness)
        returns = failures_last(fitness - self._bonuses).reshape(-1, 2)
        if (returns[:, 0] == returns[:, 1]).all():
            self.noise = max(self._noise, self._pairs.widened(self.noise))
        elif self.noise > self._noise and (row := find_on_plateau(returns)) is not None:
            self.mean, self.noise = genomes[row].copy(), self._noise
        else:
            self.mean, self.noise = self._pairs.moved(self.mean, self._step(returns)), self._noise
        return Population(genomes, fitness)

    def contender(self, population: Population, is_last: bool) -> Contender | None:
        if is_last and self.mean is not None:
            return Contender(self.mean, FINAL_SEEDS)
        return super().contender(population, is_last)

    def _step(self, returns: FloatArray) -> FloatArray:
        """Return the paper's step: along the best pairs' differences, over their returns' deviation."""
        count = self.spec.kept or math.ceil(KEPT_SHARE * self.spec.pairs)
        kept = np.argsort(-returns.max(axis=1), kind="stable")[:count]
        weights = (returns[kept, :1] - returns[kept, 1:]) / (returns[kept].std() or 1.0)
        rate = self.spec.step_size or STEP_PER_NOISE * self._noise
        return np.asarray(rate * (weights * self.directions[kept]).mean(axis=0))
