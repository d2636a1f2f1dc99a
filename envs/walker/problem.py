"""The walker task's fitness, measures and hints, for optimizers. It chooses which kernel to use."""

import math
import threading
from collections.abc import Callable

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ...core.execution.workers import Workers
from ...core.problem import LONG_RUN_HORIZONS, Problem
from .batch_kernel import batch_kernel, needs_guards, new_pool
from .body import mechanics_of
from .simulation import Simulation, fitness_from, seconds_per_walk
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
    """Fitness is the velocity that `score` names, less the cost of effort.

    Args:
        spec: The task.
        workers: The threads that a batch may use.
        shortcuts: End a walk once its fitness is provably final, and skip caps that it cannot reach. This
            never changes a result.
    """

    is_trusted = takes_long_seeds = has_hint = True
    combined_measures = ("steady_velocity",)
    evaluation_budget = 200_000

    def __init__(self, spec: WalkerSpec, workers: Workers, *, shortcuts: bool = True) -> None:
        n = spec.neurons
        self.spec = spec
        self.lower, self.upper = np.full(spec.genes, -1.0), np.full(spec.genes, 1.0)
        self.connections = np.arange(spec.genes) >= 2 * n
        self.breakthrough_fitness = breakthrough_fitness(spec)
        self.noisy = spec.is_random
        self._workers = workers
        self._seconds_each = seconds_per_walk(spec)
        self._gene_map, self._uses_batch_kernel = spec.gene_map, _suits_batch_kernel(spec)
        self._is_guarded = not shortcuts or needs_guards(spec)
        # Measuring needs the other kernel, which the paper's searches should not wait to compile.
        self.measures_winner = spec.is_lesioned or not self._uses_batch_kernel
        if spec.is_lesioned:
            factors, shifts = spec.lesion_map[:, spec.has_gene]
            self._gene_map = np.array([self._gene_map[0] * factors, self._gene_map[1] * factors + shifts])
        self._settings = (
            self._gene_map,
            mechanics_of(spec),
            n,
            spec.steps,
            spec.outputs_start_at_zero,
            shortcuts,
        )

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        spec = self.spec
        if spec.score == "steady":
            return fitness_from(spec, self.measure(genomes, seeds))
        if not self._uses_batch_kernel:
            return self._average(genomes, seeds, 1)
        distances, (kernel, genomes) = np.empty(len(genomes)), self._batch_kernel(genomes)

        def walk(start: int, stop: int) -> None:
            pool = new_pool(spec.neurons, stop - start)
            kernel(genomes[start:stop], distances[start:stop], pool, *self._settings, 0)

        self._workers.run(walk, len(genomes), self._seconds_each, LANES)
        distances /= spec.duration
        return distances

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return the measures of each genome's walk, and of the gait that it settles into."""
        return self._simulate(Simulation.measures, genomes, seeds, 4, counting=True)

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing circuits: each bias is minus half the sum of the neuron's incoming weights."""
        spec, n = self.spec, self.spec.neurons
        genomes, wired = self.uniform(rng, count), n * (n + 2)
        if spec.sensors_off:  # So that a circuit which walks here does so with its sensors on too.
            genomes[:, wired:] = 0
        if spec.max_bias:
            weights = genomes[:, 2 * n : wired] * (self._gene_map[0, 2 * n : wired] != 0)
            incoming = weights.reshape(count, n, n).sum(axis=1) * spec.max_weight
            if spec.foot_sensor:  # It reads 0 or 1, as an output does.
                incoming += genomes[:, wired + n * spec.angle_sensor :][:, :n] * spec.max_sensor_weight
            genomes[:, n : 2 * n] = np.clip(-incoming / 2, -spec.max_bias, spec.max_bias) / spec.max_bias
        return genomes

    def long_run_fitness(self, genomes: FloatArray) -> FloatArray:
        """Return each genome's average velocity, less its cost, over a walk twenty times as long."""
        if not self._uses_batch_kernel:
            return self._average(genomes, None, LONG_RUN_HORIZONS)
        distances, (kernel, genomes) = np.empty(len(genomes)), self._batch_kernel(genomes)
        for first in range(0, len(genomes), LANES):
            rows, pool, walking = slice(first, first + LANES), new_pool(self.spec.neurons, LANES), 0
            for _ in range(LONG_RUN_HORIZONS):
                self._workers.pause()
                walking = kernel(genomes[rows], distances[rows], pool, *self._settings, walking)
                if not walking:
                    break
        return distances / (LONG_RUN_HORIZONS * self.spec.duration)

    def _batch_kernel(self, genomes: FloatArray) -> tuple[Callable[..., int], FloatArray]:
        """Return the batch kernel, and the genes that it is to read."""
        n, is_sensing = self.spec.neurons, self.spec.angle_sensor and not self.spec.sensors_off
        if genomes.shape[1] > n * (n + 2 + is_sensing):
            genomes = genomes[:, : n * (n + 2)].copy()
        return batch_kernel(n, is_sensing, self._is_guarded), genomes

    def _average(self, genomes: FloatArray, seeds: IntArray | None, horizons: int) -> FloatArray:
        def score(walkers: Simulation) -> dict[str, FloatArray]:
            walkers.advance(horizons * self.spec.steps)
            return {"fitness": walkers.velocity() - self.spec.effort_cost * walkers.effort()}

        counting = bool(self.spec.effort_cost)
        return self._simulate(score, genomes, seeds, horizons, counting=counting)["fitness"]

    def _simulate(
        self,
        score: Callable[[Simulation], dict[str, FloatArray]],
        genomes: FloatArray,
        seeds: IntArray | None,
        horizons: int,
        *,
        counting: bool,
    ) -> dict[str, FloatArray]:
        pieces, caller = {}, threading.get_ident()

        def walk(start: int, stop: int) -> None:
            # Only the caller's thread may give way to other searches.
            pause = self._workers.pause if threading.get_ident() == caller else lambda: None
            parameters = self.spec.parameters(genomes[start:stop])
            own = None if seeds is None else seeds[start:stop]
            pieces[start] = score(Simulation(self.spec, parameters, own, counting=counting, pause=pause))

        self._workers.run(walk, len(genomes), horizons * self._seconds_each, LANES)
        return {name: np.concatenate([pieces[start][name] for start in sorted(pieces)]) for name in pieces[0]}


def _suits_batch_kernel(spec: WalkerSpec) -> bool:
    """Return whether the kernel with the early exit can walk this task. Lesions only change its genes."""
    has_other_sensors = (spec.foot_sensor or spec.rate_sensor) and not spec.sensors_off
    starts_otherwise = spec.is_random or any(spec.start_states) or spec.first_angle != spec.max_angle
    is_changed = spec.motors != 3 or spec.modulation_amplitude or spec.effort_cost or spec.score == "steady"
    return not (has_other_sensors or starts_otherwise or is_changed or spec.clamps)
