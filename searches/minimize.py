"""`evowalk.minimize`: a search on a function of one vector, in SciPy's terms."""

import inspect
import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sized
from contextlib import suppress
from os import PathLike
from reprlib import repr as short_repr
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, OptimizeWarning

from ..core.display import facts_html
from ..core.errors import InputError
from ..core.functions import WithArguments
from ..core.generation import Generation, StopReason
from ..core.limits import MAX_GENES, MAX_INTEGER
from ..envs.objective import ObjectiveSpec, objective
from ..optimizers.stopping import PATIENCE
from .progress import Show, reporting
from .result import Result
from .run import spec_from_arguments, started, workers_for

_SCIPY_NAMES = {"tol": "tolerance", "maxiter": "max_generations", "maxfev": "max_evaluations"}
# `scipy.optimize.minimize` passes all of these to a method, whether or not the user gave them.
_SCIPY_PASSES = {"jac", "hess", "hessp", "constraints"}
_BOUNDS_FORMS = (
    "give a (low, high) pair for each gene, as a list of tuples, or scipy.optimize.Bounds(lower, upper)"
)
_LIMITS = ("max_evaluations", "max_generations", "max_seconds")
_ARGUMENTS = {"function": "fun", "start": "x0", "lower": "bounds", "upper": "bounds"}
_MESSAGES = {
    StopReason.TARGET_FITNESS: "The target was reached.",
    StopReason.CONVERGED: "The value has settled.",
    StopReason.INTERRUPTED: "The search was interrupted.",
}


class Minimum(OptimizeResult):
    """SciPy's `x`, `fun`, `nfev`, `nit`, `success`, `status` and `message`, and the `seed`.

    Attributes:
        status: 0 for success. 1 if it stopped short of a given target or tolerance or too soon to leave `x0`,
            or 2 if the limit on generations did that. 3 if no value was finite, and 99 if it was interrupted.
        search: The whole `Result`, with its history.
    """

    @classmethod
    def of(cls, result: Result) -> "Minimum":
        """Put a search's result in SciPy's terms."""
        spec, reason, genome = result.spec, result.stop_reason, result.best_genome
        message = _MESSAGES.get(reason, f"The search stopped at {reason}.")
        unmet = 2 if reason is StopReason.MAX_GENERATIONS else 1
        if genome is None:
            status, message = 3, "The function gave no finite value: each was NaN, infinite, None or complex."
            genome = spec.task.start or np.full(spec.task.genes, np.nan)  # type: ignore[attr-defined]
        elif reason is StopReason.INTERRUPTED:
            status = 99
        elif spec.target_fitness is not None and result.best_fitness > spec.target_fitness:
            status, message = unmet, f"{message} It fell short of the target."
        elif spec.tolerance is not None and reason not in (StopReason.CONVERGED, StopReason.TARGET_FITNESS):
            status, message = unmet, f"{message} The value had not settled within the tolerance."
        elif _is_untried(result):
            status, message = unmet, f"{message} That was too soon to find anything better than x0."
        else:
            status = 0
        counts = {"nfev": result.evaluations, "nit": result.generations + 1, "seed": result.seed}
        ending = {"success": not status, "status": status, "message": message}
        return cls(x=np.array(genome), fun=result.best_fitness, **counts, **ending, search=result)

    def __repr__(self) -> str:
        return repr(OptimizeResult({name: value for name, value in self.items() if name != "search"}))

    def _repr_html_(self) -> str:
        return (
            facts_html({name: self[name] for name in ("fun", "x", "nfev", "message")})
            + self.search._repr_html_()
        )


def _is_untried(result: Result) -> bool:
    """Whether a limit left the start as the best, before a search could tell that it is a minimum."""
    start = result.spec.task.start  # type: ignore[attr-defined]
    is_early = result.stop_reason.startswith("max_") and result.evaluations < PATIENCE * len(start or ())
    return is_early and np.array_equal(np.asarray(result.best_genome), start)


