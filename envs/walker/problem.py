"""The walker as optimizers see it."""

import math

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.problem import LONG_RUN_HORIZONS, Problem
from ...core.simd import LANES
from ...core.workers import Workers
from .batch import batch_kernel, new_pool
from .body import mechanics_of
from .spec import WalkerSpec


def breakthrough_fitness(spec: WalkerSpec) -> float:
    """Return a fitness just above what one full step can earn: 0.126 for the paper's settings."""
    half_stride = spec.leg_length * math.sin(spec.max_angle)
    full_step = half_stride + spec.max_stretch
    top_speed = min(spec.max_speed, math.sqrt(4 * spec.max_force * half_stride) + spec.dt * spec.max_force)
    # The paper's margin, unless the last Euler step before the fall could carry the body past that.
    margin = max(0.008 * full_step, 1.5 * spec.dt * top_speed)
    return float(f"{(full_step + margin) / spec.duration:.12g}")


class WalkerProblem(Problem):
    """Fitness is max(0, x) over the duration of the walk.

    Args:
        spec: The task.
        workers: The threads that a batch may use.
        shortcuts: End a walk once its fitness is provably final. This never changes a result.
    """

    has_hint = True
    evaluation_budget = 200_000

    def __init__(self, spec: WalkerSpec, workers: Workers, *, shortcuts: bool = True) -> None:
        n = spec.neurons
        self.spec = spec
        self.lower, self.upper = np.full(spec.genes, -1.0), np.full(spec.genes, 1.0)
        self.connections = np.arange(spec.genes) >= 2 * n
        self.breakthrough_fitness = breakthrough_fitness(spec)
        self._workers = workers
        self._kernel = batch_kernel(n)
        self._settings = (
            spec.gene_map,
            mechanics_of(spec),
            n,
            spec.steps,
            spec.outputs_start_at_zero,
            shortcuts,
        )
        self._seconds_each = spec.steps * (4 + n * n / 2) * 1e-9 / LANES

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        distances = np.empty(len(genomes))

        def walk(start: int, stop: int) -> None:
            pool = new_pool(self.spec.neurons, stop - start)
            self._kernel(genomes[start:stop], distances[start:stop], pool, *self._settings, 0)

        self._workers.run(walk, len(genomes), self._seconds_each, LANES)
        distances /= self.spec.duration
        return distances

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing circuits: each bias is minus half the sum of the neuron's incoming weights."""
        spec, n = self.spec, self.spec.neurons
        genomes = self.uniform(rng, count)
        if spec.max_bias:
            incoming = genomes[:, 2 * n : n * (n + 2)].reshape(count, n, n).sum(axis=1) * spec.max_weight
            genomes[:, n : 2 * n] = np.clip(-incoming / 2, -spec.max_bias, spec.max_bias) / spec.max_bias
        return genomes

    def long_run_fitness(self, genomes: FloatArray) -> FloatArray:
        """Return each genome's fitness over a walk twenty times as long."""
        distances = np.empty(len(genomes))
        for first in range(0, len(genomes), LANES):
            rows, pool, walking = slice(first, first + LANES), new_pool(self.spec.neurons, LANES), 0
            for _ in range(LONG_RUN_HORIZONS):
                self._workers.pause()
                walking = self._kernel(genomes[rows], distances[rows], pool, *self._settings, walking)
                if not walking:
                    break
        return distances / (LONG_RUN_HORIZONS * self.spec.duration)
