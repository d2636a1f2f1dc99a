"""A search as data: task, algorithm, stop rule and seed."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import Any, Self

from pydantic import (
    Field,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..core.functions import stamp_of, stamps_of
from ..core.kinds import STAMP, KindSpec, parse_kind
from ..core.problem import Changes, Problem, TaskSpec, UnloadedTask
from ..core.registry import ROLES
from ..core.spec import context_of, given_fields
from ..core.trials import idle_trial_settings
from ..core.variants import Variants
from ..optimizers.base import AlgorithmSpec, UnloadedAlgorithm
from ..optimizers.loop import Loop
from ..optimizers.settings import LoopSettings, StageEnd
from ..optimizers.stages import joined, stages_of
from .given import given_paths, only, unmet_paths
from .migrations.specs import SPEC_VERSION, upgraded_search

# Drawn seeds stay exact in JavaScript, R and spreadsheets.
SEED_BITS = 48
_NO_EFFECT = "this has no effect, as {}; leave it out"
# How stored specs are parsed.
STORED: dict[str, Any] = {"folder": None, "stored": True}


class SearchSpec(LoopSettings):
    """Everything that decides a search's result.

    `task` and `algorithm` each take a name, a dict with `kind`, or a spec object.
    """

    task: TaskSpec = Field(default_factory=dict, validate_default=True, description="What is optimised.")
    algorithm: AlgorithmSpec = Field(
        default_factory=dict, validate_default=True, description="How it is optimised."
    )
    # Set on a stored search, so that `start` does not refuse it by rules that were added later.
    _accepted: bool = False

    @field_validator("task", "algorithm", mode="before")
    @classmethod
    def _choose_kind(cls, value: Any, info: ValidationInfo) -> Any:
        unloaded = UnloadedTask if info.field_name == "task" else UnloadedAlgorithm
        return parse_kind(unloaded, {} if value is None else value, context_of(info))

    @field_serializer("task", "algorithm")
    def _with_stamp(self, part: KindSpec, info: SerializationInfo) -> Any:
        omit = {name: getattr(info, name) for name in ("exclude_unset", "exclude_defaults", "exclude_none")}
        functions = stamps_of(part) if info.mode_is_json() else part.named_functions()
        return {"kind": part.kind} | part.model_dump(mode=info.mode, **omit) | part.stamp() | functions

    @model_validator(mode="after")
    def _read_stages(self, info: ValidationInfo) -> Self:
        """Validate each stage, and keep its values in their validated JSON form, which names no file."""
        stages = []
        for place, stage in enumerate(self.stages):
            try:
                task = _task_of_stage(self.task, stage, context_of(info))
                end = StageEnd.of(stage).model_dump(exclude_none=True)
            except InputError as error:
                raise error.within(f"stages.{place}") from None
            validated = task.model_dump(mode="json", include=set(stage)) | task.named_functions()
            changes = {name: validated.get(name, value) for name, value in _changes_in(stage).items()}
            stages.append(Changes(sorted((changes | end).items())))
        vars(self)["stages"] = tuple(stages)
        return self

    @field_serializer("stages", when_used="json")
    def _without_python_objects(self, stages: tuple[dict[str, Any], ...]) -> Any:
        hidden = self.task.python_field_names(unless_named=True)
        return [
            {
                name: stamp_of(value) if callable(value) else value
                for name, value in stage.items()
                if name not in hidden
            }
            for stage in stages
        ]

    def python_only_fields(self, *, unless_named: bool = False) -> Iterator[str]:
        yield from super().python_only_fields(unless_named=unless_named)
        for place, stage in enumerate(self.stages):
            names = self.task.python_field_names(unless_named=unless_named)
            yield from (f"stages.{place}.{name}" for name in names if name in stage)

    def tasks(self) -> list[TaskSpec]:
        """Return the task of each stage. The last is the search's own."""
        return [*(_task_of_stage(self.task, stage, {"folder": None}) for stage in self.stages), self.task]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SearchSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    @classmethod
    def parse(cls, data: Any, **context: Any) -> Self:
        """See `Spec.parse`. Stored data has every field, and lists those that the user set under "given".

        The other fields are left unset. But if that would change a field's value, it is set too.
        """
        if not isinstance(data, Mapping) or "given" not in data:
            return super().parse(data, **context)
        if not isinstance(data["given"], list | tuple):
            raise InputError("given", "give a list of dotted paths, or leave this out")
        fields = {name: value for name, value in data.items() if name not in ("given", "spec_version")}
        paths = set(map(str, data["given"]))
        with suppress(InputError):
            while True:
                spec = super().parse(only(fields, paths), **context)
                if not (unmet := set(unmet_paths(fields, spec, spec.model_dump(mode="json"))) - paths):
                    return spec
                paths |= unmet
        return super().parse(fields, **context)

    def given(self) -> list[str]:
        """Return the dotted paths of the fields that the user gave. The two kinds are always among them."""
        paths = (path for path in given_paths(self) if path not in ROLES)
        return sorted({"task.kind", "algorithm.kind", *paths})

    def to_stored(self) -> dict[str, Any]:
        """Return JSON data with every field spelled out, and the list of those that were given."""
        return self.model_dump(mode="json") | {"given": self.given(), "spec_version": SPEC_VERSION}

    @classmethod
    def from_stored(cls, data: Any) -> Self:
        """Return the search that any release stored as JSON data. It reads no file, and imports no code."""
        return cls.parse(upgraded_search(data), **STORED).accepted()

    def accepted(self) -> Self:
        """Return a copy on which `start` skips `check`, as it has been checked before."""
        copy = self.model_copy()
        copy._accepted = True
        return copy

    def replace(self, **changes: Any) -> Self:
        copy = super().replace(**changes)
        copy._accepted = self._accepted and changes.keys().isdisjoint((*ROLES, "stages"))
        return copy

    def loaded(self) -> Self:
        """Return this search with the real classes of its task and algorithm. See `Unloaded.loaded`."""
        return self.model_copy(update={role: getattr(self, role).loaded() for role in ROLES})

    def seeded(self) -> Self:
        """Return this spec with a seed: its own, or a newly drawn one."""
        return (
            self if self.seed is not None else self.model_copy(update={"seed": secrets.randbits(SEED_BITS)})
        )

    def start(self, workers: Workers) -> Loop:
        """Build the problem and the loop of a seeded spec. The caller closes `loop.problem`.

        Raises:
            InputError: Its parts do not suit each other, or their code is not here.
        """
        spec = self.loaded()
        with ExitStack() as opened:
            problems = []
            for task in spec.tasks():
                problems.append(task.problem(workers))
                opened.callback(problems[-1].close)
            loop = Loop(joined(problems), spec.algorithm, spec)
            if not self._accepted:
                for path, reason in spec.check(loop.problem).items():
                    raise InputError(path, reason)
            opened.pop_all()
        rules = (self.max_generations, self.max_evaluations, self.max_seconds, self.target_fitness)
        has_rule = any(rule is not None for rule in (*rules, self.max_environment_steps))
        if problems[-1].hints.stop_notice and not has_rule:
            logging.getLogger("evowalk").warning(problems[-1].hints.stop_notice)
        return loop

    def check(self, problem: Problem) -> dict[str, str]:
        """Raise for settings that a new search may not have. Return, by path, why others have no effect."""
        tasks, problems = self.tasks(), stages_of(problem)
        each: list[dict[str, str]] = []
        # The task itself first, since a stage inherits its faults.
        for place in reversed(range(len(tasks))):
            try:
                each.insert(0, self._idle_settings(tasks[place], problems[place]))
            except InputError as error:
                raise error.within(f"stages.{place}" if each else "task") from None
        reasons = {path: why for path, why in each[-1].items() if all(path in idle for idle in each)}
        if problems[-1].hints.breakthrough_fitness is None:
            reasons["max_generations_after_breakthrough"] = "this task has no breakthrough"
        if not all(each.hints.counts_steps for each in problems):
            reasons["max_environment_steps"] = "this task counts none, so give max_evaluations"
        for place, stage in enumerate(self.stages):
            if vars(tasks[place]) == vars(self.task) and not self.task.needs.caller:
                reasons[f"stages.{place}"] = "it changes nothing in the task"
            for name in tasks[place].changed(*stage):
                if why := each[place].get(f"task.{name}"):
                    reasons[f"stages.{place}.{name}"] = why
        idle = (path for path in self.changed_paths() if path in reasons)
        return {path: _NO_EFFECT.format(reasons[path]) for path in idle}

    def _idle_settings(self, task: TaskSpec, problem: Problem) -> dict[str, str]:
        unused = () if self.algorithm.follows_gradient else task.gradient_fields
        return (
            {f"task.{name}": f"{self.algorithm.kind} follows no gradient" for name in unused}
            | {f"task.{name}": why for name, why in _check_trials(task).items()}
            | {f"algorithm.{name}": why for name, why in self.algorithm.idle_settings(problem).items()}
        )

    def changed_paths(self) -> Iterator[str]:
        """Yield the dotted path of each setting that differs from its default."""
        for prefix, part in {"": self, "task.": self.task, "algorithm.": self.algorithm}.items():
            yield from (prefix + name for name in part.changed(*sorted(part.model_fields_set)))
        for place, stage in enumerate(self.stages):
            yield from (f"stages.{place}", *(f"stages.{place}.{name}" for name in stage))