def minimize(
    fun: Callable[..., Any],
    x0: Any = None,
    sigma: Any = None,
    bounds: Any = None,
    *,
    args: Any = (),
    seed: int | None = None,
    max_evaluations: int | None = None,
    workers: int | None = None,
    cluster: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool | Show = True,
    callback: Callable[..., Any] | None = None,
    noisy: bool = False,
    vectorized: bool = False,
    **settings: Any,
) -> Minimum:
    """Find the vector at which `fun` is least. It also serves as the `method` of `scipy.optimize.minimize`.

    Args:
        fun: Maps one vector, and `args`, to a number. NaN, an infinity or `None` ranks last.
        x0: Where to start, within the bounds. It may be omitted if every bound is finite.
        sigma: The standard deviation of the first steps: one number, or one for each gene.
        bounds: A `(low, high)` pair for each gene, one pair for all, or SciPy's `Bounds`. `None` or an
            infinity leaves a side open, and equal bounds fix a gene.
        seed: Fixes the result, wherever `fun` runs. If omitted, one is drawn and reported.
        max_evaluations: The most calls of `fun`; with no other limit, 20,000. An infinity lifts
            that too, given a `tol` or a `target_fitness` to end at.
        workers: How many processes call `fun`; -1 for one a core. By default this process does.
        cluster: A Dask scheduler's address, or a client of it, whose workers call `fun`.
        checkpoint: A folder that keeps each finished evaluation. The same call resumes from it, and one
            with a larger `max_evaluations` goes further.
        progress: Whether to show a bar in a terminal or a notebook, or a function of each `Generation`.
        callback: Gets the best `x` after each generation, or an `OptimizeResult` if its parameter is called
            `intermediate_result`. It may raise `StopIteration` to end the search.
        noisy: Whether `fun` varies from call to call. It is then given a `seed`, if it has that parameter.
        vectorized: Whether `fun` maps `(n, genes)` vectors to `n` numbers.
        settings: Those of `search`, such as `algorithm`, `threads`, `target_fitness`, `tolerance` and
            `max_seconds`, or SciPy's `tol`, `maxiter`, `maxfev` and `disp`.

    Raises:
        InputError: Names the argument at fault. Whatever stops a search that is under way, such as Ctrl-C or
            an error in `fun`, has the best so far as its attribute `result`.
    """
    is_method = settings.keys() >= _SCIPY_PASSES
    progress = bool(settings.pop("disp")) if "disp" in settings else progress
    names = _ARGUMENTS | {ours: theirs for theirs, ours in _SCIPY_NAMES.items() if theirs in settings}
    settings = _translate_scipy_options(settings | {"seed": seed, "max_evaluations": max_evaluations})
    if not callable(fun):
        raise InputError("fun", f"give a function, not {short_repr(fun)}")
    if callback and not callable(callback):
        raise InputError("callback", f"give a function, not {short_repr(callback)}")
    if x0 is None and bounds is None:
        raise InputError("x0", "give the vector to start at, or bounds")
    args = args if isinstance(args, tuple) else (args,)
    sides = _lower_and_upper(bounds)
    if is_method:
        x0 = _clipped(x0, sides)
    elif sides and not hasattr(bounds, "lb"):
        _check_orientation(bounds, sides, x0)
    fields = {"start": x0, "sigma": sigma, "noisy": noisy, "vectorized": vectorized, **sides}
    try:
        task = objective(WithArguments(fun, args) if args else fun, minimize=True, **fields)
        task.check()
        chosen = workers_for(task, settings.pop("threads", None), workers, cluster)
        spec = spec_from_arguments(task, None, settings)
    except InputError as error:
        name, dot, gene = error.field.partition(".")
        raise InputError(names.get(name, name) + dot + gene, error.reason) from None
    if spec.initial_genomes and task.start and task.start not in spec.initial_genomes:
        spec = spec.replace(initial_genomes=(task.start, *spec.initial_genomes))
    with started(spec, chosen, checkpoint, runs_ahead=not callback) as search:
        try:
            with reporting(progress, search.share_done) as show, suppress(_Stopped):
                search.result(progress=_with_callback(callback, show) if callback else show or False)
        except BaseException as error:
            _attach_result(search.so_far(), error)
            raise
    return Minimum.of(search.result(progress=False))


class _Stopped(Exception):
    """The callback has asked to stop."""


def _with_callback(callback: Callable[..., Any], show: Show | None) -> Show:
    """Return a function of each generation that calls back as SciPy does."""
    takes_result, best = False, None
    with suppress(TypeError, ValueError):
        takes_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}

    def tell(generation: Generation) -> None:
        nonlocal best
        best = best if generation.best_genome is None else generation.best_genome
        if show:
            show(generation)
        if best is None:
            return
        x, counts = np.array(best), {"nfev": generation.evaluations, "nit": generation.index + 1}
        try:
            if takes_result:
                callback(intermediate_result=OptimizeResult(x=x, fun=generation.best_fitness, **counts))
            else:
                callback(x)
        except StopIteration:
            raise _Stopped from None

    return tell


def _attach_result(result: Result | None, error: BaseException) -> None:
    """Give an error the best so far in SciPy's terms, and show it under the traceback."""
    if result is not None:
        found = Minimum.of(result)
        if isinstance(getattr(error, "result", None), Result | Minimum):
            vars(error)["result"] = found
        if math.isfinite(found.fun):
            error.add_note(f"After {found.nfev:,} evaluations: fun = {found.fun!r}, x = {found.x.tolist()}")


