"""The numbers of a circuit's report, as JSON data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import json_data
from ...core.errors import InputError
from .attractors import Aperiodic, kind_of
from .bifurcations import Bifurcation
from .findings import Findings
from .orbits import Orbit
from .summary import describe_body, describe_dynamics, notes

# With more equilibria, sensors or neurons than these, a report follows only what it is asked for.
_MAX_FOLLOWED, _MAX_SENSORS = 250, 4
MAX_DETAILED_NEURONS = 30
# Beyond this, a diagram takes seconds, so only one of many sensors gets one.
_QUICK_NEURONS = 14


def report_json(found: Findings, parameters: Sequence[str] | None, chart: Sequence[str] | None) -> Any:
    """Return the page's numbers, as strict JSON data."""
    names, pair = bifurcation_parameters(found, parameters), chart_parameters(found, chart)
    data = {
        "summary": describe_body(found) + describe_dynamics(found),
        "notes": notes(found),
        "neurons": found.network.names,
        "parameters": found.parameters,
        **(_dynamics_data(found, names) if found.network.neurons else {}),
        "oscillation": found.oscillation(*pair)._asdict() if pair else None,
        "in_body": {
            "dt": found.body.dt,
            "trials": found.body.trials,
            "score_name": found.body.score_name,
            "score": found.score,
            "measures": found.measures,
            "orbit": found.orbit and _orbit_data(found.orbit),
            "lesions": [each._asdict() for each in found.lesions],
            "sweeps": {name: curve._asdict() for name, curve in found.sweeps.items()},
            "robustness": {name: curve._asdict() for name, curve in found.robustness.items()},
        },
    }
    return json_data(data)


def _dynamics_data(found: Findings, parameters: list[str]) -> dict[str, Any]:
    dt, end = found.body.dt, found.attractor
    curves = [found.input_output(i + 1) for i in range(found.network.neurons)]
    return {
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
        "bifurcations": [_bifurcation_data(found.bifurcation(name)) for name in parameters],
    }


def bifurcation_parameters(found: Findings, parameters: Sequence[str] | None) -> list[str]:
    """Return the parameters that get a diagram: the body's inputs and those given or, if none, a bias."""
    given = [parameters] if isinstance(parameters, str) else parameters or ()
    chosen = [found.checked_parameter(name) for name in given]
    if not _is_small(found):
        return chosen
    inputs = found.orbit.inputs if found.orbit else {}
    most = 1 if len(inputs) > _MAX_SENSORS and found.network.neurons > _QUICK_NEURONS else _MAX_SENSORS
    liveliest = sorted(inputs, key=lambda name: -np.std(inputs[name]))[:most]
    sensed = [name for name in inputs if name in liveliest]
    return list(dict.fromkeys(sensed + chosen)) or found.default_parameters[:1]


def chart_parameters(found: Findings, chart: Sequence[str] | None) -> list[str]:
    """Return the two parameters of the chart of oscillation: those given or, if it has a cycle, biases."""
    if chart is None:
        return found.default_parameters[:2] if _is_small(found) and found.cycles else []
    if isinstance(chart, str) or len(chart) not in (0, 2):
        raise InputError("chart", "name two parameters, such as bias_1 and bias_2")
    return [found.checked_parameter(name) for name in chart]


def _is_small(found: Findings) -> bool:
    return 0 < found.network.neurons <= MAX_DETAILED_NEURONS and len(found.equilibria) <= _MAX_FOLLOWED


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
