"""The oscillator's Matplotlib figures: its output against its target, and the diagram of its network."""

import math

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.problem import LONG_RUN_HORIZONS
from ..diagram import draw_connections
from ..rendering.panels import Columns, new_panels, plot_faintly, series_of, with_legends
from ..rendering.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    add_legend,
    new_figure,
    plain,
    style_axes,
    whole_numbers,
)
from .network import rhythm_measures, rollout
from .spec import OscillatorSpec

MAX_DRAWN_NEURONS = 40


def oscillation_figure(run: Columns, title: str) -> Figure:
    """Plot an oscillator's output against its target, and every neuron's activity."""
    figure, (signal, neurons) = new_panels(title, "step", {"signal": 3, "activity": 2})
    steps = run["step"]
    marker = "o" if len(steps) <= 60 else ""
    signal.plot(
        steps, run["target"], color=ORANGE, marker=marker, markersize=8, linewidth=2.5, label="target"
    )
    signal.plot(steps, run["output"], color=BLUE, marker=marker, markersize=4, linewidth=1.2, label="output")
    output, *hidden = series_of(run, "activity")
    neurons.plot(steps, output, color=BLUE, linewidth=1.2, label="output neuron")
    plot_faintly(neurons, steps, hidden, "hidden neurons")
    return with_legends(figure)


def rhythm_figure(spec: OscillatorSpec, genome: FloatArray) -> Figure:
    """Plot each joint against its target, in the first two cycles and in the last two of the long run."""
    joints, shown = spec.target.outputs, min(math.ceil(2 * spec.target.cycle), spec.length)
    run = rollout(genome, spec, LONG_RUN_HORIZONS * spec.length)
    steps = np.arange(1, len(run.target) + 1)
    targets, outputs = (np.reshape(values, (-1, joints)) for values in (run.target, run.outputs))
    offsets, spans = map(np.ravel, spec.target.units())
    figure = new_figure(8, 1.6 + 1.3 * joints)
    panels = figure.subplots(joints, 2, sharex="col", sharey="row", squeeze=False)
    for joint, name in enumerate(spec.target.names):
        for axes, part in zip(panels[joint], (slice(shown), slice(-shown, None)), strict=True):
            lines = axes.plot(steps[part], targets[part, joint], color=ORANGE, linewidth=3)
            lines += axes.plot(steps[part], outputs[part, joint], color=BLUE, linewidth=1.2)
            lines.append(axes.axhline(targets[:, joint].mean(), color=GREY, linewidth=1, linestyle=":"))
            style_axes(axes, "step" if joint == joints - 1 else "").margins(x=0.01)
            whole_numbers(axes.xaxis)
        panels[joint, 0].set_ylabel(plain(name), wrap=True)
        # Errors are seen on the scale on which they count, even in a joint that stands still.
        panels[joint, 0].set_ylim(offsets[joint] + spans[joint] * np.array([-0.03, 1.03]))
    for line, label in zip(lines, ("target", "output", "best constant"), strict=True):
        line.set_label(label)
    panels[0, 0].set_title(f"At the start; fitness {rollout(genome, spec).fitness:.4f}", fontsize=10)
    panels[0, 1].set_title(
        f"At the end of a {LONG_RUN_HORIZONS}× run; fitness {run.fitness:.4f}", fontsize=10
    )
    figure.suptitle(_rhythm_title(spec, genome), fontsize=10)
    add_legend(figure)
    return figure


def _rhythm_title(spec: OscillatorSpec, genome: FloatArray) -> str:
    measures = rhythm_measures(spec, genome)
    period = "No steady period" if math.isnan(measures["period"]) else f"Period {measures['period']:.2f}"
    return (
        f"{period}, against the target's {spec.target.cycle:.2f} steps. "
        f"A constant scores {measures['constant_fitness']:.4f}."
    )


def network_figure(spec: OscillatorSpec, genome: ArrayLike) -> Figure:
    """Draw an oscillator genome's connections, beside its output and the target."""
    if spec.size > MAX_DRAWN_NEURONS:
        raise InputError(
            "task.neurons", f"more than {MAX_DRAWN_NEURONS} cannot be read; draw a smaller network"
        )
    run = rollout(genome, spec)
    figure, shown = new_figure(7.2, 4.0), math.ceil(2 * spec.target.cycle) if spec.is_rhythm else None
    if spec.is_rhythm:
        figure.suptitle(_rhythm_title(spec, np.asarray(genome, float)), fontsize=10)
    diagram, trace = figure.subplots(1, 2, width_ratios=(5, 4))
    weights = np.reshape(genome, (spec.size, -1))
    draw_connections(diagram, weights.T, ["bias"])
    for output in diagram.patches[: spec.target.outputs]:
        output.set_linewidth(2.5)
    diagram.set_title(f"{np.count_nonzero(weights)} of {weights.size} connections", fontsize=10)

    steps, joints = np.arange(1, len(run.target) + 1)[:shown], spec.target.outputs
    trace.step(steps, run.target[:shown], where="mid", color=GREY)[0].set_label("Target")
    trace.plot(steps, run.outputs[:shown], color=INK, marker="." * (len(steps) < 60))[0].set_label("Output")
    label = "Output of neuron 1" if joints == 1 else f"Outputs of neurons 1 to {joints}"
    style_axes(trace, "Step", label).set_title(f"RMSE {run.rmse:.3g}", fontsize=10)
    whole_numbers(trace.xaxis)
    add_legend(figure)
    return figure
