"""Fits a declared network to a given circuit: ranges widen and ties open as far as its numbers need."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError
from .network import OBSERVATION, Genes, Layer, Network
from .wiring import Wiring


class Parameter(NamedTuple):
    """A layer's or a link's attribute `kind`, and a circuit's values for it, with a row for each copy."""

    part: Any
    kind: str
    values: FloatArray
    present: BoolArray

    @property
    def declared(self) -> Any:
        """Its `Genes`, or its fixed values."""
        return getattr(self.part, self.kind)


def require_ctrnn(network: Network) -> None:
    """Refuse a network that no circuit can stand for."""
    for layer in network.layers.values():
        if not (layer.is_dynamic and layer.activation == "sigmoid"):
            reason = (
                f"a circuit has only a CTRNN's sigmoid neurons, unlike the layer '{layer.name.lstrip('_')}'"
            )
            raise InputError("network", f"{reason}; to export it, save its policy")


def parameters_in(table: Any, wiring: Wiring) -> dict[str, Parameter]:
    """Share out a circuit's rows, as its file has them, among a network's parameters."""
    network, n = wiring.network, wiring.network.size
    require_ctrnn(network)
    if len(table) != n + 3 or any(len(row) != n for row in table):
        raise InputError("circuit", f"this model's network has {n} neurons, so give a circuit of as many")
    rows, found = np.array(table, float), {}
    weights = rows[3:]
    for name, layer in network.layers.items():
        for kind, row in zip(layer.kinds, rows, strict=False):
            found[f"{name}_{kind}"] = Parameter(
                layer, kind, row[wiring.neurons[name]], np.ones(layer.size, bool)
            )
    for link in network.links:
        if link.source != OBSERVATION:
            sources, targets = np.transpose(wiring.pairs[link.name])
            at = wiring.neurons[link.source][sources, :, None], wiring.neurons[link.target][targets, None]
            present = wiring.present[link.name]
            found[link.name] = Parameter(link, "weights", weights[at] * present, present)
            weights[at] *= ~present
    for source, target in np.argwhere(weights):
        ends = " to ".join(f"{each + 1} ({wiring.names[each]})" for each in (source, target))
        raise InputError("circuit", f"it has a weight from neuron {ends}; give the network a Link for that")
    for name, parameter in found.items():
        if (parameter.values != parameter.values[0]).any():
            raise InputError(
                "circuit", f"its {name} differ between copies; declare the network without copies"
            )
    return found


def fitted(wiring: Wiring, table: Any) -> Network:
    """Return the network that can hold a circuit. Weights from the observation, if they evolve, can be 0."""
    network, parameters = wiring.network, parameters_in(table, wiring)
    changed = {name: _holding(each, network.mirrored) for name, each in parameters.items()}
    sharers: dict[str, list[str]] = {}
    for name, value in changed.items():
        if isinstance(value, Genes):
            sharers.setdefault(value.name or name, []).append(name)
    for names in sharers.values():
        values = [parameters[name].values[0][parameters[name].present].tolist() for name in names]
        forms = {replace(changed[name], name=None) for name in names}
        if (
            len(forms) > 1
            or len({tuple(each[:1] if changed[names[0]].shared else each) for each in values}) > 1
        ):
            changed |= {name: replace(changed[name], name=None) for name in names}

    def part_of(part: Any) -> Any:
        if isinstance(part, Layer):
            return replace(part, **{kind: changed[f"{part.name}_{kind}"] for kind in part.kinds})
        if part.source == OBSERVATION:
            return (
                replace(part, weights=_widened(part.weights, 0)) if isinstance(part.weights, Genes) else part
            )
        return replace(part, weights=changed[part.name])

    options = {name: value for name, value in vars(network).items() if name != "parts"}
    return Network(*map(part_of, network.parts), **options)


def _holding(parameter: Parameter, mirrored: bool) -> Any:
    genes, values, present = parameter.declared, parameter.values[0], parameter.present
    if not isinstance(genes, Genes):
        return genes if (values == genes)[present].all() else values
    if genes.shared and len(set(values[present])) > 1:
        genes = replace(genes, shared=False)
    is_symmetric = (values == np.flip(values))[present & np.flip(present)].all()
    if (mirrored if genes.mirrored is None else genes.mirrored) and not is_symmetric:
        genes = replace(genes, mirrored=False)
    return _widened(genes, *values[present].tolist())


def _widened(genes: Genes, *values: float) -> Genes:
    return replace(genes, low=min([genes.low, *values]), high=max([genes.high, *values]))
