"""Reads what a model declares: its state, genome, actions, constants and methods."""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from ...core.errors import InputError, TaskError
from ...core.limits import MAX_GENES

MAX_STATE = 1_000_000


@dataclass(frozen=True)
class Genes:
    """A part of a model's own genome: one gene, or an array of them, from `low` to `high`."""

    low: float
    high: float
    shape: Any = ()

    def __post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise InputError("Genes", f"give finite bounds, the lower first, not {self.low} and {self.high}")
        object.__setattr__(self, "shape", _shape(self.shape, "Genes.shape"))


class Declaration:
    """A model's declarations, checked.

    Attributes:
        state: The shape of each name in the state.
        genome: Its own genes, by name.
        actions: Its action space, whose flat bounds are `low` and `high`.
        methods: The functions that its author wrote, and the defaults that stand in for them.
        constants: The names of its fields, properties and other class attributes.
        names_read: The attributes and globals that its methods and properties name.
    """

    def __init__(self, model: Any) -> None:
        kind = type(model)

        def require(holds: Any, remedy: str) -> None:
            if not holds:
                raise TaskError(f"the model {kind.__name__} {remedy}")

        for name, arguments in {"step": "self, s, action", "observe": "self, s"}.items():
            require(hasattr(model, name), f"lacks a method; add `def {name}({arguments})`")
        state, self.genome, self.actions = model.state, dict(model.genome), model.actions
        if not isinstance(state, Mapping):
            state = dict.fromkeys(state.replace(",", " ").split() if isinstance(state, str) else state, ())
        self.state = {name: _shape(size, f"state.{name}") for name, size in state.items()}
        for name in (names := [*self.state, *self.genome]):
            is_free = str(name).isidentifier() and name[0] != "_" and [*names, "rng"].count(name) == 1
            require(is_free, f"cannot name a part of its state or genome {name!r}; choose another name")
        require(
            sum(map(math.prod, self.state.values())) <= MAX_STATE,
            f"has a state of over {MAX_STATE:,} numbers",
        )
        genes = list(self.genome.values())
        require(
            all(isinstance(each, Genes) for each in genes), "must give each part of `genome` as evowalk.Genes"
        )
        sizes = [math.prod(each.shape) for each in genes]
        require(sum(sizes) <= MAX_GENES, f"has over {MAX_GENES:,} genes")
        self.middle_genes = np.repeat([(each.low + each.high) / 2 for each in genes], sizes)

        if isinstance(space := self.actions, Discrete):
            self.low, self.high = np.array([[space.start], [space.start + space.n - 1]], np.float64)
        else:
            is_box = isinstance(space, Box) and space.low.size and space.low.dtype.kind == "f"
            wanted = "a Discrete, or a Box of floats with finite bounds"
            require(is_box and space.is_bounded(), f"needs `actions`: {wanted}, not {space}")
            self.low, self.high = np.array([space.low.ravel(), space.high.ravel()], np.float64)

        ours = next(base for base in kind.__mro__ if base.__module__ == f"{__package__}.model").__mro__
        names = sorted({"reset", "fitness"}.union(*(vars(base) for base in kind.__mro__ if base not in ours)))
        members = {name: inspect.getattr_static(kind, name) for name in names if not name.startswith("__")}
        self.methods = {name: each for name, each in members.items() if isinstance(each, FunctionType)}
        self.constants = {*members, *kind.model_fields} - self.methods.keys()
        getters: list[Any] = [each.fget for each in members.values() if isinstance(each, property)]
        self.names_read = {
            name for each in (*self.methods.values(), *getters) for name in names_in(each.__code__)
        }


def names_in(code: CodeType) -> Iterator[str]:
    """Yield each global and attribute that some code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _shape(size: Any, field: str) -> tuple[int, ...]:
    shape = tuple(size) if isinstance(size, tuple | list) else (size,)
    if not all(isinstance(length, int | np.integer) and length >= 0 for length in shape):
        raise InputError(field, f"give () for one number, or an array's length or shape, not {size!r}")
    return tuple(map(int, shape))
