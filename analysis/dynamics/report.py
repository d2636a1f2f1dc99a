"""An analysis as one HTML page."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib.metadata import version
from typing import Any

from ...envs.embodied import BIASES, GAINS, TIME_CONSTANTS, WEIGHTS
from ..page import page_html, pictures_html, table_html
from .bifurcation_figures import bifurcation_figure
from .drawing import spoken
from .findings import STARTS, Findings
from .gait import MOST_DISSECTED
from .gait_figures import lesions_figure, robustness_figure, sweeps_figure
from .neuron_figures import MOST_PANELS, circuit_figure, input_output_figure, switching_figure
from .portrait_figures import portrait_figure
from .report_data import first_neuron, varied
from .sentences import counted, listed, paragraphs

TITLE = "Analysis of a circuit"
_DPI = 110
_MOST_ROWS, _MOST_NUMBERS = 50, 6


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


def _parts(found: Findings, parameters: Sequence[str] | None) -> Iterator[str]:
    body, n, names = found.body, found.network.neurons, varied(found, parameters)
    yield from (_paragraph(" ".join(each)) for each in paragraphs(found))
    yield _pictures(
        (circuit_figure(found), "The circuit. τ is a neuron's time constant, and θ its bias."),
        (switching_figure(found), "When each neuron is on. In a cycle, the switches are numbered."),
    )
    if n <= MOST_DISSECTED:
        yield f"<details><summary>All its parameters</summary>{_table(_parameter_rows(found), n)}</details>"

    yield "<h2>The continuous equations</h2>"
    yield _paragraph(
        "These are τ·dy/dt = −y + Σ w·σ(gain·(y + θ)) + input, with no body and constant inputs. "
        "Euler steps have the same equilibria, but not always the same stability. "
        f"Cycles were sought from over {round(STARTS * found.effort):,} starts, so one that draws few states "
        "to it may be missed."
    )
    yield _table(equilibria_rows(found), len(found.equilibria))
    yield _table(cycles_rows(found), len(found.cycles))
    view = "The phase portrait" + ", projected onto pairs of neurons" * (n > 2)
    yield _pictures((portrait_figure(found), f"{view}."))
    # Many diagrams get one panel each.
    shown = None if len(names) <= 2 else [first_neuron(found)]
    yield _pictures(
        *((bifurcation_figure(found, name, neurons=shown), _caption(found, name)) for name in names)
    )
    if not names:
        yield _paragraph("So large a circuit gets a bifurcation diagram only if a parameter is named.")
    some = f"The first {MOST_PANELS} neurons'" if n > MOST_PANELS else "Each neuron's"
    caption = f"{some} steady output against the input from all but itself, with the orbit on top."
    yield _pictures((input_output_figure(found), caption))

    yield f"<h2>What matters to the {escape(body.score_name)}</h2>"
    named = {name.replace("_", " "): value for name, value in found.measures.items()}
    intact = {body.score_name: found.score} | named
    yield _paragraph(f"All of this is in the body, in Euler steps of {body.dt:g}. The intact circuit has:")
    yield _table([{name.capitalize(): _numbers([value]) for name, value in intact.items()}], 1)
    if n > MOST_DISSECTED:
        yield _paragraph(f"With over {MOST_DISSECTED} neurons, connections are not cut or swept one by one.")
    noises = " A gene runs from −1 to 1." + body.is_open * (
        " Noise in the neurons adds that deviation times √dt to each state in a step, and the first states "
        "are shifted within ± the spread."
    )
    if found.lesions:
        yield _pictures(
            (lesions_figure(found), "Each part lesioned in turn, from the start."),
            (sweeps_figure(found), "Each parameter varied in turn, while the others stay."),
        )
    yield _pictures((robustness_figure(found), f"Disturbances.{noises}"))
    yield _paragraph(f"Made by evowalk {version('evowalk')}.")


def _caption(found: Findings, name: str) -> str:
    diagram, over = found.bifurcation(name), spoken(name, found)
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
    network = found.network
    sources = [*range(1, network.neurons + 1), *network.sensors]
    rows = {"τ": TIME_CONSTANTS, "θ": BIASES, "Gain": GAINS}
    rows |= {f"From {source}".replace("_", " "): row for row, source in enumerate(sources, WEIGHTS)}
    return [
        {"Neuron": i + 1}
        | {name: "–" if network.is_silenced(i) else _numbers([column[row]]) for name, row in rows.items()}
        for i, column in enumerate(network.table.T)
    ]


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
