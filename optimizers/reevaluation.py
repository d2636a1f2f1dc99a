"""The layer for noise: a genome becomes the best only if it also wins on fresh seeds."""

import math
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.generation import Generation, StopReason
from ..core.pieces import Scores
from .base import AlgorithmSpec, Context, Population
from .base_loop import BaseLoop, kernels
from .measures import means_of
from .stopping import StopRule

# Fresh evaluations behind each score that a noisy search reports.
REEVALUATIONS = 10
# Those behind a policy's claim to have reached its target.
CONFIRMATIONS = 100
# A task is solved with this many of an evaluation's standard deviations to spare: three standard errors.
SOLVED_MARGIN = 3 / math.sqrt(CONFIRMATIONS)


def new_loop(algorithm: AlgorithmSpec, context: Context, rule: StopRule) -> BaseLoop:
    """Return the loop that suits the context's problem."""
    return (NoisyLoop if context.problem.noisy else BaseLoop)(algorithm, context, rule)


def reevaluations(rule: StopRule) -> int:
    """Return how many seeds a re-evaluation gets. Under a budget of four, there is none."""
    return int(min(REEVALUATIONS, rule.given_evaluations / 4))


class NoisyLoop(BaseLoop):
    """Gives each batch seeds, and re-evaluates in batches of its own before it reports a generation.

    First the optimizer's contender is re-evaluated, and may become the best. If the search is then about to
    end, the best is scored once more, since the best of many scores is flattered by luck.
    """

    def __init__(self, algorithm: AlgorithmSpec, context: Context, rule: StopRule) -> None:
        super().__init__(algorithm, context, rule)
        self._count = self._final_count = reevaluations(rule)
        if self.problem.hints.is_policy and rule.given_evaluations < math.inf and rule.applies:
            self._final_count = max(self._count, min(int(rule.given_evaluations / 100), CONFIRMATIONS))
        # Both re-evaluations may follow the last batch, and they too stay within the limit.
        self.hold_back(self._count + self._final_count)
        # During a re-evaluation: the generation that waits for it, and what the batch holds.
        self._waiting: Population | None = None
        self._is_best_alone = self._is_paired = False

    def start_batch(self, genomes: FloatArray) -> FloatArray:
        batch, repeats = super().start_batch(genomes), self.optimizer.repeats
        # Rows that are compared get one seed, and so the same episodes.
        self.seeds = self._draw_seeds(repeats).repeat(len(genomes) // repeats)[: len(batch)]
        self._uncut = None  # It plans by its limits, so those are never raised.
        return batch

    def tell(self, fitness: FloatArray, measures: Scores) -> Generation | None:
        if not self._count:
            return super().tell(fitness, measures)
        genomes, _ = self._end_batch(fitness, measures)
        if (population := self._waiting) is not None:
            self._waiting = None
            if self._is_best_alone:
                return self._after_rescoring(population, fitness, measures)
            self._judge_contender(genomes[0], fitness, measures)
        elif (population := self._tell_optimizer(genomes, fitness)) is None or self._tries_contender(
            population
        ):
            return None
        return self._end_generation(population)

    def accepts_unconfirmed_best(self) -> bool:
        return not self._count or self.progress.best_genome is None

    def is_reevaluating(self) -> bool:
        return self._waiting is not None

    def stops_early(self) -> bool:
        if self.batch is None or self.is_reevaluating() or not self._count:
            return False
        # The budget's last batch is reported as a generation.
        return self.optimizer.horizon < 1 and self.progress.evaluations + len(self.batch) < self.budget

    def state(self) -> dict[str, Any]:
        waiting = self._waiting and self._waiting._asdict()
        return super().state() | {"reevaluation": [waiting, self._is_best_alone, self._is_paired]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.seeds = None if state["seeds"] is None else self.problem.usable_seeds(state["seeds"])
        waiting, self._is_best_alone, self._is_paired = state["reevaluation"]
        self._waiting = waiting and Population(**waiting)

    def _reason(self, finished: Population | None = None) -> StopReason | None:
        return self.rule.reason(self.progress, self.optimizer, self.budget, finished)

    def _draw_seeds(self, count: int) -> IntArray:
        return self.problem.usable_seeds(self.rng.integers(2**48, size=count))

    def _reevaluate(self, population: Population, genomes: list[FloatArray], count: int) -> None:
        """Make the next batch `count` copies of each genome, on the same fresh seeds."""
        self._waiting, self._is_paired = population, len(genomes) > 1
        self.batch = np.repeat(genomes, count, axis=0)
        self.seeds = np.tile(self._draw_seeds(count), len(genomes))

    def _tries_contender(self, population: Population) -> bool:
        if not (contender := self.optimizer.contender(population, bool(self._reason()))):
            return False
        (genome, pairs), best = contender, self.progress.best_genome
        # Enough is left for the winner's last score.
        left = self.budget + self._count - self.progress.evaluations
        if (pairs := int(min(pairs, left / 2))) > 0 and best is not None:
            self._reevaluate(population, [genome, best], pairs)
        elif left > 0 or best is None:
            self._reevaluate(population, [genome], int(np.clip(left, 1, self._count)))
        else:  # Only a limit on steps can leave so little.
            return False
        return True

    def _judge_contender(self, genome: FloatArray, fitness: FloatArray, measures: Scores) -> None:
        count = len(fitness)
        if self._is_paired:  # The second half is the best so far.
            count //= 2
            self._rescore_best(fitness, measures, count + np.flatnonzero(fitness[count:] > -math.inf))
        # A failed call says nothing of the score, though a genome that mostly fails does not win.
        rows = np.flatnonzero(fitness[:count] > -math.inf)
        if 2 * len(rows) >= count and (score := fitness[rows].mean()) > self.progress.best_fitness:
            self._set_best(genome, score, {}, {})
            self._rescore_best(fitness, measures, rows)

    def _rescore_best(self, fitness: FloatArray, measures: Scores, rows: IntArray) -> None:
        if len(rows):
            self.progress.best_fitness = float(fitness[rows].mean())
            self.progress.measures = means_of(measures, rows)
            self.rule.margin = SOLVED_MARGIN * kernels.spread(fitness[rows])[2]

    def _end_generation(self, population: Population) -> Generation | None:
        reason, progress = self._reason(population), self.progress
        # At a ceiling, nothing could ever beat a best that got there by luck.
        is_tied = population.fitness.max(initial=-math.inf) == progress.best_fitness
        is_due = reason or (is_tied and progress.best_generation < progress.generation)
        left = self.rule.max_evaluations - progress.evaluations
        if progress.best_genome is None or not is_due or left < 1:
            self.stop_reason = reason
            return self._report(population)
        count = self._final_count if reason else self._count
        if reason is StopReason.TARGET_FITNESS and self.problem.hints.is_policy:
            count = CONFIRMATIONS
        self._is_best_alone = True
        self._reevaluate(population, [progress.best_genome], int(min(count, left)))
        return None

    def _after_rescoring(self, population: Population, fitness: FloatArray, measures: Scores) -> Generation:
        self._rescore_best(fitness, measures, np.flatnonzero(fitness > -math.inf))
        # Judged afresh: if the target was only reached by luck, the search goes on.
        self.stop_reason, self._is_best_alone = self._reason(), False
        return self._report(population)
