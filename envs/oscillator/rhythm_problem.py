"""The fitting of a rhythm, as optimizers see it."""

from functools import cached_property

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ...core.execution.workers import Workers
from ...core.problem import LONG_RUN_HORIZONS, Problem
from .network import Dynamics, rhythm_measures
from .rhythm_initialisation import Initialiser
from .rhythm_kernels import fill_curvature, fill_fitness
from .spec import OscillatorSpec
from .target import PAPER_STEPS

# The Gauss-Newton matrix need not be exact, so it is summed over only about this many time steps.
_CURVATURE_STEPS = 500
# The gradient is carried forwards for this many genes at a time.
_GENES_AT_ONCE = 256
# The default number of evaluations is `_WORK` divided by the multiplications in one, within these limits.
_WORK, _MIN_BUDGET, _MAX_BUDGET = 2.5e9, 40, 300
# The cost of trying a step's dampings, counted in long runs.
_LONG_RUNS_PER_STEP = 4


class RhythmProblem(Problem):
    """Fitness is exp(−RMSE) of the free-running outputs, over all joints and many cycles."""

    is_trusted = genes_are_weights = has_gradient = has_curvature = has_hint = True
    good_fitness = 0.95

    def __init__(self, spec: OscillatorSpec, workers: Workers) -> None:
        self.spec, self._workers, self._dynamics = spec, workers, Dynamics.of(spec)
        self.lower, self.upper = np.full(spec.genes, -spec.max_weight), np.full(spec.genes, spec.max_weight)
        self.connections = np.ones(spec.genes, bool)
        self._target = self._scaled(spec.length)
        derivatives = (spec.length + 2 * _CURVATURE_STEPS) * min(spec.genes, _GENES_AT_ONCE)
        work = spec.genes * (derivatives + _LONG_RUNS_PER_STEP * LONG_RUN_HORIZONS * spec.length)
        self.evaluation_budget = int(min(max(_WORK / work, _MIN_BUDGET), _MAX_BUDGET))

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        return self._fitness(genomes, self._target)

    def long_run_fitness(self, genomes: FloatArray) -> FloatArray:
        """Return each genome's fitness over a run twenty times as long."""
        return self._fitness(genomes, self._long_target)

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return the fitted period beside the target's, and what a constant scores."""
        each = [rhythm_measures(self.spec, genome) for genome in genomes]
        return {name: np.array([measures[name] for measures in each]) for name in each[0]} if each else {}

    def gradient(self, genomes: FloatArray) -> FloatArray:
        """Return the gradient of ½ Σ error², scaled as if there were 12 errors."""
        parts = np.array_split(np.arange(self.genes), -(-self.genes // _GENES_AT_ONCE))
        return np.array(
            [np.hstack([self._derivative_sums(each, part, 0.0)[-1] for part in parts]) for each in genomes]
        )

    def curvature(self, genome: FloatArray, genes: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return one genome's gradient by some of its genes, and the Gauss-Newton matrix of those."""
        share = min(_CURVATURE_STEPS / len(self._target), 1.0)
        sums = self._derivative_sums(genome, genes, share)
        return sums[-1], (sums[:-1] + np.tril(sums[:-1], -1).T) / share

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw networks that already have the target's period, and roughly its shape."""
        genomes = np.empty((count, self.genes))
        for genome in genomes:
            self._workers.pause()
            genome[:] = self._initialiser.sample(rng)
        return genomes

    @cached_property
    def _initialiser(self) -> Initialiser:
        return Initialiser(self.spec)

    @cached_property
    def _long_target(self) -> FloatArray:
        return self._scaled(LONG_RUN_HORIZONS * self.spec.length)

    def _scaled(self, steps: int) -> FloatArray:
        return self.spec.target.scaled(steps).reshape(steps, -1)

    def _derivative_sums(self, genome: FloatArray, genes: IntArray, share: float) -> FloatArray:
        self._workers.pause()
        sums, (rates, initial, warm_up) = np.zeros((len(genes) + 1, len(genes))), self._dynamics
        fill_curvature(genome, genes, sums, share, rates, self._target, initial, warm_up)
        return sums * (PAPER_STEPS / self._target.size)

    def _fitness(self, genomes: FloatArray, target: FloatArray) -> FloatArray:
        fitness, (rates, initial, warm_up) = np.empty(len(genomes)), self._dynamics
        seconds_each = (warm_up + len(target)) * (40 + self.genes) * 1e-9 / LANES

        def work(start: int, stop: int) -> None:
            fill_fitness(genomes[start:stop], fitness[start:stop], rates, target, initial, warm_up)

        self._workers.run(work, len(genomes), seconds_each, LANES)
        return fitness
