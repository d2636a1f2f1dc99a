"""The numbers of a circuit's report, as JSON data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import json_data
from .attractors import Aperiodic, kind_of
from .bifurcations import Bifurcation
from .findings import Findings
from .orbits import Orbit
from .sensitivity import MAX_DETAILED_NEURONS
from .summary import describe_body, describe_dynamics

# With more equilibria than this, or more sensors, a report follows only what it is asked for.
_MAX_FOLLOWED, _MAX_SENSORS = 250, 4


def report_json(found: Findings, parameters: Sequence[str] | None) -> dict[str, Any]:
    """Return the page's numbers, as strict JSON data."""
    dt, end, orbit = found.body.dt, found.attractor, found.orbit
    curves = [found.input_output(i + 1) for i in range(found.network.neurons)]
    data = {
        "summary": describe_body(found) + describe_dynamics(found),
        "notes": found.body.notes(),
        "parameters": found.parameters,
        "equilibria": [
            vars(each)
            | {"eigenvalues": _pairs(each.eigenvalues), "stable": each.stable}
            | {"stable_in_steps": each.is_stable_in_steps(dt)}
            for each in found.equilibria
        ],
        "is_complete": found.is_complete,
        "cycles": [
            _orbit_data(each)
            | {"stable": each.stable, "stability": each.stability, "multipliers": _pairs(each.multipliers)}
            for each in found.cycles
        ],
        "attractor": kind_of(end),
        "lyapunov": found.lyapunov,
        "lyapunov_error": end.error if isinstance(end, Aperiodic) else 0.0,
        "bistable_inputs": [curve.folds for curve in curves],
        "bifurcations": [
            _bifurcation_data(found.bifurcation(name)) for name in bifurcation_parameters(found, parameters)
        ],
        "in_body": {
            "dt": dt,
            "score_name": found.body.score_name,
            "score": found.score,
            "measures": found.measures,
            "orbit": orbit and _orbit_data(orbit),
            "lesions": [each._asdict() for each in found.lesions],
            "sweeps": {name: curve._asdict() for name, curve in found.sweeps.items()},
            "robustness": {name: curve._asdict() for name, curve in found.robustness.items()},
        },
    }
    return json_data(data)


def bifurcation_parameters(found: Findings, parameters: Sequence[str] | None) -> list[str]:
    """Return the parameters that get a diagram: the body's inputs and those given or, if none, a bias."""
    network, given = found.network, [parameters] if isinstance(parameters, str) else parameters or ()
    chosen = [found.checked_parameter(name) for name in given]
    if len(found.equilibria) > _MAX_FOLLOWED or network.neurons > MAX_DETAILED_NEURONS:
        return chosen
    sensed = list(found.orbit.inputs if found.orbit else ())[:_MAX_SENSORS]
    return list(dict.fromkeys(sensed + chosen)) or [f"bias_{first_neuron(found)}"]


def first_neuron(found: Findings) -> int:
    """Return the number of the first neuron that is not lesioned."""
    return 1 + min(range(found.network.neurons), key=found.network.is_silenced)


def _orbit_data(orbit: Orbit) -> dict[str, Any]:
    switches = [each._asdict() for each in orbit.switches] if orbit.period else []
    ranges = {"least_states": orbit.states.min(0), "greatest_states": orbit.states.max(0)}
    return {"period": orbit.period, "state": orbit.states[0], "switches": switches} | ranges


def _bifurcation_data(diagram: Bifurcation) -> dict[str, Any]:
    data = {name: getattr(diagram, name) for name in ("parameter", "low", "high", "is_complete")}
    return data | {
        name: [each._asdict() for each in getattr(diagram, name)] for name in ("points", "branches")
    }


def _pairs(values: Any) -> Any:
    return np.column_stack([values.real, values.imag])
