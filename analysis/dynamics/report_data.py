"""An analysis as JSON data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import json_data
from .attractors import Irregular, kind_of
from .bifurcations import Bifurcation
from .findings import Findings
from .gait import MOST_DISSECTED
from .orbits import Orbit
from .sentences import of_body, of_dynamics

# With more equilibria than this, or more sensors, a report follows only what it is asked for.
_MOST_FOLLOWED, _MOST_SENSORS = 250, 4


def report_data(found: Findings, parameters: Sequence[str] | None) -> dict[str, Any]:
    """Return the page's numbers, as strict JSON data."""
    dt, end, orbit = found.body.dt, found.attractor, found.orbit
    curves = [found.input_output(i + 1) for i in range(found.network.neurons)]
    data = {
        "summary": of_body(found) + of_dynamics(found),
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
        "lyapunov_error": end.error if isinstance(end, Irregular) else 0.0,
        "bistable_inputs": [curve.folds for curve in curves],
        "bifurcations": [_bifurcation_data(found.bifurcation(name)) for name in varied(found, parameters)],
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


def varied(found: Findings, parameters: Sequence[str] | None) -> list[str]:
    """Return what bifurcation diagrams are over: what the body varies, and the parameters, or else a bias."""
    network, given = found.network, [parameters] if isinstance(parameters, str) else parameters or ()
    chosen = [found.checked_parameter(name) for name in given]
    if len(found.equilibria) > _MOST_FOLLOWED or network.neurons > MOST_DISSECTED:
        return chosen
    felt = list(found.orbit.inputs if found.orbit else ())[:_MOST_SENSORS]
    return list(dict.fromkeys(felt + chosen)) or [f"bias_{first_neuron(found)}"]


def first_neuron(found: Findings) -> int:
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
