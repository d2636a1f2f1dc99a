"""Reads what a model declares: its state, genome and actions."""

import math
from collections.abc import Mapping
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from ...core.errors import TaskError
from ...core.limits import MAX_GENES
from ...core.tracing.source import names_in
from .actions import Actions
from .network import Genes, as_shape, network_of

MAX_STATE = 1_000_000


class Declaration:
    """A model's declarations, checked.

    Attributes:
        state: The shape of each name in the state.
        genome: Its own genes, by name.
        network: The one that it declares, if any.
        actions: Its action space, whose flat bounds are `low` and `high`.
        bounds: The same, as controllers use it.
        summary: All of these, to be compared.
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
        self.state = {name: as_shape(size, f"state.{name}") for name, size in state.items()}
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
        is_plain = all(each == Genes(each.low, each.high, each.shape) for each in genes)
        require(is_plain, "must give the Genes of its `genome` only bounds and a shape")
        self.network = network_of(model)
        require(not (self.network and hasattr(model, "control")), "has a `network` and a `control`; keep one")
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

        self.bounds = Actions(
            tuple(self.low.tolist()), tuple(self.high.tolist()), isinstance(space, Discrete)
        )
        self.summary = tuple(self.state.items()), tuple(self.genome.items()), self.bounds, self.network
        self._kind = kind

    @staticmethod
    def computed_parts(model: Any) -> str:
        """Return those of a model's declarations that may depend on its constants."""
        names = [
            name
            for name in ("state", "genome", "actions", "network")
            if hasattr(getattr(type(model), name, None), "__get__")
        ]
        return repr([getattr(model, name) for name in names])

    @cached_property
    def names_read(self) -> set[str]:
        """The attributes and globals that its methods and properties name."""
        return {name for function in self._functions() for name in names_in(function.__code__)}

    def _functions(self) -> list[FunctionType]:
        """Return the methods and the properties' getters that its author wrote, those of its parents too."""
        ours = next(base for base in self._kind.__mro__ if base.__module__ == f"{__package__}.model").__mro__
        members = [each for base in self._kind.__mro__ if base not in ours for each in [*vars(base).values()]]
        functions = (getattr(each, "fget", each) for each in members)
        return [each for each in functions if isinstance(each, FunctionType)]
