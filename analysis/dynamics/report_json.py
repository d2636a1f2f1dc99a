"""The numbers of a circuit's report, as JSON data."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import json_data
from ...core.errors import InputError
from .attractors import Aperiodic, kind_of
from .bifurcations import Bifurcation
from .findings import CHART_POINTS, Findings
from .orbits import Orbit
from .sensitivity import Curve
from .summary import describe_body, describe_dynamics, notes

# With more equilibria, sensors or neurons than these, a report follows only what it is asked for.
_MAX_FOLLOWED, _MAX_SENSORS = 250, 4
MAX_DETAILED_NEURONS = 30
# Beyond this, a diagram takes seconds, so only one of many sensors gets one.
_QUICK_NEURONS = 14


def report_json(found: Findings, parameters: Sequence[str] | None, chart: Sequence[str] | None) -> Any:
    """Return the page's numbers, as strict JSON data."""
    diagrams, charted = diagrams_and_chart(
        found,
        parameters,
        chart,
        lambda name, _: _bifurcation_data(found.bifurcation(name)),
        lambda x, y, points: found.oscillation(x, y, points=points)._asdict(),
    )
    data = {
        "summary": describe_body(found) + describe_dynamics(found),
        "notes": notes(found),
        "neurons": found.network.names,
        "parameters": found.parameters,
        "left_out": found.budget.left_out,
        **(_dynamics_data(found) if found.has("dynamics") else {}),
        "bifurcations": diagrams,
        "oscillation": charted,
        "in_body": {
            "dt": found.body.dt,
            "trials": found.body.trials,
            "score_name": found.body.score_name,
            "score": found.score,
            "measures": found.measures,
            "orbit": found.orbit and _orbit_data(found.orbit),
            "lesions": [each._asdict() for each in found.lesions] if found.has("lesions") else None,
            "sweeps": _curves_data(found.sweeps) if found.has("sweeps") else None,
            "robustness": _curves_data(found.robustness) if found.has("robustness") else None,
        },
    }
    return json_data(data)


def _curves_data(curves: dict[str, Curve]) -> dict[str, Any]:
    return {name: curve._asdict() for name, curve in curves.items()}


def _dynamics_data(found: Findings) -> dict[str, Any]:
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
    }


def diagrams_and_chart(
    found: Findings,
    parameters: Sequence[str] | None,
    chart: Sequence[str] | None,
    make_diagram: Callable[[str, int], Any],
    make_chart: Callable[[str, str, int], Any],
) -> tuple[list[Any], Any]:
    """Compute the parts of a report that there is time for. Return its diagrams, and its chart or `None`.

    The body's inputs and the `parameters` get a diagram or, if there are none, a bias. Unless a `chart` is
    named, a circuit with a cycle gets one over two biases. Whatever is named takes as long as it needs.

    Args:
        make_diagram: Takes a parameter, and the number of diagrams.
        make_chart: Takes two parameters, and the number of values of each.
    """
    if chart is not None and (isinstance(chart, str) or len(chart) not in (0, 2)):
        raise InputError("chart", "name two parameters, such as bias_1 and bias_2")
    given = [parameters] if isinstance(parameters, str) else parameters or ()
    chosen, pair = (list(map(found.checked_parameter, names)) for names in (given, chart or ()))
    for part in ("dynamics", "lesions", "robustness", "sweeps"):
        found.has(part)
    is_small = found.network.neurons <= MAX_DETAILED_NEURONS and found.has("dynamics")
    is_small = is_small and len(found.equilibria) <= _MAX_FOLLOWED
    names = chosen
    if is_small:
        names = list(dict.fromkeys(_liveliest_inputs(found) + chosen)) or found.default_parameters[:1]
    diagrams = []
    for name in names:
        make = partial(make_diagram, name, len(names))
        diagrams.append(make() if name in chosen else found.budget.attempt(f"the diagram over {name}", make))
    charted = make_chart(pair[0], pair[1], CHART_POINTS) if pair else None
    if chart is None and is_small and found.cycles:
        x, y = found.default_parameters[:2]
        charted = found.budget.attempt("the chart", lambda: make_chart(x, y, found.affordable_points(x, y)))
    return list(filter(None, diagrams)), charted


def _liveliest_inputs(found: Findings) -> list[str]:
    inputs = found.orbit.inputs if found.orbit else {}
    most = 1 if len(inputs) > _MAX_SENSORS and found.network.neurons > _QUICK_NEURONS else _MAX_SENSORS
    liveliest = sorted(inputs, key=lambda name: -np.std(inputs[name]))[:most]
    return [name for name in inputs if name in liveliest]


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
