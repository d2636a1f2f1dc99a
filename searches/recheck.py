"""Before stored work is reused, some of it is run again, to show that the user's code still gives it.

That catches an edit wherever it is: in a function, its arguments, a data file or a package. Checkpoints, a
server's jobs and studies all do it here, and differ only in what they have stored.
"""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import FloatArray, as_scores
from ..core.errors import InputError
from ..core.functions import StoredFunction, layers_of, stamp_of
from ..core.kinds import STAMP
from ..core.problem import Problem
from ..core.registry import ROLES
from ..core.stamps import has_digest, path_in, version_in
from ..optimizers.loop import Loop
from ..optimizers.samples import Sample
from ..optimizers.stages import stages_of
from .migrations.specs import comparable
from .spec import SearchSpec

# Advances a new loop as far as it needs to, and returns the figures that are to be compared.
Figures: TypeAlias = Callable[[Loop], Sequence[float]]

# Allows for another order of sums, another library's rounding, and single precision.
ROUNDING = 1e-6
# Near 0, what is left after cancellation is a share of the task's usual values, and not of the value itself.
_CANCELLATION, _LARGEST_SCALE = 1e-12, 1e3
# After a mismatch, about this many evaluations show whether the task agrees with itself.
_REPEATS = 12
# A mismatch of this many times the range of those is more than noise.
_BEYOND_NOISE = 50

_log = logging.getLogger("evowalk")


class CodeChangedError(InputError):
    """The user's code no longer gives the stored work."""


def stamps_by_field(spec: SearchSpec) -> dict[str, str]:
    """Return the stamp of each of the user's classes and functions in a search, by its dotted path."""
    functions = {f"task.{name}": function for name, function in spec.task.named_functions().items()}
    for place, stage in enumerate(spec.stages):
        functions |= {f"stages.{place}.{name}": value for name, value in stage.items() if callable(value)}
    classes = {role: stamp for role in ROLES for stamp in getattr(spec, role).stamp().values()}
    return {field: stamp_of(function) for field, function in functions.items()} | classes


def runs_outside_code(spec: SearchSpec) -> bool:
    """Return whether a search's results hang on code that is not evowalk's."""
    task = spec.task
    return bool(task.named_functions() or task.stamp() or spec.algorithm.stamp() or task.needs.env_ids)


def without_stamps(spec: SearchSpec) -> dict[str, Any]:
    """Return a search as JSON data that says where it has the user's code, but not which."""
    data = spec.model_dump(mode="json")
    for field in stamps_by_field(spec):
        part: Any = data
        *parents, name = [field, STAMP] if field in ROLES else field.split(".")
        for parent in parents:
            part = part[int(parent) if parent.isdigit() else parent]
        part[name] = True
    return comparable(data)


