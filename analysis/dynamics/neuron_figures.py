"""Figures of a circuit's neurons: how they are wired, what each makes of its input, and when they switch."""

from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from ...core.arrays import FloatArray
from ...envs.diagram import network_figure
from ...envs.rendering.style import (
    BLUE,
    INK,
    new_figure,
    style_axes,
)
from .attractors import Aperiodic
from .cycles import Cycle
from .equations import Equilibrium
from .figure_parts import (
    MAX_DRAWN_STEPS,
    Neurons,
    chosen_neurons,
    draw_branch,
    draw_orbit,
    new_grid,
    with_legend,
)
from .findings import Findings
from .orbits import REST_AMPLITUDE, Orbit

MAX_PANELS = 30
_MAX_SWITCHES = 24


def circuit_figure(found: Findings) -> Figure:
    """Draw the circuit's diagram."""
    return network_figure(found.body.network)


def input_output_figure(found: Findings, neurons: Neurons = None) -> Figure:
    """Draw each neuron's steady output against its input from all but itself, with its orbit on top."""
    shown, orbit = chosen_neurons(found, neurons, MAX_PANELS), _long_term_orbit(found)
    figure, panels = new_grid(len(shown), 3 if len(shown) <= 6 else 4, sharey=True)
    for axes, i in zip(panels, shown, strict=True):
        curve = found.input_output(i + 1)
        draw_branch(axes, curve.inputs, curve.outputs, curve.stable)
        bend = curve.inputs[np.abs(curve.outputs - 0.5) < 0.48]
        sensed = _synaptic_inputs(found, orbit, i)[-MAX_DRAWN_STEPS:]
        draw_orbit(axes, orbit, sensed, orbit.outputs[-MAX_DRAWN_STEPS:, i], orbit is found.orbit)
        low, high = np.percentile([*sensed, *bend[np.abs(bend) < 1e3]], [0, 100])
        margin = 0.08 * (high - low) + 0.1
        style_axes(
            axes,
            f"Input to {found.network.units[i].label}",
            "Output" if axes.yaxis.get_tick_params()["labelleft"] else "",
        )
        axes.set(xlim=(low - margin, high + margin), ylim=(-0.05, 1.05))
        axes.set_title(_role(found, i), fontsize=10)
    return with_legend(figure, {"Stable equilibria": "Steady output", "Unstable equilibria": "Unstable"})


def switching_figure(found: Findings, cycle: Cycle | None = None) -> Figure:
    """Draw each neuron's output through one cycle, and number the switches.

    Args:
        cycle: One of `cycles`. By default it is the cycle in the body or, without one, an attractor.
    """
    orbit, n = cycle or _long_term_orbit(found), found.network.neurons
    times, outputs, switches = orbit.times - orbit.times[0], orbit.outputs, orbit.switches
    zero, lead = orbit.times[0], 0.04 * (orbit.period or 0)
    if orbit.period:
        # From a little before the first switch.
        zero = switches[0].time if switches else zero
        times = (orbit.times[:-1] - zero + lead) % orbit.period - lead
        times, outputs = np.sort(times), outputs[:-1][np.argsort(times)]
    elif len(switches) > (most := max(_MAX_SWITCHES, 8 * n)):
        times, outputs = (each[orbit.times < switches[most].time] for each in (times, outputs))
    figure = new_figure(6, 4.6 if n <= 12 else min(0.3 * n, 12))
    source = "In the body" if orbit is found.orbit else "Continuous equations"
    axes = style_axes(figure.add_subplot(), "Time", "Output of each neuron, from 0 to 1")
    motion = "at rest" if orbit.size < REST_AMPLITUDE else "no exact cycle"
    source += f", trial 1 of {found.body.trials:,}" * (orbit is found.orbit and found.body.trials > 1)
    axes.set_title(f"{source}: {f'period {orbit.period:.4g}' if orbit.period else motion}", fontsize=10)
    bases = -1.35 * np.arange(n)
    for base, output in zip(bases, outputs.T, strict=True):
        axes.fill_between(
            times, base, base + output, output > 0.5, color=BLUE, alpha=0.2, linewidth=0, label="On"
        )
        axes.axhspan(base, base + 1, color="#F4F4F4", linewidth=0, zorder=0)
        axes.plot(times, base + output, color=BLUE, linewidth=1.3)
    disc = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": INK, "linewidth": 0.6}
    for number, each in enumerate(switches if orbit.period and len(switches) <= _MAX_SWITCHES else [], 1):
        place = (each.time - zero + lead) % (orbit.period or 1) - lead, bases[each.neuron - 1] + 0.5
        axes.text(*place, str(number), ha="center", va="center", fontsize=8, bbox=disc)
    names = [
        f"{name}\n{fill(_role(found, i), 10) * (n <= 6)}".strip().replace("_", " ")
        for i, name in enumerate(found.network.names)
    ]
    axes.set_yticks(bases + 0.5, names)
    axes.set(xlim=(times[0], max(times[-1], times[0] + 1e-9)), ylim=(bases[-1] - 0.15, 1.15))
    axes.grid(False, axis="y")
    return with_legend(figure, {"On": "On: above ½"})


def _role(found: Findings, i: int) -> str:
    return found.network.units[i].treatment or found.network.roles[i]


def _long_term_orbit(found: Findings) -> Orbit:
    """Return the orbit in the body, unless it is unknown, or at rest while the equations have a cycle."""
    if found.orbit and (found.orbit.size > REST_AMPLITUDE or not (found.has("dynamics") and found.cycles)):
        return found.orbit
    if found.cycles:
        return found.cycles[0]
    if not isinstance(end := found.attractor, Equilibrium):
        return end.orbit if isinstance(end, Aperiodic) else end
    states = np.tile(end.state, (2, 1))
    return Orbit(np.arange(2.0), states, found.equations.outputs(states))


def _synaptic_inputs(found: Findings, orbit: Orbit, i: int) -> FloatArray:
    """Return what a neuron gets from all but itself. Modulation of its own connection counts as input."""
    network, least = found.network, found.network.least_outputs
    outputs = least + (1 - least) * orbit.outputs
    read = {
        name: orbit.inputs.get(name, np.full(len(outputs), value)) for name, value in found.inputs.items()
    }
    total = np.column_stack([outputs, *(read[name] for name in network.sensors)]) @ network.weights[:, i]
    total += 0 if orbit is found.orbit else read[f"input_{network.names[i]}"]
    return read["modulation"] * total - found.inputs["modulation"] * network.weights[i, i] * outputs[:, i]
