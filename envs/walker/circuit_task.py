"""Makes the task that suits a given circuit: to walk it as it is written, or to start a search from it."""

import logging
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.problem import TRIAL_FIELDS, TaskSpec
from .circuit import Circuit
from .spec import WalkerSpec

# The fields that bear on a circuit's walk, and that its file does not hold.
WALK_FIELDS = WalkerSpec.model_fields.keys() - {
    *("kind", *TRIAL_FIELDS, *WalkerSpec.layout_fields),
    *("min_time_constant", "max_time_constant", "max_bias", "max_weight", "max_sensor_weight"),
}

_log = logging.getLogger("evowalk")


def task_for(circuit: Circuit, changes: dict[str, Any]) -> WalkerSpec:
    """Return the default task with the circuit's neurons and sensors, and with the user's changes."""
    task = WalkerSpec.parse({"motors": changes.get("motors", 3)})
    task = task.replace(**circuit.task_fields(task)).for_replay(**changes)
    for name in sorted(changes.keys() - {*WALK_FIELDS, "kind"}):
        raise InputError(name, "a circuit is run as written, so this field has no effect; leave it out")
    return task


def start_from(circuit: Circuit, task: TaskSpec | None = None) -> tuple[Any, FloatArray]:
    """Return `task` fitted to a circuit, and the genome that behaves as the circuit does, up to rounding.

    A neuron's gain is folded into its bias and incoming weights. The task takes the circuit's size, and
    a range that is too narrow is widened, with a notice. Nothing is clipped.

    Raises:
        InputError: The circuit needs a change to a field that `task` sets, or a range beyond the limits.
    """
    task = task or WalkerSpec.parse({})
    if hasattr(task, "from_circuit"):
        return task.from_circuit(circuit)
    if not isinstance(task, WalkerSpec):
        raise InputError(
            "task", f"a circuit starts a search of the walker or a model only; this task is '{task.kind}'"
        )
    rows = circuit.parameters().reshape(-1, circuit.neurons)
    with np.errstate(over="ignore"):  # Infinity is refused below, as too wide a range.
        rows[1:] *= circuit.gains
    ranges = {
        "min_time_constant": min(task.min_time_constant, rows[0].min()),
        "max_time_constant": max(task.max_time_constant, rows[0].max()),
        "max_bias": max(task.max_bias, np.abs(rows[1]).max()),
        "max_weight": max(task.max_weight, np.abs(rows[2:-3]).max()),
        "max_sensor_weight": max(task.max_sensor_weight, np.abs(rows[-3:]).max()),
    }
    needs = {name: float(value) for name, value in ranges.items()} | circuit.task_fields(task)
    needs["outputs_start_at_zero"] = task.outputs_start_at_zero or circuit.outputs_start_at_zero
    fitted = _adjusted(task, needs)
    (scales, offsets), values = fitted.gene_map, rows.ravel()[fitted.has_gene]
    genome = np.divide(values - offsets, scales, out=np.zeros(fitted.genes), where=scales > 0)
    return fitted, genome.clip(-1, 1)  # The end of a range can round to just past 1.


def _adjusted(task: WalkerSpec, needs: dict[str, float]) -> WalkerSpec:
    changes = {name: value for name, value in needs.items() if value != getattr(task, name)}
    for name in sorted(changes.keys() & task.model_fields_set):
        raise InputError(
            f"task.{name}", f"the circuit needs {changes[name]}, not {getattr(task, name)}; leave it unset"
        )
    try:
        fitted = task.replace(**changes)
    except InputError as error:
        raise InputError(f"task.{error.field}", f"no search can hold this circuit: {error.reason}") from None
    for name, value in changes.items():
        _log.info("task.%s is %g, not %g, so that it holds the circuit.", name, value, getattr(task, name))
    return fitted
