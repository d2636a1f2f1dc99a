"""What users write to declare a network: its layers, the links between them, and the genes of both."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...core.arrays import as_floats
from ...core.errors import InputError
from ...core.registry import suggest

OBSERVATION = "observation"
MAX_NETWORK_NEURONS = 1000
# The least and the greatest output of each, as far as a motor uses it.
OUTPUT_RANGES = {"sigmoid": (0.0, 1.0), "tanh": (-1.0, 1.0), "linear": (-1.0, 1.0), "relu": (0.0, 1.0)}
# Whether one copy feeds another that lies so many places further on.
_COUPLINGS: dict[str, Callable[[int], bool]] = {
    "next": lambda apart: apart == 1,
    "previous": lambda apart: apart == -1,
    "neighbours": lambda apart: abs(apart) == 1,
    "others": lambda apart: apart != 0,
}


@dataclass(frozen=True)
class Genes:
    """Numbers that evolve, from `low` to `high`.

    Attributes:
        shape: In a model's `genome`, that of the array; by default one number. A network knows its shapes.
        shared: In a network, one gene serves all the neurons of a layer, or all the weights of a link.
        mirrored: In a network, overrides its own `mirrored`.
        name: In a network, what the genes are called. Parameters that give one name share their genes.
    """

    low: float
    high: float
    shape: Any = ()
    _: KW_ONLY
    shared: bool = False
    mirrored: bool | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        low, high = as_floats(self.low, "Genes.low"), as_floats(self.high, "Genes.high")
        if low.ndim or high.ndim or not -math.inf < low <= high < math.inf:
            raise InputError("Genes", f"give finite bounds, the lower first, not {self.low} and {self.high}")
        vars(self).update(low=float(low), high=float(high), shape=as_shape(self.shape, "Genes.shape"))


@dataclass(frozen=True)
class Layer:
    """Neurons whose output is activation(gain·(y + bias)). Each parameter is `Genes`, a number or an array.

    With `time_constants` they are a CTRNN's: τ·y′ = −y + input. Without, y is the input itself.

    Attributes:
        activation: "sigmoid", "tanh", "linear" or "relu".
    """

    name: str
    size: int
    _: KW_ONLY
    time_constants: Any = None
    biases: Any = 0.0
    gains: Any = 1.0
    activation: str = "sigmoid"

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier() and self.name != OBSERVATION):
            raise InputError("Layer.name", f"give a word such as 'motor', not {self.name!r}")
        _check_count(self.size, f"{self.name}.size")
        if self.activation not in OUTPUT_RANGES:
            raise InputError(f"{self.name}.activation", suggest(str(self.activation), list(OUTPUT_RANGES)))
        for kind in self.kinds:
            object.__setattr__(self, kind, _parameter(getattr(self, kind), f"{self.name}.{kind}"))
        if self.is_dynamic and self.least_time_constant <= 0:
            raise InputError(f"{self.name}.time_constants", "give numbers above zero")

    @property
    def is_dynamic(self) -> bool:
        """Whether its neurons are a CTRNN's."""
        return self.time_constants is not None

    @property
    def kinds(self) -> tuple[str, ...]:
        """The names of its parameters, in the order of their genes."""
        return (*["time_constants"] * self.is_dynamic, "biases", "gains")

    @property
    def least_time_constant(self) -> float:
        """Of a CTRNN's layer."""
        return float(np.min(getattr(self.time_constants, "low", self.time_constants)))


@dataclass(frozen=True)
class Link:
    """Weights from a layer, or from "observation", to a layer. Row j holds those from unit j.

    Attributes:
        weights: `Genes`, a number or an array.
        connections: "all", "one_to_one", or a table that is true where there is a connection.
        between: Makes it couple copies: "next", "previous", "neighbours", "others", or pairs of copies,
            from and to, counted from 0. All pairs get the same weights.
        name: That of its weights; by default "source_to_target".
    """

    source: str
    target: str
    weights: Any
    _: KW_ONLY
    connections: Any = "all"
    between: Any = None
    name: str = ""

    def __post_init__(self) -> None:
        words = self.source, "to", self.between if isinstance(self.between, str) else "", self.target
        object.__setattr__(self, "name", self.name or "_".join(map(str, filter(None, words))))
        if not str(self.name).isidentifier() or self.name == "rng":
            raise InputError("Link.name", f"give a word such as 'weights', not {self.name!r}")
        object.__setattr__(self, "weights", _parameter(self.weights, f"{self.name}.weights"))
        for field, choices in (("connections", ("all", "one_to_one")), ("between", tuple(_COUPLINGS))):
            if isinstance(value := getattr(self, field), str) and value not in choices:
                raise InputError(f"{self.name}.{field}", suggest(value, choices))
            if not isinstance(value, str | None):
                object.__setattr__(self, field, _parameter(value, f"{self.name}.{field}"))

    def pairs(self, copies: int) -> list[tuple[int, int]]:
        """Return the copies that it leads from and to."""
        if self.between is None:
            return [(copy, copy) for copy in range(copies)]
        possible = [(source, target) for source in range(copies) for target in range(copies)]
        if isinstance(self.between, str):
            return [pair for pair in possible if _COUPLINGS[self.between](pair[1] - pair[0])]
        if not (isinstance(self.between, tuple) and set(self.between) <= set(possible)):
            raise InputError(f"{self.name}.between", f"give pairs of copies, counted from 0 to {copies - 1}")
        return [(int(source), int(target)) for source, target in dict.fromkeys(self.between)]


