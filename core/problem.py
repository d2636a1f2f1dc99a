"""What an optimizer may know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Sized
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from .arrays import FloatArray, IntArray, as_floats, as_measures
from .errors import InputError
from .execution.workers import Workers
from .hints import Hints
from .kinds import KindSpec, Unloaded, parse_kind
from .lazy import deferred
from .limits import MAX_GENES
from .registry import suggest
from .spec import context_of, given_fields

LONG_RUN_HORIZONS = 20
MAX_TRIALS = 20_000
# Random draws lie within this many sigmas of the start.
BOX_SIGMAS = 2.0
# `np.random.seed` and `RandomState` take no larger seeds than these.
SEED_RANGE = 2**32
_LARGEST = np.finfo(float).max
# The fields that list a task's trials and combine their scores.
TRIAL_FIELDS = ("trials", "combine", "trial_weights", "group_by")

_trials = deferred("evowalk.core.trials")


class Problem(ABC):
    """Bounds and a batch fitness to maximise. Everything else is optional.

    It may also set any field of `evowalk.Hints` as an attribute, such as `has_gradient`, `has_hint` or
    `evaluation_budget`.

    Attributes:
        lower: The least value of each gene.
        upper: The greatest value of each gene. A gene whose bounds are equal is fixed.
        centre: The genome at which a search starts, unless it is given others.
        sigma: How far its first steps go: a standard deviation for each gene. With this and `centre`, bounds
            may be infinite.
        minimizes: Whether lower values of `evaluate` are better. The loop negates them for the optimizer.
        noisy: Whether a genome's fitness depends on the seed that it is evaluated with.
        takes_long_seeds: Whether its seeds may have up to 63 bits. Otherwise they have 32.
        statistic_genes: The last genes, which no algorithm searches: the loop sets them by `statistics`.
        is_trusted: Spares a copy and a check of each batch. `evaluate` must then neither change nor keep its
            genomes, and must return new float64 arrays. The bounds must be float64 arrays too. A subclass
            does not inherit it.
    """

    lower: FloatArray
    upper: FloatArray
    centre: FloatArray | None = None
    sigma: FloatArray | None = None
    minimizes: bool = False
    noisy: bool = False
    takes_long_seeds: bool = False
    statistic_genes: int = 0
    is_trusted: bool = False
    _has_checked_bounds = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.is_trusted = vars(cls).get("is_trusted", False)

    @cached_property
    def hints(self) -> Hints:
        """The record of what it has set, as it stood when a search first looked."""
        return Hints(*(getattr(self, name) for name in Hints._fields))

    def set_hints(self, hints: Hints) -> None:
        """Set them all at once, as a problem does that wraps others."""
        vars(self).update(hints._asdict(), hints=hints)

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return len(self.lower)

    @property
    def is_bounded(self) -> bool:
        """Whether every gene has two finite bounds."""
        return bool(np.isfinite(self.upper - self.lower).all())

    @cached_property
    def box(self) -> tuple[FloatArray, FloatArray]:
        """The range of random draws: the bounds or, if `sigma` is set, a region about `centre`."""
        if self.centre is None or self.sigma is None:
            return self.lower, self.upper
        reach = BOX_SIGMAS * self.sigma
        return np.maximum(self.lower, self.centre - reach), np.minimum(self.upper, self.centre + reach)

    @cached_property
    def radius(self) -> FloatArray:
        """The unit of a step size: half of each gene's range or, if `sigma` is set, `BOX_SIGMAS` sigmas."""
        ranges = self.upper - self.lower
        return ranges / 2 if self.sigma is None else BOX_SIGMAS * np.minimum(self.sigma, ranges / 2)

    @abstractmethod
    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> Any:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes that lie within the bounds.

        A row's fitness depends on that row alone and, if the problem is noisy, on its entry in `seeds`.
        To carry measures too, return a dict of `(n,)` arrays, one of which is named "fitness".
        """

    def gradient(self, genomes: FloatArray) -> FloatArray:
        """Return the `(n, genes)` gradient of a loss that falls as fitness rises."""
        raise NotImplementedError

    def descend(self, genomes: FloatArray, rates: FloatArray, steps: int) -> None:
        """Subtract `rates` times the gradient from `genomes` and clip them to the bounds, `steps` times."""
        raise NotImplementedError

    def curvature(self, genome: FloatArray, genes: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return one genome's gradient by some of its genes, and the Gauss-Newton matrix of those."""
        raise NotImplementedError

    def statistics(self, sums: FloatArray) -> FloatArray:
        """Return the statistic genes, given the total of `OBSERVATION_SUMS`. That starts with a count."""
        raise NotImplementedError

    def check_same_genes(self, other: "Problem", field: str) -> None:
        """Refuse a trial's or a stage's problem whose bounds are not these."""
        for problem in (self, other):
            problem.checked([])
        if not (np.array_equal(self.lower, other.lower) and np.array_equal(self.upper, other.upper)):
            raise InputError(field, "this changes the genes; set that on the task itself")

    def uniform(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw `count` genomes uniformly within the `box`."""
        least, greatest = self.box
        genomes = rng.random((count, self.genes))
        genomes *= greatest - least
        genomes += least
        return np.minimum(genomes, greatest, out=genomes)

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw `count` genomes from where the task expects a search to start best."""
        return self.uniform(rng, count)

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return measures that are too costly for every evaluation. A search takes them of its winner."""
        return {}

    def long_run_fitness(self, genomes: FloatArray) -> FloatArray | None:
        """Return each genome's fitness over a run twenty times as long, if the task has a horizon."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release processes or other resources."""

    def usable_seeds(self, seeds: Any) -> Any:
        """Return seeds as `evaluate` and `measure` get them: see `takes_long_seeds`."""
        return seeds if self.takes_long_seeds else seeds % SEED_RANGE

    def first_episode_seed(self, seed: int) -> int:
        """Return the seed with which the task's `replay` plays the first episode of an evaluation."""
        return seed

    def measures_of(self, genomes: FloatArray, seed: int = 0) -> dict[str, FloatArray]:
        """Return what `measure` gives, checked."""
        seeds = self.usable_seeds(np.full(len(genomes), seed)) if self.noisy else None
        return as_measures(self.measure(genomes, seeds), len(genomes), "task.measure")

    def checked(self, genomes: Any, field: str = "genomes") -> FloatArray:
        """Return the user's genomes fit for `evaluate`, or raise an `InputError` that names `field`."""
        if not (self._has_checked_bounds or self.is_trusted):
            self._check_bounds()
        batch = as_floats(genomes, field)
        if batch.shape == (0,):
            return batch.reshape(0, self.genes)
        if self.statistic_genes and batch.shape[1:] == (self.genes - self.statistic_genes,):
            batch = np.pad(batch, [(0, 0), (0, self.statistic_genes)])
        if batch.ndim != 2 or batch.shape[1] != self.genes:
            raise InputError(
                field,
                f"this task has {self.genes} genes, so give shape (n, {self.genes}), not {batch.shape}; "
                "a single genome goes in a list",
            )
        # The first test needs no temporary array, and settles it wherever the genes share their bounds.
        least, greatest = max(self.lower.max(), -_LARGEST), min(self.upper.min(), _LARGEST)
        if not batch.size or (batch.min() >= least and batch.max() <= greatest):
            return batch
        inside = (batch >= self.lower) & (batch <= self.upper) & np.isfinite(batch)
        if not inside.all():
            row, gene = np.unravel_index(inside.argmin(), inside.shape)
            raise InputError(
                field,
                f"gene {gene} of genome {row} is {batch[row, gene]}; "
                f"give a number from {self.lower[gene]:g} to {self.upper[gene]:g}",
            )
        return batch

    def _check_bounds(self) -> None:
        lower, upper = (as_floats(getattr(self, side, ()), f"task.{side}") for side in ("lower", "upper"))
        is_shaped = lower.ndim == 1 and lower.shape == upper.shape and 1 <= len(lower) <= MAX_GENES
        may_be_open = self.centre is not None and self.sigma is not None
        if not (is_shaped and (may_be_open or np.isfinite([lower, upper]).all()) and (lower <= upper).all()):
            reason = (
                "needs `lower` and `upper`: a finite number for each gene, none of the first above the second"
            )
            raise InputError("task", f"{type(self).__name__} {reason}")
        self.lower, self.upper, self._has_checked_bounds = lower, upper, True


# So that a problem need set only some hints, and any can be read from it by name.
for _name, _default in Hints._field_defaults.items():
    setattr(Problem, _name, _default)


class Needs(NamedTuple):
    """What a task needs in order to run, beyond a thread and its population.

    Attributes:
        caller: Only the caller can compute its fitness, through ask and tell.
        processes: It starts worker processes of its own, so a study runs it on threads.
        bytes: The memory that it takes.
        env_ids: The Gymnasium ids that it imports and runs, which a server's operator must allow.
    """

    caller: bool = False
    processes: bool = False
    bytes: int = 0
    env_ids: tuple[str, ...] = ()


class Gene(NamedTuple):
    """What a gene is called, and what it means: in the task's own units it is `gene · scale + offset`."""

    name: str
    scale: float = 1.0
    offset: float = 0.0


class Changes(dict[str, Any]):
    """Fields of a task, as JSON data. Like the spec that holds it, it is never changed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))


class _OverTrials:
    """Wraps a task's method `problem`: a task with trials gets `Trials`, which calls it once for each."""

    def __init__(self, method: Any) -> None:
        self.func = method

    def __get__(self, task: Any, owner: type | None = None) -> Any:
        if task is not None and task.has_trials:
            return partial(type(task).problem_over_trials, task)
        return self.func.__get__(task, owner)


class TaskSpec(KindSpec):
    """The settings of a task. Only `problem` is required. Validating one is cheap, and loads no compiler."""

    role = "task"
    # The fields that bear on the gradient alone.
    gradient_fields: ClassVar[tuple[str, ...]] = ()
    # The fields that decide what each gene stands for, and so cannot differ between trials.
    layout_fields: ClassVar[tuple[str, ...]] = ()
    # What stands in for `problem` when there are trials.
    problem_over_trials: ClassVar[Any] = deferred("evowalk.core.trials:Trials")
    # Plays many variants at once for `evowalk.record`, if set. See `envs/traces.py`.
    record_episodes: ClassVar[Any] = None

    trials: tuple[dict[str, Any], ...] = Field(
        (),
        description="Score each genome once for each of these tables, which change fields of the task.",
    )
    combine: Literal["mean", "min", "product"] = Field(
        "mean", description="How the trials' scores make one fitness: 'mean', 'min' or 'product'."
    )
    trial_weights: tuple[Annotated[float, Field(gt=0, le=1e100)], ...] = Field(
        (), description="Each trial's weight in a mean. By default, they weigh the same."
    )
    group_by: tuple[str, ...] = Field(
        (), description="Trials that agree in these fields are averaged, and `combine` joins those means."
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "problem" in vars(cls):
            cls.problem = _OverTrials(vars(cls)["problem"])  # type: ignore[assignment]
            # A parent's short cuts would bypass this problem.
            for name in {"problem_over_trials", "record_episodes"} - vars(cls).keys():
                setattr(cls, name, vars(TaskSpec)[name])

    @field_validator("trials", "combine", "trial_weights", "group_by", mode="before")
    @classmethod
    def _read_trial_fields(cls, given: Any, info: ValidationInfo) -> Any:
        name = str(info.field_name)
        if cls.model_fields[name].annotation != TaskSpec.model_fields[name].annotation:
            return given
        if callable(given):
            raise InputError("", "give your function to the task's class, as its method `combine_scores`")
        if name == "trials" and isinstance(given, Sized) and len(given) > MAX_TRIALS:
            remedy = "draw the conditions at random in each episode, or map a winner with evowalk.record"
            raise InputError("", f"give at most {MAX_TRIALS:,}, not {len(given):,}; for more, {remedy}")
        return [given] if name == "group_by" and isinstance(given, str) else given

    @model_validator(mode="after")
    def _read_trials(self, info: ValidationInfo) -> Self:
        """Validate each trial, and store it in a canonical form that names no file."""
        if self.has_trials and not all(isinstance(changes, Changes) for changes in self.trials):
            canonical, shared = [], self._shared_fields()
            for place, changes in enumerate(self.trials):
                try:
                    for name in sorted(changes.keys() & {"kind", *TRIAL_FIELDS, *self.layout_fields}):
                        raise InputError(name, "this cannot differ between trials; set it on the task itself")
                    trial = self.parse(shared | changes, **context_of(info))
                except InputError as error:
                    raise error.within(f"trials.{place}") from None
                canonical.append(Changes(sorted(trial.model_dump(mode="json", include=set(changes)).items())))
            vars(self)["trials"] = tuple(canonical)
        if self.has_trials:
            if len(self.trial_weights) not in (0, count := len(self.trials)):
                reason = f"give one for each of the {count:,} trials, not {len(self.trial_weights):,}"
                raise InputError("trial_weights", reason)
            for name in self.group_by:
                if name not in (known := sorted(set().union(*self.trials))):
                    raise InputError("group_by", f"no trial sets '{name}'; {suggest(name, known)}")
        return self

    @property
    def has_trials(self) -> bool:
        """Whether it has trials. A user's class may have taken that name for a field of its own."""
        return bool(self.trials) and type(self).model_fields["trials"].annotation == _TRIALS_TYPE

    def variants(self) -> list[Self]:
        """Return the task of each trial, or just this one."""
        if not self.has_trials:
            return [self]
        shared = self._shared_fields()
        return [self.parse(shared | changes, folder=None) for changes in self.trials]

    def _shared_fields(self) -> dict[str, Any]:
        # Spelled out, since a class may have other defaults.
        return given_fields(self) | {name: TaskSpec.model_fields[name].default for name in TRIAL_FIELDS}

    @property
    def batch_fields(self) -> set[str]:
        """The numbers in which its variants may differ and still run in one batch."""
        return set()

    def combine_scores(self, scores: FloatArray) -> FloatArray:
        """Return the `(n,)` fitness for `(n, trials)` scores. Override it for a rule of your own."""
        return _trials.Combination(self)(scores)

    @abstractmethod
    def problem(self, workers: Workers) -> Problem:
        """Build the problem that these settings describe."""

    @property
    def needs(self) -> Needs:
        """What it needs in order to run."""
        return Needs()

    @property
    def minimizes(self) -> bool:
        """Whether lower values are better. Its problem must say the same."""
        return False

    @property
    def slice_genes(self) -> tuple[int, int]:
        """The two genes over which its landscape is drawn by default."""
        return 0, 1

    def gene(self, index: int) -> Gene:
        """Return the name and the units of a gene."""
        return Gene(f"Gene {index}")

    def describe(self, genome: FloatArray) -> dict[str, Any]:
        """Return a genome in the task's own terms, as JSON data."""
        return {}

    def replay(self, genome: FloatArray, seed: int) -> Any:
        """Return one episode of a genome, as an `evowalk.Replay`."""
        raise InputError("task", f"'{self.kind}' has no episode to replay; its class has no method `replay`")

    def for_replay(self, **changes: Any) -> Self:
        """Return the task on which a winner is replayed, with some fields changed."""
        return self.replace(**changes)

    def check(self) -> None:
        """Raise an `InputError` for settings that a new search must not have, though a stored one may."""

    def idle_settings(self) -> dict[str, str]:
        """Return the reason for each field that can have no effect. A new search must leave those alone."""
        return {}


_TRIALS_TYPE = TaskSpec.model_fields["trials"].annotation


class UnloadedTask(Unloaded, TaskSpec):
    """A task whose class is not here."""

    model_config = Unloaded.model_config

    trials: Any = ()
    combine: Any = "mean"
    trial_weights: Any = ()
    group_by: Any = ()

    def problem(self, workers: Workers) -> Problem:
        return self.loaded().problem(workers)


def for_one_episode(self: Any, **changes: Any) -> Any:
    """The method `for_replay` of a task whose fitness is a mean over its `episodes`."""
    if "episodes" in changes:
        raise InputError("episodes", "a replay is one episode; leave this out, and choose it by the seed")
    return self.replace(**changes)


def task_from(value: Any) -> TaskSpec:
    """Return the task that the user means by a name, a dict with `kind` or a spec object."""
    try:
        task = parse_kind(UnloadedTask, value, {"folder": Path()})
    except InputError as error:
        raise error.within("task") from None
    return task.loaded()
