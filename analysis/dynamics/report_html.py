"""The tables and captions of a circuit's report. `report.html` lays them out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...envs.network_table import BIASES, GAINS, TIME_CONSTANTS, WEIGHTS
from ..page import render_page
from .bifurcation_figures import bifurcation_figure, oscillation_figure
from .figure_parts import parameter_label
from .findings import CHART_POINTS, STARTS, Findings
from .neuron_figures import MAX_PANELS
from .report_json import MAX_DETAILED_NEURONS, diagrams_and_chart
from .sensitivity import MAX_CONNECTIONS, is_detailed
from .summary import counted, listed, paragraphs, switch_names

TITLE = "Analysis of a circuit"
_MAX_ROWS, _MAX_NUMBERS = 50, 6


def equilibria_rows(found: Findings) -> list[dict[str, Any]]:
    """Return a table of the equilibria, the stable ones first."""
    dt, points = found.body.dt, found.equilibria if found.has("dynamics") else []
    return [
        {
            "Kind": each.kind,
            "State": _numbers(each.state),
            "Eigenvalues": _numbers(each.eigenvalues),
            f"In Euler steps of {dt:g}": "stable" if each.is_stable_in_steps(dt) else "unstable",
        }
        for each in sorted(points, key=lambda each: not each.stable)[:_MAX_ROWS]
    ]


def cycles_rows(found: Findings) -> list[dict[str, Any]]:
    """Return a table of the limit cycles."""
    return [
        {
            "Cycle": each.stability,
            "Period": f"{each.period:.6g}",
            "Floquet multipliers": _numbers(each.multipliers.round(8)),
            "Neurons switch": ", ".join(switch_names(found, each.switches[:24]))
            + ", …" * (len(each.switches) > 24)
            or "never",
        }
        for each in (found.cycles[:_MAX_ROWS] if found.has("dynamics") else ())
    ]


def report_html(
    found: Findings, origin: str, parameters: Sequence[str] | None, chart: Sequence[str] | None
) -> str:
    """Return the page. `origin` says where the circuit is from."""

    def diagram(name: str, count: int) -> tuple[Any, str]:
        shown = None if count <= 2 else [found.recurrent_first[0] + 1]  # Many diagrams get one panel each.
        return bifurcation_figure(found, name, neurons=shown), _caption(found, name)

    def oscillation(x: str, y: str, points: int) -> tuple[Any, str]:
        caption = f"Where it oscillates as two parameters vary, from a few starts at {points} values of each."
        finer = f" A chart that is named gets {CHART_POINTS}." * (points < CHART_POINTS)
        return oscillation_figure(found, x, y, points=points), caption + finer

    diagrams, charted = diagrams_and_chart(found, parameters, chart, diagram, oscillation)
    measures = {name.replace("_", " "): value for name, value in found.measures.items()}
    intact = {found.body.score_name: found.score} | measures
    return render_page(
        "dynamics/report.html",
        dpi=110,
        title=f"{TITLE}: {origin}" if origin else TITLE,
        found=found,
        paragraphs=paragraphs(found),
        parameters=_parameter_rows(found) if found.body.network.neurons <= MAX_DETAILED_NEURONS else [],
        starts=f"{round(STARTS * found.effort):,}",
        equilibria=equilibria_rows(found),
        cycles=cycles_rows(found),
        diagrams=diagrams,
        intact={name.capitalize(): _numbers([value]) for name, value in intact.items()},
        counted=counted,
        MAX_PANELS=MAX_PANELS,
        chart=charted,
        most_connections=None if is_detailed(found.body.network, found.is_chosen) else f"{MAX_CONNECTIONS:,}",
    )


def _caption(found: Findings, name: str) -> str:
    diagram, over = found.bifurcation(name), parameter_label(name, found)
    places: dict[str, list[str]] = {}
    for each in diagram.points:
        places.setdefault(each.kind + " point" * (each.kind != "fold"), []).append(f"{each.value:.4g}")
    points = "; ".join(f"{counted(len(at), kind)}, at {listed(at)}" for kind, at in places.items())
    span = f"From {diagram.low:.3g} to {diagram.high:.3g} they have {points or 'no bifurcation'}."
    sampled = "" if diagram.is_complete else " The equilibria are only sampled."
    moving = found.orbit.inputs if found.orbit else {}
    held = " Other inputs are held still for them, but vary along the orbit." * (
        name in moving and len(moving) > 1
    )
    sampled += " Cycles were sought from a few starts at each value." * (name not in moving)
    return f"Equilibria against the {over[0].lower()}{over[1:]}.{held} {span}{sampled}".replace(" -", " −")


def _parameter_rows(found: Findings) -> list[dict[str, Any]]:
    network = found.body.network
    rows = {"τ": TIME_CONSTANTS, "θ": BIASES, "Gain": GAINS}
    for row, source in enumerate([*network.names, *network.sensors], WEIGHTS):
        rows[f"From {source}".replace("_", " ")] = row
    is_given = np.zeros(network.table.shape, bool)
    is_placed = network.parameters.rows >= 0
    is_given[GAINS] = is_given[network.parameters.rows[is_placed], network.parameters.columns[is_placed]] = (
        True
    )
    is_given &= np.isnan(network.levels)
    return [
        {"Neuron": network.names[i].replace("_", " ")}
        | {name: _numbers([column[row]]) if is_given[row, i] else "–" for name, row in rows.items()}
        for i, column in enumerate(network.table.T)
    ]


def _numbers(values: Any) -> str:
    """Write a complex pair once."""
    words = [
        f"{each.real:z.4g}" + (f" ± {each.imag:.4g}i" if each.imag else "")
        for each in values
        if each.imag >= 0
    ]
    return ", ".join(words[:_MAX_NUMBERS] + ["…"] * (len(words) > _MAX_NUMBERS)).replace("-", "−")
