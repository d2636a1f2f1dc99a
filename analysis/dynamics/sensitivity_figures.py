"""Figures of a circuit's score under lesions, parameter sweeps and noise."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator

from ...core.errors import InputError
from ...envs.rendering.style import BLUE, GREY, ORANGE, SKY, new_figure, style_axes
from .figure_parts import WIDE, new_grid, parameter_label, with_legend
from .findings import Findings

MAX_BARS, MAX_ROWS = 30, 48
_CAUSES = {
    "genes": "Deviation of each gene",
    "neurons": "Noise in the neurons",
    "start": "Spread of the first states",
    "dt": "dt",
}


def lesions_figure(found: Findings) -> Figure:
    """Draw the score with each part lesioned. Of many connections, those that matter most are shown."""
    if not found.body.is_open:
        raise InputError(
            "task", "evowalk cannot lesion what a `control` steps; declare a `network` in its place"
        )
    whole, cuts = (
        [each for each in found.lesions if bool(each.target) == is_cut] for is_cut in (False, True)
    )
    worst = sorted(cuts, key=lambda each: each.score)[: max(MAX_BARS - len(whole), 10)]
    shown = sorted(whole, key=lambda each: each.score)[:MAX_BARS] + worst
    figure = new_figure(WIDE, 3.2)
    axes = style_axes(figure.add_subplot(), ylabel=_score(found))
    is_cut, scores = np.array([bool(each.target) for each in shown]), np.array([each.score for each in shown])
    places = np.arange(len(shown)) + 0.6 * is_cut
    more = f": the {len(worst)} worst of {len(cuts)}" * (len(worst) < len(cuts))
    for chosen, colour, label in ((~is_cut, BLUE, "Silenced"), (is_cut, SKY, f"Connection cut{more}")):
        if chosen.any():
            axes.vlines(places[chosen], scores[chosen], found.score, color=colour, linewidth=3)
            axes.plot(places[chosen], scores[chosen], "o", color=colour, markersize=7, label=label)
    axes.axhline(found.score, color=ORANGE, label="Intact")
    names = [re.sub("observation.", "obs. ", each.name) for each in shown]
    axes.set_xticks(
        places, names, rotation=0 if len(shown) <= 12 else 45, ha="center" if len(shown) <= 12 else "right"
    )
    axes.grid(False, axis="x")
    return with_legend(figure)


def sweeps_figure(found: Findings, parameters: Sequence[str] | None = None) -> Figure:
    """Draw the score against parameters: curves for those named, or else a band of colour for each."""
    if parameters is not None:
        return _curves_figure(found, [parameters] if isinstance(parameters, str) else list(parameters))
    sweeps = found.sweeps
    effects = {
        name: np.nan_to_num(np.abs(curve.scores - found.score)).mean() for name, curve in sweeps.items()
    }
    kept = sorted(sweeps, key=lambda name: -effects[name])[:MAX_ROWS]
    names, shares = [name for name in sweeps if name in kept], np.linspace(0, 1, 401)
    rows, own, parameters_now = [], [], found.parameters
    for name in names:
        values, scores = sweeps[name]
        at = (values - values[0]) / (values[-1] - values[0])
        rows.append(scores[np.abs(shares[:, None] - at).argmin(1)])
        own.append(np.interp(parameters_now[name], values, at))
    figure = new_figure(WIDE, 1.2 + 0.17 * len(names))
    axes = style_axes(figure.add_subplot(), "The parameter's value, across its range")
    extent = (0, 1, len(names) - 0.5, -0.5)
    image = axes.imshow(
        np.reshape(rows, (-1, len(shares))), aspect="auto", extent=extent, interpolation="none"
    )
    figure.colorbar(image, label=_score(found), aspect=4 + len(names), pad=0.02)
    axes.hlines(np.arange(len(names)) + 0.5, 0, 1, color="white", linewidth=1)
    axes.plot(
        own,
        range(len(names)),
        "o",
        color="black",
        markerfacecolor="white",
        markersize=5,
        label="This circuit",
        clip_on=False,
    )
    ends = {
        name: f"{sweeps[name].values[0]:.3g} to {sweeps[name].values[-1]:.3g}".replace("-", "−")
        for name in names
    }
    axes.set_yticks(
        range(len(names)), [f"{parameter_label(name, found)} ({ends[name]})" for name in names], fontsize=8
    )
    axes.set_xticks([0, 0.5, 1], ["least", "middle", "greatest"])
    axes.grid(False)
    if len(names) < len(sweeps):
        axes.set_title(f"The {len(names)} of {len(sweeps)} parameters that matter most", fontsize=10)
    return with_legend(figure)


def robustness_figure(found: Findings) -> Figure:
    """Draw the score against noise in the genes, in the neurons and in the start, and against `dt`."""
    figure, panels = new_grid(len(found.robustness), columns=4, sharey=True)
    for axes, (cause, (values, scores)) in zip(panels, found.robustness.items(), strict=True):
        style_axes(axes, _CAUSES[cause], _score(found) if axes is panels[0] else "").set_xscale("log")
        if scores.ndim == 1:
            axes.plot(values, scores, "o-", color=GREY, markersize=4)
            _mark_own(axes, found.body.dt, found.score)
        else:
            low, high = np.quantile(scores, [0.1, 0.9], axis=1, method="nearest")
            axes.plot(
                values,
                scores.mean(1),
                "o-",
                color=BLUE,
                markersize=4,
                label=f"Mean of {scores.shape[1]} draws",
            )
            axes.fill_between(values, low, high, color=BLUE, alpha=0.2, linewidth=0, label="Their middle 80%")
        decades = 10.0 ** np.arange(np.ceil(np.log10(values[0])), np.log10(values[-1]) + 1e-9)
        axes.xaxis.set(
            major_locator=FixedLocator([*(decades if len(decades) > 1 else values[[0, -1]])]),
            minor_locator=NullLocator(),
            major_formatter="{x:.3g}",
        )
    return with_legend(figure)


def _curves_figure(found: Findings, parameters: list[str]) -> Figure:
    if not parameters:
        raise InputError("parameters", "name at least one, or leave this out")
    figure, panels = new_grid(len(parameters), sharey=True)
    for axes, given in zip(panels, parameters, strict=True):
        curve, name = found.sweep(given), found.checked_parameter(given, in_body=True)
        style_axes(axes, parameter_label(name, found), _score(found)).plot(*curve, ".-", color=BLUE)
        _mark_own(axes, found.parameters[name], found.score)
    return with_legend(figure)


def _mark_own(axes: Axes, value: float, score: float) -> None:
    axes.plot(value, score, "o", color=ORANGE, markersize=8, label="This circuit")


def _score(found: Findings) -> str:
    return found.body.score_name.capitalize()