def _translate_scipy_options(settings: dict[str, Any]) -> dict[str, Any]:
    """Take out or rename what `scipy.optimize.minimize` passes to a method."""
    for name in ("jac", "hess", "hessp"):
        if settings.pop(name, None) not in (None, False):
            warnings.warn(f"evowalk.minimize does not use {name}.", RuntimeWarning, stacklevel=3)
    if settings.pop("constraints", None):
        raise InputError("constraints", "give bounds only; elsewhere return inf from fun, or add a penalty")
    for theirs, ours in _SCIPY_NAMES.items():
        if (value := settings.pop(theirs, None)) is not None:
            if settings.get(ours) is not None:
                raise InputError(theirs, f"this is another name for {ours}; give one of them")
            if theirs == "maxiter" and isinstance(value, int | float | np.integer):
                value = max(value - 1, 0)  # SciPy counts iterations from 1.
            settings[ours] = value
    endless = [
        name for name in _LIMITS if isinstance(limit := settings.get(name), float) and limit == math.inf
    ]
    settings |= dict.fromkeys(endless)
    # With no limit at all, the default budget applies, unless something else can end the search.
    has_goal = any(settings.get(name) is not None for name in ("tolerance", "target_fitness"))
    if "max_evaluations" in endless and has_goal and all(settings.get(name) is None for name in _LIMITS):
        settings["max_generations"] = MAX_INTEGER
    return settings


def _lower_and_upper(bounds: Any) -> dict[str, Any]:
    """Return the `lower` and `upper` of an objective."""
    if bounds is None:
        return {}
    if hasattr(bounds, "lb"):
        return {"lower": bounds.lb, "upper": bounds.ub}
    if getattr(bounds, "ndim", 1) and isinstance(bounds, Sized) and len(bounds) > MAX_GENES:
        raise InputError("bounds", f"give at most {MAX_GENES:,} pairs, not {len(bounds):,}")
    pairs = np.array(list(bounds) if isinstance(bounds, Iterator) else bounds, dtype=object, ndmin=2)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or any(np.ndim(side) for side in pairs.flat):
        raise InputError("bounds", f"{_BOUNDS_FORMS}, not {short_repr(bounds)}")
    return {"lower": pairs[:, 0], "upper": pairs[:, 1]}


def _box(x0: Any, lower: Any, upper: Any) -> ObjectiveSpec | None:
    """Return a task with this start and these bounds, or `None` if they do not fit together."""
    with suppress(InputError):
        task = objective(start=x0, lower=lower, upper=upper)
        return None if task.genes_fixed_off_start() else task
    return None


def _check_orientation(bounds: Any, sides: dict[str, Any], x0: Any) -> None:
    """Two pairs look just like the `(lower, upper)` of two genes, which other libraries take."""
    pairs = list(zip(sides["lower"], sides["upper"], strict=True))
    other = _box(x0, *pairs) if len(pairs) == 2 else None
    if other is None or not np.less(*other.bounds()).any():
        return
    as_pairs, could_be_sides = _box(x0, **sides), np.less(*other.bounds()).all()
    free_genes = np.less(*as_pairs.bounds()).sum() if as_pairs else 0
    has_tuples = isinstance(bounds, list | tuple) and all(isinstance(each, tuple) for each in bounds)
    if isinstance(bounds, Iterator) or (has_tuples and type(bounds) is list):
        # That is the form that we ask for. It is in doubt only if it fixes genes where no start confirms it.
        if not free_genes and (x0 is None or not as_pairs) and any(low == high for low, high in pairs):
            remedy = f"give {list(zip(*pairs, strict=True))} or scipy.optimize.Bounds(lower, upper)"
            raise InputError(
                "bounds", f"a pair in {pairs} fixes its gene; for all lower and all upper, {remedy}"
            )
        return
    if free_genes and not could_be_sides:
        return
    # A tuple of two lists or arrays is how `least_squares` and `curve_fit` take their sides.
    if free_genes < 2 or (isinstance(bounds, tuple) and not has_tuples):
        raise InputError("bounds", f"{pairs} may be two pairs, or all lower and all upper; {_BOUNDS_FORMS}")
    logging.getLogger("evowalk").warning(
        "The bounds are read as %s for x[0] and %s for x[1]. To be plain, %s.", *pairs, _BOUNDS_FORMS
    )


def _clipped(x0: Any, sides: dict[str, Any]) -> Any:
    """Move a start into the bounds with a warning, as SciPy's own Nelder-Mead and Powell do."""
    with suppress(ValueError, TypeError, KeyError):  # Open or unfit bounds are left to the task.
        lower, upper = (np.array(sides[side], float) for side in ("lower", "upper"))
        if np.any(x0 < lower) or np.any(x0 > upper):
            warnings.warn(
                "x0 lies outside the bounds, and is moved onto them.", OptimizeWarning, stacklevel=4
            )
            return np.fmin(np.fmax(x0, lower), upper)  # These pass over the NaN that `None` has become.
    return x0
