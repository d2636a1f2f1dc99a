"""`evowalk.analyze`, and the `Analysis` that it returns: a circuit's findings, figures and report."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from ...core.display import side_by_side, table_html, text_html
from ...core.errors import InputError
from ...core.files import FileKind, check_output, replacing
from ...core.lazy import deferred
from ...core.registry import suggest
from ...envs.embodied import Embodied
from ...envs.walker.circuit import Circuit
from ...envs.walker.embodied import embodied_circuit
from ...envs.winner import winner_of
from ..sources import checked_seed, controller_in, files_among, trial_of
from .findings import MAX_SECONDS, Findings
from .report_json import report_json
from .summary import counted, paragraphs

PAGE_FILE = FileKind("the analysis of a circuit", rb"<!DOCTYPE html>.*<title>Analysis of a circuit")

_report = deferred("evowalk.analysis.dynamics.report_html")
_trial_figures = deferred("evowalk.analysis.figures.records:trial_figures")
_figure_html = deferred("evowalk.envs.rendering.style:figure_html")
_FIGURES = {
    name: deferred(f"evowalk.analysis.dynamics.{module}_figures")
    for module, names in {
        "neuron": ("circuit", "input_output", "switching"),
        "portrait": ("portrait",),
        "bifurcation": ("bifurcation", "oscillation"),
        "sensitivity": ("lesions", "sweeps", "robustness"),
    }.items()
    for name in names
}


class Analysis(Findings):
    """Why a circuit does what it does. Each part is computed when it is first asked for.

    `equilibria`, `cycles`, `lyapunov`, `attractors`, `bifurcation`, `oscillation` and `input_output` describe
    the continuous equations alone. `score`, `measures`, `orbit`, `lesions`, `sweep`, `sweeps` and
    `robustness` come from running the circuit in its body.

    Attributes:
        origin: Where the circuit is from, for the page's title.
        files: The files that it came from, which `save` never replaces.
        trial_figures: Draws the body in all its trials, and returns the figures by their captions.
    """

    origin = ""
    files: tuple[Path, ...] = ()
    trial_figures: Callable[[], dict[str, Any]] = dict

    def __repr__(self) -> str:
        neurons = counted(int(self.is_chosen.sum()), "neuron")
        return f"<Analysis of {neurons}{', ' * bool(self.origin)}{self.origin}>"

    def _repr_html_(self) -> str:
        tables = (
            table_html(rows) for rows in (_report.equilibria_rows(self), _report.cycles_rows(self)) if rows
        )
        names = ("circuit", "switching", "portrait") if self.has("dynamics") else ("circuit",)
        pictures = (_figure_html(self.figure(name), name) for name in names)
        texts = (text_html(" ".join(each)) for each in paragraphs(self))
        return "".join([*texts, *tables, side_by_side(*pictures)])

    def summary(self) -> list[str]:
        """Return a few plain sentences on what was found."""
        return [sentence for each in paragraphs(self) for sentence in each]

    def figure(self, name: str, *arguments: Any, **options: Any) -> Any:
        """Return a Matplotlib figure.

        Args:
            name: "circuit", "portrait", "input_output", "switching", "bifurcation", "oscillation",
                "lesions", "sweeps" or "robustness".
            options: `neurons` to show; the `cycle` of "switching"; the `parameter`, `low` and `high` of
                "bifurcation"; the `x`, `y`, `x_values`, `y_values` and `points` of "oscillation"; the
                `parameters` of "sweeps".
        """
        if name not in _FIGURES:
            raise InputError("name", f"there is no figure {name!r}; {suggest(str(name), list(_FIGURES))}")
        draw = getattr(_FIGURES[name], f"{name}_figure")
        for option in sorted(options.keys() - signature(draw).parameters.keys()):
            raise InputError(option, f"the figure '{name}' has no such option; leave it out")
        return draw(self, *arguments, **options)

    def to_html(self, parameters: Sequence[str] | None = None, chart: Sequence[str] | None = None) -> str:
        """Return the whole report as one page.

        Args:
            parameters: Each gets a bifurcation diagram.
            chart: The two parameters of the chart of oscillation, or `()` for none. By default, a circuit
                that has a cycle gets one over two biases.
        """
        return _report.report_html(self, self.origin, parameters, chart)

    def to_json(
        self, parameters: Sequence[str] | None = None, chart: Sequence[str] | None = None
    ) -> dict[str, Any]:
        """Return the report's numbers as strict JSON data. A complex number is a pair."""
        return report_json(self, parameters, chart)

    def save(
        self,
        path: str | os.PathLike[str],
        parameters: Sequence[str] | None = None,
        chart: Sequence[str] | None = None,
    ) -> Path:
        """Write the page, and return its path."""
        path = Path(path)
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(str(path), "the report is a web page; end its name in .html")
        check_output(path, PAGE_FILE, self.files)
        page = self.to_html(parameters, chart)
        with replacing(path, PAGE_FILE) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
        return path


