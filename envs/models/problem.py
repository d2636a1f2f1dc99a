"""A model as optimizers see it."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ...core.execution.workers import Workers
from ...core.problem import Problem
from .controllers import Ctrnn
from .genome import Genome
from .program import Program

# Keeps the tables of starts and of ends small, however many episodes there are.
_MOST_FLOATS = 2**20


class ModelProblem(Problem):
    """Fitness is the mean score of a genome's episodes. Without seeds, the seed is 0."""

    is_trusted = takes_long_seeds = True

    def __init__(self, model: Any, workers: Workers) -> None:
        self._workers, self._genome = workers, Genome(model)
        self._program = self._genome.program
        self.lower, self.upper = np.full(self._genome.size, -1.0), np.full(self._genome.size, 1.0)
        self.noisy = self._program.draws
        self.has_hint = self._genome.controller is not None or hasattr(model, "hint")
        self.breakthrough_fitness, self.may_have_plateau = model.breakthrough_fitness, self.has_hint
        self.evaluation_budget = model.evaluation_budget
        if isinstance(self._genome.controller, Ctrnn):
            self.connections = np.arange(self.genes) >= self._genome.places["weights"].start

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        return self._means(self._program.fitness, genomes, seeds)["fitness"]

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return the mean length of each genome's episodes, and the means of the model's own measures."""
        return self._means(self._program.measures, genomes, seeds)

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing networks."""
        return self._genome.hinted(self.uniform(rng, count))

    def _means(self, read: Any, genomes: FloatArray, seeds: IntArray | None) -> dict[str, FloatArray]:
        own = np.zeros(len(genomes), np.int64) if seeds is None else seeds
        parameters = self._genome.parameters(genomes)
        return episode_means(self._genome, self._program, read, parameters, own, self._workers)


def episode_means(
    layout: Genome, program: Program, read: Any, parameters: FloatArray, seeds: IntArray, workers: Workers
) -> dict[str, FloatArray]:
    """Return, for each row of parameters, the means of what `read` finds in its episodes' last states."""
    model, rows, count = program.model, program.rows, len(parameters)
    episodes, means = model.episodes if program.draws else 1, {} if count else {"fitness": np.empty(0)}
    most = max(1, _MOST_FLOATS // (episodes * rows)) if model.compiled else 1

    def play(start: int, stop: int) -> None:
        for first in range(start, stop, most):
            if not model.compiled:
                workers.pause()
            some = slice(first, min(first + most, stop))
            ends = program.ends(parameters[some], layout.starts(seeds[some], episodes), model.steps)
            for name, values in read(ends).items():
                mean = np.ascontiguousarray(values).reshape(-1, episodes).sum(axis=1) / episodes
                means.setdefault(name, np.full(count, np.nan))[some] = mean

    # A debugger wants one thread.
    seconds_each = episodes * model.steps * (4 + rows / 10) * 1e-9 if model.compiled else 0
    workers.run(play, count, seconds_each, -(-LANES // episodes))
    return means
