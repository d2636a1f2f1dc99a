"""The fitness and gradient of the paper's oscillation task, for optimizers. Rhythms have their own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ...core.execution.workers import PIECE_SECONDS, SHARE_SECONDS, Workers
from ...core.problem import LONG_RUN_HORIZONS, Problem
from .bptt import descent_kernel
from .kernels import fitness_kernel, unrolled
from .rtrl import rtrl_gradient
from .spec import OscillatorSpec
from .target import PAPER_STEPS


class OscillatorProblem(Problem):
    """Fitness is exp(−RMSE) of the free-running output against the scaled target."""

    is_trusted = genes_are_weights = has_gradient = True
    good_fitness = 0.95
    evaluation_budget = 50_000

    def __init__(self, spec: OscillatorSpec, workers: Workers) -> None:
        steps = spec.length
        self.spec = spec
        self.lower, self.upper = np.full(spec.genes, -spec.max_weight), np.full(spec.genes, spec.max_weight)
        self.connections = np.ones(spec.genes, bool)
        self.can_descend = spec.gradient_method == "bptt"
        self._workers = workers
        self._size = unrolled(spec.neurons)
        self._fill_fitness = fitness_kernel(self._size)
        self._target = spec.target.scaled(steps)
        # A sum over more steps than the paper's would make its learning rate diverge.
        self._loss_scale = min(1.0, PAPER_STEPS / steps)
        self._running = (spec.neurons, self._target, spec.initial_output)
        self._training = (*self._running, spec.teacher_forcing, self._loss_scale, spec.max_weight)
        self._run_seconds = steps * (5 + 2 * spec.neurons + spec.genes / 3) * 1e-9 / LANES
        self._gradient_seconds = 3 * self._run_seconds

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        fitness = np.empty(len(genomes))
        if len(genomes) * self._run_seconds < SHARE_SECONDS:  # So brief that each further call would show.
            self._workers.pause()
            self._fill_fitness(genomes, fitness, *self._running)
        else:
            self._spread(self._fill_fitness, genomes, fitness, self._running, self._run_seconds)
        return fitness

    def gradient(self, genomes: FloatArray) -> FloatArray:
        """Return the gradient of ½ Σ error², scaled down to 12 steps' worth if there are more."""
        spec, slopes = self.spec, np.empty(genomes.shape)
        if spec.gradient_method == "bptt":
            no_steps = (*self._training, 0)
            self._spread(descent_kernel(self._size), genomes, slopes, no_steps, self._gradient_seconds)
            return slopes
        settings = (self._target, spec.initial_output, spec.teacher_forcing, self._workers.pause)
        for row, weights in enumerate(genomes.reshape(-1, spec.neurons, spec.neurons + 1)):
            slopes[row] = self._loss_scale * rtrl_gradient(weights, *settings).ravel()
        return slopes

    def descend(self, genomes: FloatArray, rates: FloatArray, steps: int) -> None:
        """Take plain gradient steps in place, in bursts short enough to be cancelled between."""
        burst = max(1, int(PIECE_SECONDS / (LANES * self._gradient_seconds)))
        for done in range(0, steps, burst):
            count = min(burst, steps - done)
            settings = (*self._training, count)
            self._spread(descent_kernel(self._size), genomes, rates, settings, count * self._gradient_seconds)

    def long_run_fitness(self, genomes: FloatArray) -> FloatArray:
        """Return each genome's fitness over a run twenty times as long."""
        spec, fitness = self.spec, np.empty(len(genomes))
        settings = (spec.neurons, spec.target.scaled(LONG_RUN_HORIZONS * spec.length), spec.initial_output)
        seconds_each = LONG_RUN_HORIZONS * self._run_seconds
        self._spread(self._fill_fitness, genomes, fitness, settings, seconds_each)
        return fitness

    def _spread(
        self,
        kernel: Callable[..., None],
        genomes: FloatArray,
        alongside: FloatArray,
        settings: tuple[Any, ...],
        seconds_each: float,
    ) -> None:
        def work(start: int, stop: int) -> None:
            kernel(genomes[start:stop], alongside[start:stop], *settings)

        self._workers.run(work, len(genomes), seconds_each, LANES)
