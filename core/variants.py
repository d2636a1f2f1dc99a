"""Many copies of a task that differ in some fields: its trials, or a grid of conditions."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from .arrays import FloatArray, IntArray
from .registry import is_ours


class Batch(NamedTuple):
    """The variants at some `places`, which differ from `task` only in `numbers`, by field and variant."""

    task: Any
    places: IntArray
    numbers: dict[str, FloatArray]


class Variants:
    """Holds variants as a table, so that a grid of numbers needs no Python for each cell.

    Args:
        tasks: Tasks without trials.
        choices: For each variant, which of those it is; by default each in turn.
        numbers: Fields that each variant then changes, with its value.
    """

    def __init__(
        self,
        tasks: Sequence[Any],
        choices: IntArray | None = None,
        numbers: Mapping[str, FloatArray] | None = None,
    ) -> None:
        self.tasks, self.numbers = tasks, dict(numbers or {})
        self.choices = np.arange(len(tasks)) if choices is None else choices

    @classmethod
    def grid(cls, axes: Mapping[str, Sequence[Any]], trials: Sequence[Any]) -> Self:
        """Return each trial in each cell of a grid. The trial changes fastest, and then the last axis.

        Raises:
            InputError: A cell is no valid task.
        """
        in_bulk = _ranges_only(trials[0], trials[0].batch_fields & axes.keys())
        numbers = {name: axes[name] for name in in_bulk if _are_numbers(axes[name], trials[0], name)}
        others = {name: values for name, values in axes.items() if name not in numbers}
        firsts = {name: values[0] for name, values in numbers.items()}
        tasks = [
            trial.replace(**firsts, **dict(zip(others, cell, strict=True))) if axes else trial
            for cell in product(*others.values())
            for trial in trials
        ]
        shape = (*map(len, axes.values()), len(trials))

        def spread(values: Any, names: Collection[str], per_trial: int = 1) -> Any:
            own = [len(axis) if name in names else 1 for name, axis in axes.items()]
            return np.broadcast_to(np.reshape(values, (*own, per_trial)), shape).ravel()

        columns = {name: spread(np.array(values, float), [name]) for name, values in numbers.items()}
        variants = cls(tasks, spread(np.arange(len(tasks)), others, len(trials)), columns)
        for task in tasks if numbers else ():
            variants.corners(task)
        return variants

    def corners(self, task: Any) -> list[Any]:
        """Return a task at each corner of the range of the `numbers`, or raise if one is not valid."""
        return [task.replace(**dict(zip(self.numbers, each, strict=True))) for each in product(*self._ends)]

    @cached_property
    def _ends(self) -> list[tuple[float, float]]:
        return [(column.min().item(), column.max().item()) for column in self.numbers.values()]

    def __len__(self) -> int:
        return len(self.choices)

    def __getitem__(self, place: int) -> Any:
        task = self.tasks[self.choices[place]]
        changes = {name: column[place].item() for name, column in self.numbers.items()}
        return task.replace(**changes) if changes else task

    def at(self, places: Any) -> Self:
        """Return some of them."""
        numbers = {name: column[places] for name, column in self.numbers.items()}
        used, choices = np.unique(self.choices[places], return_inverse=True)
        return type(self)([self.tasks[each] for each in used.tolist()], choices, numbers)

    def column(self, name: str) -> FloatArray:
        """Return each one's value of a field that is a number."""
        if name in self.numbers:
            return self.numbers[name]
        return np.array([getattr(task, name) for task in self.tasks], float)[self.choices]

    def batches(self, kinds: Collection[type] = (float, int)) -> Iterator[Batch]:
        """Split them into batches that differ only in those `batch_fields` that are of these types."""
        rows, first = [vars(task) for task in self.tasks], self.tasks[0]
        free = [
            name
            for name in sorted(first.batch_fields & {*self._differing(), *self.numbers})
            if any(all(type(row[name]) is kind for row in rows) for kind in kinds)
        ]
        columns = {name: self.column(name) for name in free}
        for places in self.groups(free):
            task, own = self[places[0]], {name: column[places] for name, column in columns.items()}
            own = {name: column for name, column in own.items() if (column != column[0]).any()}
            if own.keys() <= task.batch_fields:
                yield Batch(task, places, own)
            else:
                for part in self.at(places).batches(()):
                    yield part._replace(places=places[part.places])

    def groups(self, free: Collection[str], *alike: Any) -> list[IntArray]:
        """Return the places of those that differ only in the `free` fields, and agree in some columns."""
        labels: dict[str, int] = {}
        names = [name for name in self._differing() if name not in free]
        fixed = [repr([getattr(task, name) for name in names]) for task in self.tasks]
        keys = [np.array([labels.setdefault(each, len(labels)) for each in fixed])[self.choices], *alike]
        keys += [column for name, column in self.numbers.items() if name not in free]
        order = np.lexsort(keys)
        return np.split(order, np.flatnonzero(np.any([np.diff(key[order]) for key in keys], axis=0)) + 1)

    def _differing(self) -> list[str]:
        rows, names = [vars(task) for task in self.tasks], type(self.tasks[0]).model_fields
        return [name for name in names if any(row[name] != rows[0][name] for row in rows)]


def _ranges_only(task: Any, names: Collection[str]) -> list[str]:
    """Return the fields of which a range is all that is asked, so that the ends of an axis vouch for it."""
    kind, decorators = type(task), type(task).__pydantic_decorators__
    validators = [*decorators.field_validators.values(), *decorators.model_validators.values()]
    if kind.__pydantic_post_init__ or not all(is_ours(each.func.__module__) for each in validators):
        return []
    return [
        name
        for name, field in kind.model_fields.items()
        if name in names
        and field.annotation in (float, int)
        and all(isinstance(limit, Ge | Gt | Le | Lt) for limit in field.metadata)
    ]


def _are_numbers(values: Sequence[Any], task: Any, name: str) -> bool:
    kinds = {int, type(task).model_fields[name].annotation}
    return set(map(type, values)) <= kinds and max(map(abs, values)) < math.ldexp(1, 53)
