"""A search as data: task, algorithm, stop rule and seed."""

import json
import pickle
import re
import secrets
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import cloudpickle
from pydantic import Field, SerializationInfo, ValidationInfo, field_serializer, field_validator

from ..core.errors import InputError
from ..core.files import read_text
from ..core.kinds import KindSpec, parse_kind
from ..core.problem import AbsentTask, Problem, TaskSpec
from ..core.registry import ROLES
from ..core.spec import context_of
from ..core.workers import Workers
from ..optimizers.base import AbsentAlgorithm, AlgorithmSpec
from ..optimizers.loop import Loop
from ..optimizers.settings import LoopSettings

# Drawn seeds stay exact in JavaScript, R and spreadsheets.
SEED_BITS = 48
_NO_EFFECT = "this has no effect, as {}; leave it out"
# How stored specs are parsed. The file says what an omitted field means there, whatever its default is
# today, so its entries are only ever added to.
STORED: dict[str, Any] = {
    "folder": None,
    "defaults": json.loads(files(__package__).joinpath("stored_defaults.json").read_bytes()),
}


class SearchSpec(LoopSettings):
    """Everything that decides a search's result.

    `task` and `algorithm` each take a name, a dict with `kind`, or a spec object.
    """

    task: TaskSpec = Field(default_factory=dict, validate_default=True, description="What is optimised.")
    algorithm: AlgorithmSpec = Field(
        default_factory=dict, validate_default=True, description="How it is optimised."
    )
    # Whether it is spared the checks on a new search, having passed those of its day.
    _accepted: bool = False

    @field_validator("task", "algorithm", mode="before")
    @classmethod
    def _choose_kind(cls, value: Any, info: ValidationInfo) -> Any:
        absent = AbsentTask if info.field_name == "task" else AbsentAlgorithm
        return parse_kind(absent, {} if value is None else value, context_of(info))

    @field_serializer("task", "algorithm")
    def _with_stamp(self, part: KindSpec, info: SerializationInfo) -> Any:
        omit = {name: getattr(info, name) for name in ("exclude_unset", "exclude_defaults", "exclude_none")}
        return {"kind": part.kind} | part.model_dump(mode=info.mode, **omit) | part.stamp()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SearchSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __reduce_ex__(self, protocol: Any) -> Any:
        # An objective is often a lambda, which `pickle` alone refuses.
        if any(self.python_only_fields()):
            return _unpickled, (cloudpickle.dumps(self.__getstate__()),)
        return super().__reduce_ex__(protocol)

    @classmethod
    def from_stored(cls, data: Any) -> Self:
        """Return the search that any release stored as JSON data. It reads no file, and imports no code."""
        return cls.parse(data, **STORED).accepted()

    def accepted(self) -> Self:
        """Return this search as one that has been checked before."""
        copy = self.model_copy()
        copy._accepted = True
        return copy

    def replace(self, **changes: Any) -> Self:
        copy = super().replace(**changes)
        copy._accepted = self._accepted and changes.keys().isdisjoint(ROLES)
        return copy

    def loaded(self, *, same_code: bool = False) -> Self:
        """Return this search with the real classes of its task and algorithm. See `Absent.loaded`."""
        return self.model_copy(
            update={role: getattr(self, role).loaded(same_code=same_code) for role in ROLES}
        )

    def seeded(self) -> Self:
        """Return this spec with a seed: its own, or a newly drawn one."""
        return (
            self if self.seed is not None else self.model_copy(update={"seed": secrets.randbits(SEED_BITS)})
        )

    def start(self, workers: Workers) -> Loop:
        """Build the problem and the loop of a seeded spec. The caller closes `loop.problem`.

        Raises:
            InputError: Its parts do not suit each other, or their code is not the one that was stored.
        """
        spec = self.loaded(same_code=True)
        problem = spec.task.problem(workers)
        try:
            loop = Loop(problem, spec.algorithm, spec)
            if not self._accepted:
                for path, reason in spec.check(problem).items():
                    raise InputError(path, reason)
        except BaseException:
            problem.close()
            raise
        return loop

    def check(self, problem: Problem) -> dict[str, str]:
        """Refuse what no new search may have. Return the fault of each setting that can have no effect."""
        variants = self.task.variants()
        for place, variant in enumerate(variants):
            try:
                variant.check()
            except InputError as error:
                is_own = self.task.has_trials and error.field in self.task.trials[place]
                raise error.within(f"task.trials.{place}" if is_own else "task") from None
        each = [variant.idle_settings() for variant in variants]
        of_task = {name: why for name, why in each[0].items() if all(name in other for other in each)}
        for place, changes in enumerate(self.task.trials if self.task.has_trials else ()):
            for name in variants[place].changed(*changes.keys() & each[place].keys()):
                raise InputError(f"task.trials.{place}.{name}", _NO_EFFECT.format(each[place][name]))
        if not self.task.trials:
            of_task["combine"] = "there are no trials"
        late = {"max_generations_after_breakthrough": "this task has no breakthrough"}
        unused = () if self.algorithm.follows_gradient else self.task.gradient_fields
        reasons = (
            {f"task.{name}": f"{self.algorithm.kind} follows no gradient" for name in unused}
            | (late if problem.breakthrough_fitness is None else {})
            | {f"task.{name}": why for name, why in of_task.items()}
            | {f"algorithm.{name}": why for name, why in self.algorithm.idle_settings(problem).items()}
        )
        idle = (path for path in self.changed_paths() if path in reasons)
        return {path: _NO_EFFECT.format(reasons[path]) for path in idle}

    def changed_paths(self) -> Iterator[str]:
        """Yield the dotted path of each setting that differs from its default."""
        for prefix, part in {"": self, "task.": self.task, "algorithm.": self.algorithm}.items():
            yield from (prefix + name for name in part.changed(*sorted(part.model_fields_set)))


def _unpickled(state: bytes) -> SearchSpec:
    spec = SearchSpec.__new__(SearchSpec)
    spec.__setstate__(pickle.loads(state))
    return spec


def read_toml(path: Path) -> dict[str, Any]:
    """Return the fields in a spec file. Their names may be in any letter case, and have - for _."""
    text = read_text(path)
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Quoted in ASCII, so that curly quotes and no-break spaces show.
        place = re.search(r"at line (\d+)", str(error))
        line = ascii(text.split("\n")[int(place[1]) - 1][:80]) if place else "the last line"
        raise InputError(str(path), f"this is not valid TOML: {error}; correct {line}") from None
    if not fields:
        raise InputError(str(path), "this file sets no field; is it the right one?")
    return _with_plain_names(fields)


def _with_plain_names(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_plain_names(item) for item in value]
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        name = key.lower().replace("-", "_")
        if name in table:
            raise InputError(name, "this field is given twice, in different spellings; keep one")
        table[name] = _with_plain_names(item)
    return table
