"""One fitness from several trials, for any task."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from .arrays import (
    ENVIRONMENT_STEPS,
    MAX_NAME,
    OBSERVATION_SUMS,
    RETURN_CURVE,
    FloatArray,
    IntArray,
    as_fitness,
    as_measures,
    as_scores,
)
from .errors import EvowalkError, TaskError, described
from .execution.workers import Workers
from .hints import Hints
from .limits import MAX_MEASURES
from .problem import Problem, TaskSpec

# Spaces the trials' seeds far apart, so that two trials with the same settings get different random numbers.
_SEED_STEP = 0x1E3779B97F4A7C15
# A search carries each trial's fitness along, unless there are more trials than this.
MAX_LISTED_TRIALS = 200


def trial_seeds(seeds: Any, place: Any) -> Any:
    """Return the seeds of the trial at `place`, counted from 0. The first has the evaluation's own."""
    return seeds ^ (place * _SEED_STEP & 2**63 - 1)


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


class Combination:
    """Makes one fitness of each row of `(n, trials)` scores, as the fields of a task say."""

    def __init__(self, task: Any) -> None:
        self._rule, self._weights = _RULES[task.combine], None
        if task.group_by or (task.trial_weights and task.combine == "mean"):
            own = task.model_dump(mode="json", include=set(task.group_by))
            keys = [repr([trial.get(name, own[name]) for name in task.group_by]) for trial in task.trials]
            groups = np.unique(keys, return_inverse=True)[1]
            self._order = np.argsort(groups, kind="stable")
            self._starts = np.flatnonzero(np.diff(groups[self._order], prepend=-1))
            self._weights = np.array(task.trial_weights or np.ones(len(groups)))[self._order]
            self._totals = np.add.reduceat(self._weights, self._starts)

    def __call__(self, scores: FloatArray) -> FloatArray:
        # Trials lie along the last axis, so that a genome's sum has one order whatever the batch.
        scores = np.ascontiguousarray(np.where(np.isfinite(scores), scores, np.nan))
        if self._weights is not None:
            weighted = np.take(scores, self._order, axis=1) * self._weights
            scores = np.add.reduceat(weighted, self._starts, axis=1) / self._totals
        return self._rule(scores, 1)


def has_own_combination(task: Any) -> bool:
    """Return whether a task's class has overridden `combine_scores`."""
    return type(task).combine_scores is not TaskSpec.combine_scores


def combination_of(task: Any) -> Callable[[FloatArray], FloatArray]:
    """Return a task's `combine_scores`: ours ready to run, or the user's with its answer checked."""

    def checked(scores: FloatArray) -> FloatArray:
        try:
            fitness = task.combine_scores(scores.copy())
        except EvowalkError:
            raise
        except Exception as error:
            raise TaskError(f"combine_scores of '{task.kind}' {described(error)}") from error
        return as_fitness(fitness, len(scores), "task.combine_scores")

    return checked if has_own_combination(task) else Combination(task)


def idle_trial_settings(task: Any) -> dict[str, str]:
    """Return the reason for each field about trials that can have no effect."""
    names = ("combine", "trial_weights", "group_by")
    if not task.trials:
        return dict.fromkeys(names, "there are no trials")
    if task.combine == "mean" or task.group_by or has_own_combination(task):
        return {}
    return {"trial_weights": f"weights act on means, and without group_by a {task.combine} takes none"}


class Trials(Problem):
    """Scores each genome on every trial of a task. What the first trial says of its genes holds for all."""

    is_trusted = takes_long_seeds = True

    def __init__(self, task: Any, workers: Workers) -> None:
        self._combined = combination_of(task)
        with ExitStack() as self._opened:
            self._trials = self._problems(task, workers)
            # Trials may share a problem.
            for place, trial in {id(each[1]): each for each in enumerate(self._trials)}.values():
                self._trials[0].check_same_genes(trial, f"task.trials.{place}")
            self._opened = self._opened.pop_all()
        first = self._trials[0]
        for name in ("lower", "upper", "centre", "sigma", "minimizes", "statistic_genes"):
            setattr(self, name, getattr(first, name))
        self.noisy = any(trial.noisy for trial in self._trials)
        self.set_hints(self._combined_hints([trial.hints for trial in self._trials]))

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        scores = self._scores(genomes, seeds)
        added = (name for name in (OBSERVATION_SUMS, ENVIRONMENT_STEPS) if name in scores)
        sums = {name: scores.pop(name).sum(axis=1) for name in added}
        if RETURN_CURVE in scores:
            sums[RETURN_CURVE] = scores.pop(RETURN_CURVE).mean(axis=1)
        return self._merged(scores, ("fitness",), ("fitness",)) | sums

    def statistics(self, sums: FloatArray) -> FloatArray:
        return self._trials[0].statistics(sums)

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        measures = self._measures(genomes, seeds)
        combined = [name for name in self._trials[0].hints.combined_measures if name in measures]
        fits = (len(measures) + 1) * (len(self._trials) + 1) <= MAX_MEASURES
        listed = [name for name in measures if len(f"trial_{MAX_LISTED_TRIALS}_{name}") <= MAX_NAME]
        return self._merged(measures, combined, listed if fits else combined)

    def long_run_fitness(self, genomes: FloatArray) -> FloatArray | None:
        each: list[Any] = [trial.long_run_fitness(genomes) for trial in self._trials]
        return None if any(scores is None for scores in each) else self._combined(np.column_stack(each))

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

    def _scores(self, genomes: FloatArray, seeds: IntArray | None) -> dict[str, FloatArray]:
        """Return each score by genome and trial."""
        return self._each(
            lambda trial, seeds: as_scores(trial.evaluate(genomes.copy(), seeds), len(genomes)), seeds
        )

    def _measures(self, genomes: FloatArray, seeds: IntArray | None) -> dict[str, FloatArray]:
        def measures(trial: Problem, seeds: IntArray | None) -> dict[str, FloatArray]:
            return as_measures(trial.measure(genomes, seeds), len(genomes), "task.measure")

        return self._each(measures, seeds)

    def _each(self, score: Callable[..., Any], seeds: IntArray | None) -> dict[str, FloatArray]:
        each = [
            score(
                trial,
                trial.usable_seeds(trial_seeds(seeds, place)) if trial.noisy and seeds is not None else None,
            )
            for place, trial in enumerate(self._trials)
        ]
        missing = {name: np.full_like(values, np.nan) for scores in each for name, values in scores.items()}
        return {name: np.stack([(missing | scores)[name] for scores in each], axis=1) for name in missing}

    def _merged(
        self, scores: dict[str, FloatArray], combined: Sequence[str], listed: Sequence[str]
    ) -> dict[str, FloatArray]:
        """Return the first trial's scores, but those `combined` over all, and those `listed` for each too."""
        merged = {
            name: self._combined(values) if name in combined else values[:, 0].copy()
            for name, values in scores.items()
        }
        for name in listed if len(self._trials) <= MAX_LISTED_TRIALS else ():
            merged |= {f"trial_{number}_{name}": each for number, each in enumerate(scores[name].T.copy(), 1)}
        return merged

    def _combined_hints(self, each: list[Hints]) -> Hints:
        combined: dict[str, Any] = {"can_descend": False}
        for name, rule in _HINT_RULES.items():
            combined[name] = rule(getattr(hints, name) for hints in each)
        # Above the thresholds combined, at least one trial is above its own.
        for name in each[0].levels():
            levels = [getattr(hints, name) for hints in each]
            combined[name] = None if None in levels else float(self._combined(np.array([levels]))[0])
        return each[0]._replace(**combined)