@dataclass(frozen=True, init=False)
class Network:
    """Layers and links. Their genes follow in the order in which they are given, and so do their steps.

    Args:
        motors: The layer whose first neurons give the action; by default the last.
        mirrored: Ties its genes, so that reversing every layer and the observation changes nothing.
            Fixed numbers stay as they are given.
        copies: Each has the same genes, its own share of the observation, and its own share of the action.
        outputs_start_at_zero: Otherwise the first outputs are those that go with the first states.
    """

    parts: tuple[Layer | Link, ...]
    motors: str
    mirrored: bool
    copies: int
    outputs_start_at_zero: bool

    def __init__(
        self,
        *parts: Layer | Link,
        motors: str = "",
        mirrored: bool = False,
        copies: int = 1,
        outputs_start_at_zero: bool = False,
    ) -> None:
        layers = [part.name for part in parts if isinstance(part, Layer)]
        if not (layers and all(isinstance(part, Layer | Link) for part in parts)):
            raise InputError(
                "network", "give Network each Layer and Link as an argument, and at least one Layer"
            )
        vars(self).update(parts=parts, motors=motors or layers[-1], mirrored=mirrored, copies=copies)
        vars(self).update(outputs_start_at_zero=outputs_start_at_zero)
        _check_count(copies, "network.copies")
        _check_count(self.size, "network.size")
        names = [part.name for part in parts]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError("network", f"two of its parts are called '{name}'; give one another `name`")
        used = [self.motors, *(link.target for link in self.links)]
        for name in {*used, *(link.source for link in self.links if link.source != OBSERVATION)} - set(
            layers
        ):
            raise InputError("network", f"it has no layer '{name}'; {suggest(str(name), layers)}")
        for link in self.links:
            if not link.pairs(copies):
                raise InputError(
                    f"{link.name}.between", "there is nothing to couple; give the Network `copies`"
                )

    @property
    def layers(self) -> dict[str, Layer]:
        """By name."""
        return {part.name: part for part in self.parts if isinstance(part, Layer)}

    @property
    def links(self) -> list[Link]:
        """In their order."""
        return [part for part in self.parts if isinstance(part, Link)]

    @property
    def size(self) -> int:
        """The neurons of all copies."""
        return self.copies * sum(layer.size for layer in self.layers.values())


def network_of(model: Any) -> Network | None:
    """Return the network that a model declares. It may use that name for something else."""
    network = model.network if hasattr(type(model), "network") else None
    parts = network if isinstance(network, tuple | list) else [network]
    if any(isinstance(part, Layer | Link) for part in parts):
        raise InputError("network", "put its layers and links in evowalk.Network(...)")
    return network if isinstance(network, Network) else None


def as_shape(size: Any, field: str) -> tuple[int, ...]:
    """Return the shape that a length or a tuple stands for."""
    shape = tuple(size) if isinstance(size, tuple | list) else (size,)
    if not all(isinstance(length, int | np.integer) and length >= 0 for length in shape):
        raise InputError(field, f"give () for one number, or an array's length or shape, not {size!r}")
    return tuple(map(int, shape))


def _check_count(count: Any, field: str) -> None:
    if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_NETWORK_NEURONS):
        raise InputError(field, f"give a whole number from 1 to {MAX_NETWORK_NEURONS:,}, not {count!r}")


def _parameter(value: Any, field: str) -> Any:
    """Return genes, a number or nested tuples, which can be compared and never change."""
    if isinstance(value, Genes):
        return value
    if not (np.isfinite(numbers := as_floats(value, field)).all() and numbers.size):
        raise InputError(field, "give Genes(low, high), or finite numbers")
    return tuple(_parameter(row, field) for row in numbers) if numbers.ndim else float(numbers)
