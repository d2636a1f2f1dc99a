"""An analysis as one HTML page, and as JSON data."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib.metadata import version
from typing import Any

import numpy as np

from ...core.arrays import json_data
from ..page import page_html, pictures_html, table_html
from . import figures, gait_figures
from .attractors import Irregular, kind_of
from .bifurcations import Bifurcation
from .findings import STARTS, Findings
from .gait import MOST_DISSECTED
from .orbits import Orbit
from .sentences import counted, listed, of_body, of_dynamics

TITLE = "Analysis of a circuit"
_DPI = 110
_MOST_ROWS, _MOST_NUMBERS = 50, 6
# With more equilibria than this, or more sensors, a page draws diagrams only of what it is asked for.
_MOST_FOLLOWED, _MOST_SENSORS = 250, 4


def equilibria_rows(found: Findings) -> list[dict[str, Any]]:
    """Return a table of the equilibria, the stable ones first."""
    return [
        {
            "Kind": each.kind,
            "State": _numbers(each.state),
            "Eigenvalues": _numbers(each.eigenvalues),
            f"In steps of {found.body.dt:g}": "stable"
            if each.is_stable_in_steps(found.body.dt)
            else "unstable",
        }
        for each in sorted(found.equilibria, key=lambda each: not each.stable)[:_MOST_ROWS]
    ]


def cycles_rows(found: Findings) -> list[dict[str, Any]]:
    """Return a table of the limit cycles."""
    return [
        {
            "Cycle": each.stability,
            "Period": f"{each.period:.6g}",
            "Floquet multipliers": _numbers(each.multipliers.round(8)),
            "Neurons switch": ", ".join(map(str, each.switches[:24])) + ", …" * (len(each.switches) > 24)
            or "never",
        }
        for each in found.cycles[:_MOST_ROWS]
    ]


def report_html(found: Findings, origin: str, parameters: Sequence[str] | None) -> str:
    """Return the page. `origin` says where the circuit is from."""
    return page_html(f"{TITLE}: {origin}" if origin else TITLE, _parts(found, parameters))


def report_data(found: Findings, parameters: Sequence[str] | None) -> dict[str, Any]:
    """Return the page's numbers, as strict JSON data."""
    dt, end, orbit = found.body.dt, found.attractor, found.orbit
    curves = [found.input_output(i + 1) for i in range(found.network.neurons)]
    data = {
        "summary": of_dynamics(found) + of_body(found),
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
        "bifurcations": [_bifurcation_data(found.bifurcation(name)) for name in _varied(found, parameters)],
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


def _varied(found: Findings, parameters: Sequence[str] | None) -> list[str]:
    """Return what bifurcation diagrams are over: what the body varies, and the parameters, or else a bias."""
    network, given = found.network, [parameters] if isinstance(parameters, str) else parameters or ()
    chosen = [found.checked_parameter(name) for name in given]
    if len(found.equilibria) > _MOST_FOLLOWED or network.neurons > MOST_DISSECTED:
        return chosen
    felt = list(found.orbit.inputs if found.orbit else ())[:_MOST_SENSORS]
    return list(dict.fromkeys(felt + chosen)) or [f"bias_{_first_neuron(found)}"]


def _first_neuron(found: Findings) -> int:
    return 1 + min(range(found.network.neurons), key=found.network.is_silenced)


def _parts(found: Findings, parameters: Sequence[str] | None) -> Iterator[str]:
    body, n, varied = found.body, found.network.neurons, _varied(found, parameters)
    yield from (
        _paragraph(" ".join(each)) for each in (of_dynamics(found), of_body(found), body.notes()) if each
    )
    yield _pictures(
        (figures.circuit_figure(found), "The circuit. τ is a neuron's time constant, and θ its bias."),
        (figures.switching_figure(found), "When each neuron is on. In a cycle, the switches are numbered."),
    )

    yield "<h2>The continuous equations</h2>"
    yield _paragraph(
        "These are τ·dy/dt = −y + Σ w·σ(gain·(y + θ)) + input, with no body and constant inputs. "
        "Euler steps have the same equilibria, but not always the same stability. "
        "Cycles were sought from over "
        f"{round(STARTS * found.effort):,} starts, which proves none absent."
    )
    yield _table(equilibria_rows(found), len(found.equilibria))
    yield _table(cycles_rows(found), len(found.cycles))
    view = "The phase portrait" + ", projected onto pairs of neurons" * (n > 2)
    yield _pictures((figures.portrait_figure(found), f"{view}."))
    # Many diagrams get one panel each.
    shown = None if len(varied) <= 2 else [_first_neuron(found)]
    yield _pictures(
        *((figures.bifurcation_figure(found, name, neurons=shown), _caption(found, name)) for name in varied)
    )
    if not varied:
        yield _paragraph("So large a circuit gets a bifurcation diagram only if a parameter is named.")
    some = f"The first {figures.MOST_PANELS} neurons'" if n > figures.MOST_PANELS else "Each neuron's"
    caption = f"{some} steady output against the input from all but itself, with the orbit on top."
    yield _pictures((figures.input_output_figure(found), caption))

    yield f"<h2>What matters to the {escape(body.score_name)}</h2>"
    measures = listed(f"{name.replace('_', ' ')} {value:.4g}" for name, value in found.measures.items())
    yield _paragraph(
        f"All of this is in the body, in Euler steps of {body.dt:g}. Intact, it has: {measures}."
    )
    if n > MOST_DISSECTED:
        yield _paragraph(f"With over {MOST_DISSECTED} neurons, connections are not cut or swept one by one.")
    noises = " A gene runs from −1 to 1." + body.is_open * (
        " Noise in the neurons adds that deviation times √dt to each state in a step, and the first states "
        "are shifted within ± the spread."
    )
    if found.lesions:
        yield _pictures(
            (gait_figures.lesions_figure(found), "Each part lesioned in turn, from the start."),
            (gait_figures.sweeps_figure(found), "Each parameter varied in turn, while the others stay."),
        )
    yield _pictures((gait_figures.robustness_figure(found), f"Disturbances.{noises}"))
    yield _paragraph(f"Made by evowalk {version('evowalk')}.")


def _caption(found: Findings, name: str) -> str:
    diagram, over = found.bifurcation(name), figures.spoken(name, found)
    points = listed(
        f"a {each.kind}{' point' * (each.kind != 'fold')} at {each.value:.4g}" for each in diagram.points
    )
    span = f"From {diagram.low:.3g} to {diagram.high:.3g} there is {points or 'no bifurcation'}."
    sampled = "" if diagram.is_complete else " The equilibria are only sampled."
    return f"Equilibria against the {over[0].lower()}{over[1:]}. {span}{sampled}".replace(" -", " −")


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


def _numbers(values: Any) -> str:
    """Write a complex pair once."""
    words = [
        f"{each.real:z.4g}" + (f" ± {each.imag:.4g}i" if each.imag else "")
        for each in values
        if each.imag >= 0
    ]
    return ", ".join(words[:_MOST_NUMBERS] + ["…"] * (len(words) > _MOST_NUMBERS)).replace("-", "−")


def _paragraph(text: str) -> str:
    return f"<p>{escape(text.replace(' -', ' −'))}</p>"


def _pictures(*pictures: Any) -> str:
    return pictures_html(pictures, _DPI)


def _table(rows: list[dict[str, Any]], total: int) -> str:
    rest = (
        _paragraph(f"The JSON data has {counted(total - len(rows), 'more row')}.")
        if total > len(rows)
        else ""
    )
    return table_html(rows[0], (row.values() for row in rows)) + rest if rows else ""
