"""One genome's network as a table of numbers with names, for diagrams and for `evowalk.analyze`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.errors import InputError
from ..core.registry import suggest

# The rows of a network's table. A row of weights from each neuron follows, and one from each sensor.
TIME_CONSTANTS, BIASES, GAINS, WEIGHTS = range(4)
_ACTIVATIONS: dict[str, Callable[[float], float]] = {
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "tanh": np.tanh,
    "linear": lambda x: x,
    "relu": lambda x: max(x, 0.0),
}


class Parameters(NamedTuple):
    """Arrays with an item for each number that a body is given. Two may add up in one place of the table.

    Attributes:
        low: The least value that its gene gives it.
        genes: The gene that sets it, or −1. Those with the same gene are tied.
        rows: Its row in the table, or −1 if it has no place there.
    """

    values: FloatArray
    low: FloatArray
    high: FloatArray
    genes: IntArray
    rows: IntArray
    columns: IntArray


class Neuron(NamedTuple):
    """What a table's numbers do not say of a neuron.

    Attributes:
        name: Such as "inter_2" or, in a network without layers, its number.
        role: What it drives, if anything.
        level: Its output, if the task lesions or clamps it.
        copy: Counted from 1, if the network has copies.
    """

    name: str
    role: str = ""
    level: float | None = None
    layer: str = ""
    copy: int = 0
    activation: str = "sigmoid"

    @property
    def label(self) -> str:
        """Its name in a sentence."""
        return f"neuron {self.name}" if self.name.isdigit() else self.name.replace("_", " ")

    @property
    def treatment(self) -> str:
        """What the task does to it, if anything."""
        return "" if self.level is None else f"clamped at {self.level:g}" if self.level else "lesioned"


@dataclass(frozen=True, eq=False)
class NetworkTable:
    """A network with any sensors. A feed-forward neuron has a time constant of 0.

    Attributes:
        units: Its neurons.
        resting: What each sensor reads when it is left alone, by its name.
    """

    parameters: Parameters
    units: tuple[Neuron, ...]
    resting: Mapping[str, float]

    @property
    def neurons(self) -> int:
        """The number of neurons."""
        return len(self.units)

    @property
    def names(self) -> list[str]:
        """The neurons' names."""
        return [each.name for each in self.units]

    @property
    def sensors(self) -> tuple[str, ...]:
        """The sensors' names."""
        return tuple(self.resting)

    @property
    def roles(self) -> tuple[str, ...]:
        """What each neuron drives."""
        return tuple(each.role for each in self.units)

    @cached_property
    def table(self) -> FloatArray:
        """The parameters, with a column for each neuron."""
        return self.table_of(self.parameters.values)

    @property
    def weights(self) -> FloatArray:
        """A row from each neuron, and then one from each sensor."""
        return self.table[WEIGHTS:]

    @cached_property
    def levels(self) -> FloatArray:
        """Each neuron's held output, or NaN."""
        return np.array([each.level for each in self.units], float)

    @cached_property
    def least_outputs(self) -> FloatArray:
        """−1 for a tanh neuron, and 0 for another."""
        return np.array([-(each.activation == "tanh") for each in self.units], float)

    @cached_property
    def places(self) -> dict[str, int]:
        """Where each name lies among the parameters. `weight_1_2` is from neuron 1 to neuron 2."""
        names, rows, columns = self.names, self.parameters.rows, self.parameters.columns
        kinds = ["time_constant", "bias", "gain", *(f"weight_{each}" for each in (*names, *self.sensors))]
        places: dict[str, int] = {}
        for place in np.lexsort((columns, rows))[np.count_nonzero(rows < 0) :].tolist():
            name = first = f"{kinds[rows[place]]}_{names[columns[place]]}"
            link = 1
            while name in places:
                name = f"{first}_link_{(link := link + 1)}"
            places[name] = place
        return places

    @property
    def is_ctrnn(self) -> BoolArray:
        """Marks the neurons that have a time constant and a sigmoid or a tanh."""
        is_smooth = [each.activation in ("sigmoid", "tanh") for each in self.units]
        return (self.table[TIME_CONSTANTS] > 0) & np.array(is_smooth, bool)

    def is_silenced(self, neuron: int) -> bool:
        """Return whether the task holds the output of this neuron, counted from 0."""
        return self.units[neuron].level is not None

    def tied(self, name: str) -> IntArray:
        """Return the place of a parameter, and of all that share its gene."""
        place, genes = self.places[name], self.parameters.genes
        return np.array([place]) if genes[place] < 0 else np.flatnonzero(genes == genes[place])

    def values_with(self, changes: Mapping[str, float]) -> FloatArray:
        """Return the parameters' values, with some set by name. What is tied to one changes with it."""
        values = self.parameters.values.copy()
        for name, value in changes.items():
            values[self.tied(name)] = value
        return values

    def table_of(self, values: FloatArray) -> FloatArray:
        """Return the table for other values. A held neuron hears nothing, and a lesioned one says nothing."""
        *_, rows, columns = self.parameters
        n, is_placed = self.neurons, rows >= 0
        table = np.zeros((WEIGHTS + n + len(self.resting), n))
        table[GAINS], table[GAINS, columns[rows == GAINS]] = 1, 0
        np.add.at(table, (rows[is_placed], columns[is_placed]), values[is_placed])
        table[WEIGHTS:, ~np.isnan(self.levels)] = table[WEIGHTS : WEIGHTS + n][self.levels == 0] = 0
        return table

    def in_layers(self, layers: str | Sequence[str]) -> BoolArray:
        """Mark the neurons of some layers. "motor_2" is that layer in the second copy."""
        own = [(each.layer, f"{each.layer}_{each.copy}" if each.copy else "") for each in self.units]
        known = [name for name in dict.fromkeys(np.ravel(own, "F").tolist()) if name]
        chosen = list(layers) if isinstance(layers, list | tuple) and layers else [layers]
        for name in (name for name in chosen if name not in known):
            remedy = suggest(str(name), known) if known else "it has no layers, so leave this out"
            raise InputError("layer", f"this network has no layer {name!r}; {remedy}")
        return np.array([any(name in chosen for name in each) for each in own])

    def part(self, is_kept: BoolArray) -> Self:
        """Return some neurons. Others that feed them become sensors, which rest as at a state of 0."""
        if is_kept.all():
            return self
        *_, rows, columns = self.parameters
        kept, is_inside = np.flatnonzero(is_kept), (rows >= 0) & is_kept[columns]
        outside = np.setdiff1d(rows[is_inside & (rows >= WEIGHTS)] - WEIGHTS, kept)
        order = np.concatenate([np.arange(WEIGHTS), WEIGHTS + kept, WEIGHTS + outside])
        moved = np.full(len(self.table), -1)
        moved[order] = np.arange(len(order))
        sources = [*zip(self.names, map(self._resting_output, range(self.neurons)), strict=True)]
        sources += self.resting.items()
        return replace(
            self,
            parameters=self.parameters._replace(
                rows=np.where(is_inside, moved[rows], -1), columns=(np.cumsum(is_kept) - 1)[columns]
            ),
            units=tuple(self.units[i] for i in kept),
            resting=dict(sources[i] for i in outside),
        )

    def _resting_output(self, i: int) -> float:
        unit, x = self.units[i], self.table[GAINS, i] * self.table[BIASES, i]
        return float(_ACTIVATIONS[unit.activation](x)) if unit.level is None else unit.level


def as_table(time_constants: Any, biases: Any, *weights: Any, gains: Any = 1.0) -> FloatArray:
    """Return a network's table. The weights are those from the neurons, and then any from sensors."""
    return np.vstack([*np.broadcast_arrays(time_constants, biases, gains), *weights], dtype=np.float64)
