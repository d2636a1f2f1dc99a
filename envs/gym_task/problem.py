"""A Gymnasium environment as a noisy problem."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from ...core.arrays import ENVIRONMENT_STEPS, OBSERVATION_SUMS, RETURN_CURVE, FloatArray, IntArray
from ...core.episodes import EpisodicProblem
from ...core.execution.workers import Workers
from ...core.lazy import deferred
from .linear_start import linear_start
from .policy import PolicyLayout
from .rollouts import CURVE_COLUMNS, RETURN, STEPS, episode_seeds
from .spec import GymSpec
from .subprocess_runner import SubprocessRunner

_CompiledRunner = deferred("evowalk.envs.gym_task.compiled_runner:CompiledRunner")

BUDGET, COMPILED_BUDGET, UNGUIDED_BUDGET = 20_000, 150_000, 1000


class GymProblem(EpisodicProblem):
    """Scores policies. A row's seed decides its episodes; without seeds, it is 0."""

    noisy = True
    is_trusted = takes_long_seeds = has_hint = counts_steps = True

    def __init__(self, spec: GymSpec, workers: Workers) -> None:
        self._episodes = spec.episodes
        self._runner: Any = (_CompiledRunner if spec.compiled_model else SubprocessRunner)(spec, workers)
        try:
            info = self._runner.read_info()
            self.layout = PolicyLayout(spec, info.observation_space, info.action_space)
        except BaseException:
            self.close()
            raise
        self.upper = np.ones(self.layout.genes)
        self.lower = -self.upper
        self.statistic_genes = self.layout.inputs.genes
        self.time_limit = spec.episodes * info.time_limit
        self.idle_policy, self.weight_units, self.biases = linear_start(self.layout)
        self.has_discrete_actions = isinstance(info.action_space, Discrete)
        self.is_policy, self.evaluation_budget = spec.guided, UNGUIDED_BUDGET
        if spec.guided:
            self.evaluation_budget = COMPILED_BUDGET if self._runner.is_compiled else BUDGET
            if not info.changes_from_registration:
                self.solved_fitness = info.reward_threshold
            elif info.reward_threshold is not None:
                self.stop_notice = (
                    f"The reward_threshold of {spec.env_id}, {info.reward_threshold:g}, may not hold with "
                    f"{' and '.join(info.changes_from_registration)}, so this search runs until its default "
                    "budget is spent. Give target_fitness to stop at a return, or max_evaluations."
                )

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return each genome's mean return and episode length, its steps, and its observations' sums."""
        seeds = np.zeros(len(genomes), int) if seeds is None else seeds
        return self._scores(self._runner.run(self.layout, genomes, seeds))

    def evaluate_early(
        self, genomes: FloatArray, seeds: IntArray | None, horizon: float
    ) -> dict[str, FloatArray]:
        return self._scores(self._runner.run(self.layout, genomes, seeds, horizon))

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Report whether the episodes ran on a compiled model."""
        return {"compiled": np.full(len(genomes), float(self._runner.is_compiled))}

    def statistics(self, sums: FloatArray) -> FloatArray:
        return self.layout.inputs.statistics(sums)

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing networks, which for tanh neurons means that every bias is 0."""
        genomes = self.uniform(rng, count)
        genomes[:, self.genes - self.statistic_genes :] = 0
        for name, genes in self.layout.slices.items():
            if name.endswith("biases"):
                genomes[:, genes] = 0
        return genomes

    def first_episode_seed(self, seed: int) -> int:
        return episode_seeds(seed, 1)[0]

    def close(self) -> None:
        """End any worker processes."""
        self._runner.close()

    def _scores(self, totals: FloatArray) -> dict[str, FloatArray]:
        scores = {
            "fitness": totals[:, RETURN] / self._episodes,
            "episode_steps": totals[:, STEPS] / self._episodes,
            ENVIRONMENT_STEPS: totals[:, STEPS].copy(),
        }
        if self.statistic_genes:
            scores[OBSERVATION_SUMS] = totals[:, STEPS : STEPS + 1 + self.statistic_genes]
        if not self._runner.is_compiled:  # A compiled episode is too cheap to be worth stopping.
            scores[RETURN_CURVE] = totals[:, -CURVE_COLUMNS:] / self._episodes
        return scores
