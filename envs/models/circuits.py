"""Turns a model's genome into a `Circuit`, and a circuit into a genome."""

import logging
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.genome import of_task
from ..walker.circuit import Circuit
from .fitting import fitted, parameters_in, require_ctrnn
from .genome import Genome
from .network import OBSERVATION, Genes

_log = logging.getLogger("evowalk")


def to_circuit(model: Any, genome: Any) -> Circuit:
    """Return a genome's network, without what `lesions` and the like do to it."""
    layout = _layout(model)
    wiring, rows = layout.program.wiring, layout.parameters(layout.checked(genome))[layout.own :]
    require_ctrnn(wiring.network)
    n, (sources, targets, weight_rows, _) = wiring.network.size, wiring.connections()
    sensed = weight_rows[sources >= n]
    if rows[sensed[wiring.gene_of[sensed] >= 0]].any():
        raise InputError("network", "a circuit has no place for its evolved sensor weights; save its policy")
    if layout.own:
        _log.warning("A circuit holds only the network, without %s.", ", ".join(model.genome))
    weights = np.zeros((n + layout.program.inputs, n))
    np.add.at(weights, (sources, targets), rows[weight_rows])
    taus, biases, gains = (
        rows[wiring.neuron_rows(f"{{}}_{kind}")] for kind in ("time_constants", "biases", "gains")
    )
    zero = wiring.network.outputs_start_at_zero
    return Circuit(taus, biases, weights[:n], gains=gains, outputs_start_at_zero=zero)


def from_circuit(model: Any, circuit: Circuit) -> tuple[Any, FloatArray]:
    """Return the model, fitted to a circuit if it must be, and the genome that stands for the circuit."""
    model = model.replace(fitted_circuit=()) if model.fitted_circuit else model
    wiring = _layout(model).program.wiring
    if circuit.has_sensor:
        raise InputError("circuit", "it has weights for the walker's sensors; give one without")
    if circuit.outputs_start_at_zero and not wiring.network.outputs_start_at_zero:
        raise InputError("circuit", "its outputs start at 0; give the Network outputs_start_at_zero=True")
    table = np.vstack([circuit.time_constants, circuit.biases, circuit.gains, circuit.weights])
    if (network := fitted(wiring, table)) != wiring.network:
        model = model.replace(fitted_circuit=table.tolist())
        _report_changes(wiring.network, network)
    layout = _layout(model)
    wiring, rows = layout.program.wiring, layout.parameters(np.zeros(layout.size))
    for name, parameter in parameters_in(table, wiring).items():
        rows[layout.own + wiring.rows_of(name)] = parameter.values.ravel()
    for link in network.links:
        if link.source == OBSERVATION and isinstance(link.weights, Genes):
            rows[layout.own + wiring.rows_of(link.name)] = 0
            _log.warning("A circuit has no %s, so they are 0.", link.name.lstrip("_"))
    if layout.own:
        _log.warning(
            "A circuit has no %s, so they are at the middle of their ranges.", ", ".join(model.genome)
        )
    genome = layout.genome_for(rows)
    if not np.allclose(layout.parameters(genome), rows, rtol=1e-9, atol=1e-9, equal_nan=True):
        raise InputError(
            "circuit", "no genome stands for it; narrow the network's ranges, or share fewer genes"
        )
    return model, of_task(genome, model)


def _layout(model: Any) -> Genome:
    if hasattr(model, "control"):
        raise InputError("task", "this model has a `control` of its own; for circuits, declare its `network`")
    # Gated, so that every parameter has rows.
    return Genome(model, gated=True)


def _report_changes(declared: Any, changed: Any) -> None:
    for old, new in zip(declared.parts, changed.parts, strict=True):
        for kind in getattr(old, "kinds", ["weights"]):
            if (before := getattr(old, kind)) != (after := getattr(new, kind)):
                _log.warning(
                    "To hold the circuit, the %s of '%s' %s.",
                    kind,
                    old.name.lstrip("_"),
                    _change(before, after),
                )


def _change(before: Any, after: Any) -> str:
    if not isinstance(before, Genes):
        return "are fixed at its values"
    changes = {
        f"range from {after.low:g} to {after.high:g}": (before.low, before.high) != (after.low, after.high),
        "are no longer shared": (before.shared, before.name) != (after.shared, after.name),
        "are no longer mirrored": before.mirrored != after.mirrored,
    }
    return " and ".join(change for change, holds in changes.items() if holds)
