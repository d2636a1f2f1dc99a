"""One fitness from several trials, for any task."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from .arrays import OBSERVATION_SUMS, FloatArray, IntArray, as_measures, as_scores
from .execution.workers import Workers
from .hints import Hints
from .problem import Problem

# Spaces the trials' seeds far apart, so that two trials with the same settings get different random numbers.
_SEED_STEP = 0x1E3779B97F4A7C15


def trial_seeds(seeds: Any, place: int) -> Any:
    """Return the seeds of the trial at `place`, counted from 0. The first has the evaluation's own."""
    return seeds ^ (place * _SEED_STEP % 2**63)


def _product(scores: FloatArray, axis: int) -> FloatArray:
    """Two penalties must not multiply into a reward."""
    return np.where(scores.min(axis) < 0, -1, 1) * np.abs(scores.prod(axis))


_RULES: dict[str, Callable[..., FloatArray]] = {"mean": np.mean, "min": np.min, "product": _product}
_HINT_RULES: dict[str, Callable[..., Any]] = {
    "has_hint": any,
    "may_have_plateau": any,
    "measures_winner": any,
    "has_gradient": all,
    "has_curvature": all,
    "stop_notice": lambda notices: next(filter(None, notices), None),
}


class Trials(Problem):
    """Scores each genome on every trial of a task. What the first trial says of its genes holds for all."""

    is_trusted = takes_long_seeds = True

    def __init__(self, task: Any, workers: Workers) -> None:
        self._rule = _RULES[task.combine]
        with ExitStack() as self._opened:
            self._trials = self._problems(task, workers)
            for place, trial in enumerate(self._trials):
                self._trials[0].check_same_genes(trial, f"task.trials.{place}")
            self._opened = self._opened.pop_all()
        first = self._trials[0]
        for name in ("lower", "upper", "centre", "sigma", "minimizes", "statistic_genes"):
            setattr(self, name, getattr(first, name))
        self.noisy = any(trial.noisy for trial in self._trials)
        self.set_hints(self._combined_hints([trial.hints for trial in self._trials]))

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        each = self._scores(genomes, seeds)
        merged = self._merged(each, ("fitness",))
        if self.statistic_genes:
            merged[OBSERVATION_SUMS] = np.sum([scores[OBSERVATION_SUMS] for scores in each], axis=0)
        return merged

    def statistics(self, sums: FloatArray) -> FloatArray:
        return self._trials[0].statistics(sums)

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        return self._merged(self._measures(genomes, seeds), self._trials[0].hints.combined_measures)

    def long_run_fitness(self, genomes: FloatArray) -> FloatArray | None:
        each = [trial.long_run_fitness(genomes) for trial in self._trials]
        return None if any(scores is None for scores in each) else self._combined(each)

    def gradient(self, genomes: FloatArray) -> FloatArray:
        """Return the gradient of the trials' mean loss, however their fitness is combined."""
        return np.mean([trial.gradient(genomes) for trial in self._trials], axis=0)

    def curvature(self, genome: FloatArray, genes: IntArray) -> tuple[FloatArray, FloatArray]:
        slopes, matrices = zip(*(trial.curvature(genome, genes) for trial in self._trials), strict=True)
        return np.mean(slopes, axis=0), np.mean(matrices, axis=0)

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw each genome from the hint of a trial chosen at random."""
        genomes, chosen = np.empty((count, self.genes)), rng.integers(len(self._trials), size=count)
        for place in np.unique(chosen):
            genomes[chosen == place] = self._trials[place].hint(rng, int((chosen == place).sum()))
        return genomes

    def close(self) -> None:
        self._opened.close()

    def _problems(self, task: Any, workers: Workers) -> list[Problem]:
        return [self._opened.enter_context(closing(each.problem(workers))) for each in task.variants()]

    def _scores(self, genomes: FloatArray, seeds: IntArray | None) -> list[dict[str, FloatArray]]:
        return self._each(
            lambda trial, seeds: as_scores(trial.evaluate(genomes.copy(), seeds), len(genomes)), seeds
        )

    def _measures(self, genomes: FloatArray, seeds: IntArray | None) -> list[dict[str, FloatArray]]:
        def measures(trial: Problem, seeds: IntArray | None) -> dict[str, FloatArray]:
            return as_measures(trial.measure(genomes, seeds), len(genomes), "task.measure")

        return self._each(measures, seeds)

    def _each(self, score: Callable[..., Any], seeds: IntArray | None) -> list[dict[str, FloatArray]]:
        return [
            score(
                trial,
                trial.usable_seeds(trial_seeds(seeds, place)) if trial.noisy and seeds is not None else None,
            )
            for place, trial in enumerate(self._trials)
        ]

    def _merged(self, each: list[dict[str, FloatArray]], combined: Sequence[str]) -> dict[str, FloatArray]:
        """Return the first trial's measures, with those named `combined` given for each trial and for all."""
        merged = dict(each[0])
        for name in combined:
            if all(name in scores for scores in each):
                merged[name] = self._combined([scores[name] for scores in each])
                merged |= {f"trial_{number}_{name}": scores[name] for number, scores in enumerate(each, 1)}
        return merged

    def _combined(self, each: Sequence[Any]) -> FloatArray:
        # Trials along the last axis, so that a genome's sum has one order whatever the batch.
        scores = np.column_stack(each)
        return self._rule(np.where(np.isfinite(scores), scores, np.nan), 1)

    def _combined_hints(self, each: list[Hints]) -> Hints:
        combined: dict[str, Any] = {"can_descend": False}
        for name, rule in _HINT_RULES.items():
            combined[name] = rule(getattr(hints, name) for hints in each)
        # Above the thresholds combined, at least one trial is above its own.
        for name in each[0].levels():
            levels = [getattr(hints, name) for hints in each]
            combined[name] = None if None in levels else float(self._combined(levels)[0])
        return each[0]._replace(**combined)
