"""A Gymnasium environment as a noisy problem."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.problem import Problem
from ...core.process import ProcessPool
from ...core.workers import Workers
from .episodes import mean_returns, pack_registration, read_spaces
from .policy import Network
from .spec import GymSpec

# Enough calls to keep every process busy though episodes differ in length, each short enough to pause after.
CALLS_PER_PROCESS = 4
MAX_CALL_GENOMES = 16

# Reading them takes a process, so they are kept, by packed registration.
_known_spaces: dict[bytes, tuple[Any, Any]] = {}


class GymProblem(Problem):
    """Scores policies in worker processes. A row's seed decides its episodes; without seeds, it is 0."""

    noisy = True
    has_hint = True
    evaluation_budget = 1000

    def __init__(self, spec: GymSpec, workers: Workers) -> None:
        self._threads = workers.threads
        self._registration = pack_registration(spec.env_id)
        self._pool = ProcessPool(f"the environment {spec.env_id}", workers, spec.timeout_seconds)
        if self._registration not in _known_spaces:
            [_known_spaces[self._registration]] = self._pool.map(read_spaces, [(self._registration,)])
        try:
            self.network = Network(spec, *_known_spaces[self._registration])
        except BaseException:
            self.close()
            raise
        self.upper = np.ones(self.network.genes)
        self.lower = -self.upper

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return each genome's mean return."""
        count = len(genomes)
        if seeds is None:
            seeds = np.zeros(count, dtype=np.int64)
        size = min(max(count // (CALLS_PER_PROCESS * self._threads), 1), MAX_CALL_GENOMES)
        calls = [
            (self._registration, self.network, genomes[start : start + size], seeds[start : start + size])
            for start in range(0, count, size)
        ]
        return np.array([mean for means in self._pool.map(mean_returns, calls) for mean in means])

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing networks, which for tanh neurons means that every bias is 0."""
        genomes = self.uniform(rng, count)
        for name, genes in self.network.split(genomes).items():
            if name.endswith("biases"):
                genes[:] = 0
        return genomes

    def close(self) -> None:
        """End the worker processes."""
        self._pool.close()