def _check_trials(task: TaskSpec) -> dict[str, str]:
    """Raise for settings that a trial may not have. Return why some fields have no effect in any trial."""
    variants = task.variants()
    for place, variant in enumerate(variants):
        try:
            variant.check()
        except InputError as error:
            is_own = task.has_trials and error.field in task.trials[place]
            raise error.within(f"trials.{place}" if is_own else "") from None
    each: dict[int, dict[str, str]] = {}
    for batch in Variants(variants).batches():
        # Asking may trace a model, so one trial answers for its batch, unless it has a fault to report.
        idle = batch.task.idle_settings()
        is_shared = not batch.task.changed(*idle) and not idle.keys() & batch.numbers.keys()
        each |= {at: idle if is_shared else variants[at].idle_settings() for at in batch.places.tolist()}
    for place, changes in enumerate(task.trials if task.has_trials else ()):
        for name in variants[place].changed(*changes.keys() & each[place].keys()):
            raise InputError(f"trials.{place}.{name}", _NO_EFFECT.format(each[place][name]))
    idle = {name: why for name, why in each[0].items() if all(name in other for other in each.values())}
    overridden = set.intersection(*map(set, task.trials)) if task.has_trials else set()
    return idle | dict.fromkeys(overridden, "every trial sets it") | idle_trial_settings(task)


def _changes_in(stage: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stage.items() if name not in StageEnd.model_fields}


def _task_of_stage(task: TaskSpec, stage: dict[str, Any], context: dict[str, Any]) -> TaskSpec:
    for name in sorted(stage.keys() & {"kind", STAMP, *task.layout_fields}):
        raise InputError(name, "this cannot differ between stages; set it on the task itself")
    return task.parse(given_fields(task) | _changes_in(stage), **context)
