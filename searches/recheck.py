"""Before stored work is reused, some of it is run again, to show that the user's code still gives it.

That catches an edit wherever it is: in a function, its arguments, a data file or a package. Checkpoints, a
server's jobs and studies all do it here, and differ only in what they have stored.
"""

import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import FloatArray, as_scores, without_search_data
from ..core.errors import InputError
from ..core.functions import StoredFunction, code_version_of, stamp_of
from ..core.kinds import STAMP, Unloaded
from ..core.problem import Problem
from ..core.registry import ROLES
from ..core.stamps import has_digest, path_in, version_in
from ..optimizers.loop import Loop
from ..optimizers.samples import Sample, distinct
from ..optimizers.stages import stages_of
from .migrations import reruns
from .migrations.specs import comparable
from .spec import SearchSpec

# Advances a new loop as far as it needs to, and returns the figures that are to be compared. The last
# is the sum of a winner's genes, which shows whether the search took the same path.
Figures: TypeAlias = Callable[[Loop], Sequence[float]]

# As shares of a value: what single precision may change, and what another order of sums may.
_SINGLE_ROUNDING, _DOUBLE_ROUNDING = 1e-6, 1e-13
# Beside a large constant term, a millionth is more than rounding: it must be within this share of the spread.
_SPREAD_SHARE = 1e-4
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
    for role in ROLES:
        if isinstance(part := getattr(spec, role), Unloaded):
            data[role] = part.added_fields() | data[role]
    for field in stamps_by_field(spec):
        holder: Any = data
        *parents, name = [field, STAMP] if field in ROLES else field.split(".")
        for parent in parents:
            holder = holder[int(parent) if parent.isdigit() else parent]
        holder[name] = True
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
            if code_version_of(code):
                if not is_same:
                    raise self._refusal(field, f"its code_version is now '{version_in(stamp)}'")
                self._vouched.add(field)
            elif not is_same and has_digest(before):
                self._edited.append(path_in(stamp))

    def samples(self, problem: Problem, samples: Sequence[Sample], *, only_winners: bool = False) -> None:
        """Evaluate stored samples again, and compare their fitness and measures."""
        for stage, scorer in enumerate(stages_of(problem)):
            if own := distinct(each for each in samples if each.stage == stage):
                self._compare(self._task_field(stage), scorer, own, only_winners)

    def rerun(
        self, problem: Problem, spec: SearchSpec, stored: Sequence[float], figures: Figures, made_by: str
    ) -> None:
        """Run a search again from its seed, as far as `figures` takes it. This tries the algorithm too.

        Args:
            made_by: The version of evowalk that gave the stored figures.
        """

        def again() -> FloatArray:
            found = figures(Loop(problem, self._today.algorithm, spec))
            return np.array([*found, *[math.nan] * len(stored)][: len(stored)])

        wanted = np.array(stored, float)
        if (is_close := _close(wanted, now := again())).all():
            return None
        if made_by in reruns.LONG_SEED_RELEASES:
            with reruns.long_seeds(problem):
                if _close(wanted, again()).all():
                    return None
        repeatable = reruns.REPEATABLE_RELEASES if not problem.hints.is_policy else ()
        if not is_close[-1] and made_by not in {version("evowalk"), *repeatable}:
            return self.cannot(f"evowalk {made_by} made it, and a search takes another path today")
        field = "algorithm" if "algorithm" in self._before else self._task_field(0)
        return self._judge(field, "", wanted, [now, again()], 0.0)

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

    def _compare(self, field: str, problem: Problem, samples: list[Sample], only_winners: bool) -> None:
        again = partial(_scores, problem, samples)
        runs = [again()]
        for name, now in runs[0].items():
            values = [{"fitness": each.fitness, **each.measures}.get(name) for each in samples]
            known = np.array([value is not None for value in values])
            stored = np.array(values, float)[known]
            if _close(stored, now[known], spread := _spread(stored, problem, name)).all():
                continue
            if only_winners:  # They are too alike to show the spread.
                genome = problem.uniform(np.random.default_rng(0), 1)[0]
                other = _scores(problem, [samples[0]._replace(genome=genome)]).get(name, stored)
                if _close(stored, now[known], spread := _spread(np.append(stored, other), problem, "")).all():
                    continue
            runs += [again() for _ in range(len(runs), 1 + max(2, _REPEATS // len(samples)))]
            self._judge(field, name, stored, [run.get(name, now)[known] for run in runs], spread)

    def _judge(
        self, field: str, name: str, stored: FloatArray, runs: list[FloatArray], spread: float
    ) -> None:
        """Refuse code that has not given what is stored, unless it does not give its own values either.

        Args:
            name: That of the score, or none for the figures of a whole search.
        """
        measure = "" if name in ("fitness", "") else f" for '{name}'"
        if not all(_close(runs[0], run, spread).all() for run in runs[1:]):
            with np.errstate(invalid="ignore"):
                is_far = np.abs(runs[0] - stored) > _BEYOND_NOISE * np.ptp(runs, axis=0).max()
            # A measure that varies, such as a time, may well be far from what it was.
            if name != "fitness" or is_far.mean() <= 0.5:
                return self.cannot(f"its values{measure} vary from call to call, whatever the seed")
        at = (~_close(stored, runs[0], spread)).argmax()
        sign = f"it now gives {runs[0][at]:.15g}{measure} where {stored[at]:.15g} is stored"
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


def _scores(problem: Problem, samples: list[Sample]) -> dict[str, FloatArray]:
    """Return today's fitness and measures of samples. A winner may have the costly measures too."""
    genomes = np.array([each.genome for each in samples])
    seeds = problem.usable_seeds(np.array([each.seed or 0 for each in samples])) if problem.noisy else None
    scores = without_search_data(as_scores(problem.evaluate(genomes.copy(), seeds), len(genomes)))
    if winners := [at for at, each in enumerate(samples) if each.measures.keys() - scores.keys()]:
        for name, values in problem.measures_of(genomes[winners]).items():
            scores.setdefault(name, np.full(len(genomes), math.nan))[winners] = values
    return scores


def _spread(values: FloatArray, problem: Problem, name: str) -> float:
    """Return the range of values. Of several fitnesses the worst is left out, as it may be a huge penalty."""
    values = np.unique(values[np.isfinite(values)])
    if name == "fitness" and len(values) > 3:
        values = values[:-1] if problem.minimizes else values[1:]
    return float(np.ptp(values)) if len(values) else 0.0


def _close(stored: FloatArray, now: FloatArray, spread: float = 0.0) -> Any:
    """Return where values of this `spread`, if known, differ only by rounding. Failures are all alike."""
    size = np.abs(stored)
    # Near 0, what is left after cancellation is a share of the usual values, and not of the value itself.
    allowed = _SINGLE_ROUNDING * np.maximum(size, min(spread, 1.0))
    if spread:
        allowed = np.maximum(np.minimum(allowed, _SPREAD_SHARE * spread), _DOUBLE_ROUNDING * size)
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(stored), np.abs(now - stored) <= allowed, ~np.isfinite(now))