def analyze(
    source: Any,
    /,
    *,
    row: int | None = None,
    trial: int | None = None,
    layer: str | Sequence[str] | None = None,
    seed: int = 0,
    inputs: Mapping[str, float] | None = None,
    effort: float = 1,
    max_seconds: float = MAX_SECONDS,
    **changes: Any,
) -> Analysis:
    """Explain a circuit: its dynamics, and what matters to its gait. Only what is asked for is computed.

    Args:
        source: A result, a stored search, a `Circuit`, a study's table or one of its `rows`, or the path of
            a result, a `.ns` file or a table. Its task is the walker, or a model.
        row: The search of a table, by its column `row`; by default the best.
        trial: Which of the task's trials, counted from 1. By default a model is scored over them all, and
            the walker in the first.
        layer: Explain only this layer of a declared network, or these, with the rest as inputs.
        seed: The random seed of a noisy task.
        inputs: Constant inputs to the continuous equations, such as `{"angle": 0.5, "input_2": -1}`.
            By default, sensors read 0.
        effort: Scales the work after which a proof is given up, and the number of starts.
        max_seconds: The summary, the page and the JSON data leave out what would take longer, and say so.
        changes: Fields of the task to change, such as `dt=0.01`. `task` is a model to put a circuit in.

    Raises:
        InputError: The source cannot be read, holds no network, or does not suit the changes.
    """
    seed, files = checked_seed(seed), tuple(files_among([source, changes]))
    origin = [Path(source).name] if isinstance(source, str | os.PathLike) else []
    origin += [f"row {row}"] * (row is not None)
    source = controller_in(source, row, trial, changes.pop("task", None))
    figures: Any = dict
    if isinstance(source, Circuit):
        body = embodied_circuit(source, changes, seed)
    else:
        body = embodied(*trial_of(source, seed, 1 if trial is None else trial, changes))
        task: Any = winner_of(source)[1]
        if task.has_trials and trial is None:
            body = _over_trials(body, task.loaded(), changes)
        if body.trials > 1:
            figures = partial(_trial_figures, source, seed=seed, **changes)
        elif task.has_trials:
            origin.append(f"trial {trial or 1}")
    analysis = Analysis(body, inputs, effort, layer, max_seconds)
    origin += [f"layer {layer if isinstance(layer, str) else ' and '.join(layer)}"] if layer else []
    analysis.origin, analysis.files, analysis.trial_figures = ", ".join(origin), files, figures
    return analysis


def _over_trials(first: Embodied, task: Any, changes: dict[str, Any]) -> Embodied:
    # As in one trial, a change overrides what the trials set.
    trials = [{name: each[name] for name in each.keys() - changes.keys()} for each in task.trials]
    body = first.over_trials(task.replace(trials=trials, **changes) if changes else task)
    if body.trials < len(trials):
        logging.getLogger("evowalk").warning(
            "This is trial 1 of %d. Choose another with --trial.", len(trials)
        )
    return body


def embodied(task: Any, genome: Any, seed: int) -> Embodied:
    """Return a genome's circuit in the task's body, or refuse a task that has no CTRNN."""
    if not callable(getattr(task, "embodied", None)):
        remedy = "give a walker, or a model with one"
        remedy += ". `evowalk plot network` draws its network" * hasattr(task, "network_figure")
        raise InputError("task", f"'{task.kind}' has no CTRNN to explain; {remedy}")
    return task.embodied(genome, seed)
