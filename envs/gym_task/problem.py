"""A Gymnasium environment as a noisy problem."""

from typing import Any

import numpy as np

from ...core.arrays import SEEN, FloatArray, IntArray
from ...core.lazy import deferred
from ...core.problem import Problem
from ...core.workers import Workers
from .copies import Copies
from .policy import Network
from .spec import GymSpec

_Compiled = deferred("evowalk.envs.gym_task.compiled:Compiled")

BUDGET, COMPILED_BUDGET, UNGUIDED_BUDGET = 20_000, 150_000, 1000


class GymProblem(Problem):
    """Scores policies. A row's seed decides its episodes; without seeds, it is 0."""

    noisy = True
    has_hint = True

    def __init__(self, spec: GymSpec, workers: Workers) -> None:
        self._episodes = spec.episodes
        self._player: Any = _Compiled(spec, workers) if spec.model else Copies(spec, workers)
        try:
            observations, actions, threshold = self._player.read_facts()
            self.network = Network(spec, observations, actions)
        except BaseException:
            self.close()
            raise
        self.upper = np.ones(self.network.genes)
        self.lower = -self.upper
        self.statistic_genes = self.network.inputs.genes
        self.is_policy, self.evaluation_budget = spec.guided, UNGUIDED_BUDGET
        if spec.guided:
            self.evaluation_budget = COMPILED_BUDGET if self._player.is_compiled else BUDGET
            self.solved_fitness = threshold

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return each genome's mean return, and what it saw."""
        sums = self._player.play(
            self.network, genomes, np.zeros(len(genomes), int) if seeds is None else seeds
        )
        scores = {"fitness": sums[:, 0] / self._episodes, "episode_steps": sums[:, 1] / self._episodes}
        return scores | {SEEN: sums[:, 1:]} if self.statistic_genes else scores

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Say which way the episodes are run."""
        return {"compiled": np.full(len(genomes), float(self._player.is_compiled))}

    def statistics(self, sums: FloatArray) -> FloatArray:
        return self.network.inputs.statistics(sums)

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing networks, which for tanh neurons means that every bias is 0."""
        genomes = self.uniform(rng, count)
        genomes[:, self.genes - self.statistic_genes :] = 0
        for name, place in self.network.places.items():
            if name.endswith("biases"):
                genomes[:, place] = 0
        return genomes

    def close(self) -> None:
        """End any worker processes."""
        self._player.close()
