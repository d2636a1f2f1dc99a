"""Lays a declared network out for one body: its rows in the state, its neurons' numbers, and its genes."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.errors import InputError
from ...core.limits import MAX_GENES
from .actions import Actions
from .network import OBSERVATION, Genes, Layer, Link, Network
from .state import Shape, lay_out


class Connections(NamedTuple):
    """Arrays with an item for each connection. Sources after the neurons are the observation's numbers."""

    sources: IntArray
    targets: IntArray
    weight_rows: IntArray
    gate_rows: IntArray


class Wiring:
    """Neurons are counted from 0: layer by layer, and within a layer copy by copy.

    A layer's rows are named as in `motor_biases` and `motor_outputs`, and a link's by its name. With copies,
    each has a first axis for them, or for a link's pairs.

    Args:
        inputs: The length of an observation, unless that is not yet known.
        gated: Adds parameters that act on signals: a factor for each connection, and for each neuron the
            level at which its output is held, or NaN.

    Attributes:
        state: The shape of each name that a step changes.
        parameters: Likewise for the others. Their rows are counted from the first of these.
        genes: The parts of the network's genome, by name.
        gene_of: For each parameter's row, the gene that sets it, or −1.
        defaults: For each such row, its fixed value, or the middle of its range.
        evolved: For each part of the genome, the first parameter that it sets.
        neurons: The numbers of each layer's neurons, with a row for each copy.
        present: For each link, where it has connections.
        pairs: For each link, the copies that it leads from and to.
    """

    def __init__(self, network: Network, inputs: int | None, actions: Actions, gated: bool = False) -> None:
        self.network, self.gated, copies, layers = network, gated, network.copies, network.layers
        if (inputs or 0) % copies and any(link.source == OBSERVATION for link in network.links):
            raise InputError(
                "network.copies", f"{inputs} observations cannot be shared among {copies}; give each as many"
            )
        if actions.outputs % copies or layers[network.motors].size * copies < actions.outputs:
            wanted = (
                f"each of its {copies} copies an equal share of" if copies > 1 else "it a neuron for each of"
            )
            raise InputError(
                "network.motors",
                f"'{network.motors}' drives the body, so give {wanted} the {actions.outputs} actions",
            )
        sizes = {name: layer.size for name, layer in layers.items()} | {OBSERVATION: (inputs or 0) // copies}
        self.neurons = {
            name: np.arange(place.start, place.stop).reshape(place.shape)
            for name, place in lay_out({name: (copies, size) for name, size in sizes.items()}).items()
        }
        self.state: dict[str, Shape] = {
            f"{name}_outputs": self._shape(copies, sizes[name]) for name in layers
        }
        self.state |= {
            f"{name}_states": self._shape(copies, sizes[name]) for name in layers if layers[name].is_dynamic
        }
        self.state["_noise_rng"] = (2,)
        self.parameters: dict[str, Shape] = {}
        self.genes: dict[str, Genes] = {}
        self.evolved: dict[str, str] = {}
        self.present: dict[str, BoolArray] = {}
        self.pairs = {link.name: link.pairs(copies) for link in network.links}
        self._values: list[tuple[IntArray, FloatArray]] = [(np.empty(0, int), np.empty(0))]
        links = [link for link in network.links if inputs is not None or link.source != OBSERVATION]
        for part in network.parts:
            if isinstance(part, Layer):
                self._add_layer(part)
            elif part in links:
                self._add_link(part, (sizes[part.source], sizes[part.target]))
        if gated:
            for link in links:
                self._add(f"_gates_{link.name}", 1.0, len(self.pairs[link.name]), self.present[link.name])
            for name in layers:
                self._add(f"_held_{name}", math.nan, copies, np.ones(sizes[name], bool))
            self._add("_noise_key", 0.0, 1, np.ones((), bool))
        self.gene_of, self.defaults = map(np.concatenate, zip(*self._values, strict=True))
        self.places = lay_out(self.parameters)

    @property
    def names(self) -> list[str]:
        """Each neuron's name, such as `motor_2`, or `motor_3_2` in the third copy."""
        return [
            "_".join([name.lstrip("_"), *[str(copy + 1)] * (self.network.copies > 1), str(place + 1)])
            for name in self.network.layers
            for copy, place in np.ndindex(self.neurons[name].shape)
        ]

    def rows_of(self, name: str) -> IntArray:
        """Return a parameter's rows."""
        return np.arange(self.places[name].start, self.places[name].stop)

    def neuron_rows(self, pattern: str) -> IntArray:
        """Return each neuron's row of a parameter such as "{}_biases", or −1 where its layer has none."""
        found = np.full(self.network.size, -1)
        for name in self.network.layers:
            if pattern.format(name) in self.places:
                found[self.neurons[name].ravel()] = self.rows_of(pattern.format(name))
        return found

    def connections(self) -> Connections:
        """Return all connections. Two links may join the same neurons. Without gates, their rows are −1."""
        found = [np.empty((4, 0), int)]
        for link in self.network.links:
            sources, targets = np.transpose(self.pairs[link.name])
            shape = len(sources), *self.present[link.name].shape
            ends = self.neurons[link.source][sources, :, None], self.neurons[link.target][targets, None]
            gates = self.rows_of(f"_gates_{link.name}").reshape(shape) if self.gated else -1
            columns = np.broadcast_arrays(*ends, self.rows_of(link.name).reshape(shape), gates)
            found.append(np.array(columns)[:, :, self.present[link.name]].reshape(4, -1))
        return Connections(*np.hstack(found))

    def _add_layer(self, layer: Layer) -> None:
        for kind in layer.kinds:
            # Nothing can change what is fixed in a layer that the body cannot name, so it needs no rows.
            if isinstance(value := getattr(layer, kind), Genes) or self.gated or layer.name[0] != "_":
                self._add(f"{layer.name}_{kind}", value, self.network.copies, np.ones(layer.size, bool))

    def _add_link(self, link: Link, shape: tuple[int, int]) -> None:
        named = {"all": np.ones(shape), "one_to_one": np.eye(shape[0])}
        present = self.present[link.name] = np.array(named.get(link.connections, link.connections), bool)
        if present.shape != shape:
            reason = f"it joins {shape[0]} units to {shape[1]}, so give 'all' or a table of that shape"
            raise InputError(f"{link.name}.connections", reason)
        self._add(link.name, link.weights, len(self.pairs[link.name]), present)

    def _add(self, name: str, value: Any, count: int, present: BoolArray) -> None:
        """Add a parameter, so many times over."""
        if name in self.parameters | self.state:
            raise InputError("network", f"two of its parts give the name '{name}'; rename one")
        self.parameters[name] = self._shape(count, *present.shape) if present.ndim else ()
        genes = np.full(present.shape, -1)
        if isinstance(value, Genes):
            genes[present], value = self._genes_for(name, value, present), (value.low + value.high) / 2
        try:
            values = np.where(present, np.broadcast_to(value, present.shape), 0.0)
        except ValueError:
            raise InputError(name, f"give one number, or an array of shape {present.shape}") from None
        self._values.append((np.tile(genes.ravel(), count), np.tile(values.ravel(), count)))

    def _genes_for(self, parameter: str, genes: Genes, present: BoolArray) -> IntArray:
        """Return the gene of each item that is present."""
        if genes.shape not in ((), present.shape):
            raise InputError(parameter, "leave the shape of its Genes out; for one gene, give shared=True")
        labels = np.arange(present.size).reshape(present.shape) * (not genes.shared)
        if self.network.mirrored if genes.mirrored is None else genes.mirrored:
            labels = np.minimum(labels, np.flip(labels))
        distinct, found = np.unique(labels[present], return_inverse=True)
        shape = () if genes.shared else present.shape if len(distinct) == present.size else (len(distinct),)
        name, part = genes.name or parameter, Genes(genes.low, genes.high, shape)
        if len(distinct) and self.genes.setdefault(name, part) != part:
            raise InputError(parameter, f"to share the genes '{name}', it needs their range and their shape")
        self.evolved.setdefault(name, parameter)
        places = lay_out({name: each.shape for name, each in self.genes.items()})
        if len(distinct) and places[name].stop > MAX_GENES:
            raise InputError("network", f"it has over {MAX_GENES:,} genes; use fewer neurons, or share genes")
        return found + places[name].start if len(distinct) else found

    def _shape(self, count: int, *shape: int) -> Shape:
        return (count, *shape) if self.network.copies > 1 else shape