class Recheck:
    """Holds today's code to what a search has stored. Its methods raise `CodeChangedError`.

    Args:
        stored: The search as it was stored.
        today: The same with today's code.
        where: Names the stored work, as in "the search in run".
        remedy: How to start anew.
    """

    def __init__(self, stored: SearchSpec, today: SearchSpec, where: str, remedy: str) -> None:
        self._today, self._where, self._remedy = today, where, remedy
        self._before = stamps_by_field(stored)
        # The fields whose code the user has declared unchanged, and those whose source has been edited.
        self._vouched: set[str] = set()
        self._edited: list[str] = []
        self._notices: list[str] = []
        for field, stamp in stamps_by_field(today).items():
            code, before = getattr(stamp, "code", None), self._before.get(field, "")
            if isinstance(code, StoredFunction) and code.func:
                stamp = stamp_of(code.func)
            is_same = version_in(stamp) == version_in(before)
            if getattr(layers_of(code)[-1], "code_version", None):
                if not is_same:
                    raise self._refusal(field, f"its code_version is now '{version_in(stamp)}'")
                self._vouched.add(field)
            elif not is_same and has_digest(before):
                self._edited.append(path_in(stamp))

    def samples(self, problem: Problem, samples: Sequence[Sample]) -> None:
        """Evaluate stored samples again."""
        samples = list({(each.stage, each.genome.tobytes(), each.seed): each for each in samples}.values())
        for stage, scorer in enumerate(stages_of(problem)):
            if own := [each for each in samples if each.stage == stage]:
                stored = np.array([each.fitness for each in own])
                seeds = np.array([each.seed or 0 for each in own])
                again = partial(_fitness, scorer, np.array([each.genome for each in own]), seeds)
                if not _agree(stored, now := again(), scorer):
                    repeats = [again() for _ in range(max(2, _REPEATS // len(own)))]
                    self._judge(self._task_field(stage), stored, [now, *repeats])

    def rerun(self, problem: Problem, spec: SearchSpec, stored: Sequence[float], figures: Figures) -> None:
        """Run a search again from its seed, as far as `figures` takes it. This tries the algorithm too."""

        def again() -> FloatArray:
            found = figures(Loop(problem, self._today.algorithm, spec))
            return np.array([*found, *[math.nan] * len(stored)][: len(stored)])

        wanted, scorer = np.array(stored, float), stages_of(problem)[-1]
        if not (_agree(wanted, now := again()) or _agree_on_long_seeds(wanted, again, scorer)):
            field = "algorithm" if "algorithm" in self._before else self._task_field(0)
            self._judge(field, wanted, [now, again()])

    def cannot(self, cause: str) -> None:
        """Say that stored work is used without a check."""
        self._notices.append(f"Nothing can show whether today's code gives {self._where}, as {cause}.")

    @property
    def notices(self) -> list[str]:
        """What the user should know. An edit is among that, since only a few genomes were tried."""
        if self._notices or not self._edited:
            return self._notices
        edited = " and ".join(self._edited)
        return [f"The source of {edited} has changed, but what was run again of {self._where} still agrees."]

    def _judge(self, field: str, stored: FloatArray, runs: list[FloatArray]) -> None:
        """Refuse code that has not given what is stored, unless it does not give its own values either."""
        if not all(_agree(runs[0], run) for run in runs[1:]):
            with np.errstate(invalid="ignore"):
                is_far = np.abs(runs[0] - stored) > _BEYOND_NOISE * np.ptp(runs, axis=0).max()
            if len(runs) == 2 or is_far.mean() <= 0.5:
                return self.cannot("its values vary from call to call, whatever the seed")
        at = (~_close(stored, runs[0], 0.0)).argmax()
        sign = f"it now gives {runs[0][at]:.9g} where {stored[at]:.9g} is stored"
        if field not in self._vouched:
            raise self._refusal(field, sign)
        return self._notices.append(f"Work goes on by its code_version with {self._where}, though {sign}.")

    def _task_field(self, stage: int) -> str:
        own = (field for field in self._before if field.startswith((f"stages.{stage}.", "task")))
        return min(own, default="task")

    def _refusal(self, field: str, sign: str) -> CodeChangedError:
        remedy = f"undo the change, or {self._remedy}"
        if stamp := self._before.get(field):
            name, version = path_in(stamp), version_in(stamp)
            remedy += f", or, if the stored results still hold, give {name} code_version = '{version}'"
        change = f"differs from {self._where}, as its code or data have changed"
        return CodeChangedError(field, f"{change}: {sign}; {remedy}")


def announce(*checks: Recheck) -> None:
    """Log the notices of finished checks, each once."""
    for notice in dict.fromkeys(notice for check in checks for notice in check.notices):
        _log.warning("%s", notice)


def _fitness(problem: Problem, genomes: FloatArray, seeds: Any) -> FloatArray:
    answer = problem.evaluate(genomes.copy(), problem.usable_seeds(seeds.copy()) if problem.noisy else None)
    return as_scores(answer, len(genomes))["fitness"]


def _close(stored: FloatArray, now: FloatArray, floor: float) -> Any:
    """One failure is like another."""
    return np.isclose(now, stored, ROUNDING, floor) | ~(np.isfinite(stored) | np.isfinite(now))


def _agree(stored: FloatArray, now: FloatArray, problem: Problem | None = None) -> bool:
    """Return whether values are the same but for rounding. The `problem` gives their usual size."""
    if _close(stored, now, 0.0).all():
        return True
    if problem is None or not _close(stored, now, _CANCELLATION * _LARGEST_SCALE).all():
        return False
    usual = np.append(
        stored, _fitness(problem, problem.uniform(np.random.default_rng(0), 1), np.zeros(1, int))
    )
    return bool(_close(stored, now, _CANCELLATION * np.abs(usual[np.isfinite(usual)]).max()).all())


def _agree_on_long_seeds(stored: FloatArray, again: Callable[[], FloatArray], problem: Problem) -> bool:
    """Work that has no samples may date from when users' code got seeds of 48 bits."""
    if problem.noisy and problem.usable_seeds(np.array([2**40]))[0] != 2**40:
        vars(problem)["usable_seeds"] = lambda seeds: seeds
        try:
            with suppress(ValueError):  # As NumPy's older generators raise for such a seed.
                return _agree(stored, again())
        finally:
            del vars(problem)["usable_seeds"]
    return False
