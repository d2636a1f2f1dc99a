"""A model as optimizers see it."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.problem import Problem
from ...core.simd import LANES
from ...core.workers import Workers
from .controllers import Ctrnn
from .genome import Genome

# Keeps the tables of starts and of ends small, however many episodes there are.
_MOST_FLOATS = 2**20


class ModelProblem(Problem):
    """Fitness is the mean score of a genome's episodes. Without seeds, the seed is 0."""

    def __init__(self, model: Any, workers: Workers) -> None:
        self._model, self._workers, self._genome = model, workers, Genome(model)
        self._program = self._genome.program
        self.lower, self.upper = np.full(self._genome.size, -1.0), np.full(self._genome.size, 1.0)
        self.noisy = self._program.draws
        self.has_hint = self._genome.controller is not None or hasattr(model, "hint")
        self.breakthrough_fitness = model.breakthrough_fitness
        self.evaluation_budget = model.evaluation_budget
        if isinstance(self._genome.controller, Ctrnn):
            self.connections = np.arange(self.genes) >= self._genome.places["weights"].start

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        column = self._program.places["_fitness"].start
        return self._means(lambda ends: {"fitness": ends[:, column]}, genomes, seeds)["fitness"]

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return the mean length of each genome's episodes, and the means of the model's own measures."""
        return self._means(self._program.measures, genomes, seeds)

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing networks."""
        return self._genome.hinted(self.uniform(rng, count))

    def _means(self, read: Any, genomes: FloatArray, seeds: IntArray | None) -> dict[str, FloatArray]:
        model, rows = self._model, self._program.rows
        episodes, means = (
            model.episodes if self.noisy else 1,
            {"fitness": np.empty(0)} if not len(genomes) else {},
        )
        own = np.zeros(len(genomes), np.int64) if seeds is None else seeds
        most = max(1, _MOST_FLOATS // (episodes * rows)) if model.compiled else 1

        def play(start: int, stop: int) -> None:
            for first in range(start, stop, most):
                if not model.compiled:
                    self._workers.pause()
                some = slice(first, min(first + most, stop))
                parameters, starts = (
                    self._genome.parameters(genomes[some]),
                    self._genome.starts(own[some], episodes),
                )
                for name, values in read(self._program.ends(parameters, starts, model.steps)).items():
                    mean = np.ascontiguousarray(values).reshape(-1, episodes).sum(axis=1) / episodes
                    means.setdefault(name, np.full(len(genomes), np.nan))[some] = mean

        # A debugger wants one thread.
        seconds_each = episodes * model.steps * (4 + rows / 10) * 1e-9 if model.compiled else 0
        self._workers.run(play, len(genomes), seconds_each, -(-LANES // episodes))
        return means
