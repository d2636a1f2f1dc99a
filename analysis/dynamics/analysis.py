"""`evowalk.analyze`, and the `Analysis` that it returns: a circuit's findings, figures and report."""

import os
from collections.abc import Mapping, Sequence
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
from .findings import Findings
from .report_json import report_json
from .summary import counted, paragraphs

PAGE_FILE = FileKind("the analysis of a circuit", rb"<!DOCTYPE html>.*<title>Analysis of a circuit")

_report = deferred("evowalk.analysis.dynamics.report_html")
_figure_html = deferred("evowalk.envs.rendering.style:figure_html")
_FIGURES = {
    name: deferred(f"evowalk.analysis.dynamics.{module}_figures")
    for module, names in {
        "neuron": ("circuit", "input_output", "switching"),
        "portrait": ("portrait",),
        "bifurcation": ("bifurcation",),
        "sensitivity": ("lesions", "sweeps", "robustness"),
    }.items()
    for name in names
}


class Analysis(Findings):
    """Why a circuit does what it does. Each part is computed when it is first asked for.

    `equilibria`, `cycles`, `lyapunov`, `attractors`, `bifurcation` and `input_output` describe the continuous
    equations alone. `score`, `measures`, `orbit`, `lesions`, `sweep`, `sweeps` and `robustness` come from
    running the circuit in its body, in Euler steps.

    Attributes:
        origin: Where the circuit is from, for the page's title.
        files: The files that it came from, which `save` never replaces.
    """

    origin = ""
    files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return (
            f"<Analysis of {counted(self.network.neurons, 'neuron')}{', ' * bool(self.origin)}{self.origin}>"
        )

    def _repr_html_(self) -> str:
        tables = (
            table_html(rows) for rows in (_report.equilibria_rows(self), _report.cycles_rows(self)) if rows
        )
        pictures = (_figure_html(self.figure(name), name) for name in ("circuit", "switching", "portrait"))
        texts = (text_html(" ".join(each)) for each in paragraphs(self))
        return "".join([*texts, *tables, side_by_side(*pictures)])

    def summary(self) -> list[str]:
        """Return a few plain sentences on what was found."""
        return [sentence for each in paragraphs(self) for sentence in each]

    def figure(self, name: str, *arguments: Any, **options: Any) -> Any:
        """Return a Matplotlib figure.

        Args:
            name: "circuit", "portrait", "input_output", "switching", "bifurcation", "lesions", "sweeps" or
                "robustness".
            options: `neurons` to show; the `cycle` of "switching"; the `parameter`, `low` and `high` of
                "bifurcation"; the `parameters` of "sweeps".
        """
        if name not in _FIGURES:
            raise InputError("name", f"there is no figure {name!r}; {suggest(str(name), list(_FIGURES))}")
        draw = getattr(_FIGURES[name], f"{name}_figure")
        for option in sorted(options.keys() - signature(draw).parameters.keys()):
            raise InputError(option, f"the figure '{name}' has no such option; leave it out")
        return draw(self, *arguments, **options)

    def to_html(self, parameters: Sequence[str] | None = None) -> str:
        """Return the whole report as one page, with a bifurcation diagram over each of `parameters`."""
        return _report.report_html(self, self.origin, parameters)

    def to_json(self, parameters: Sequence[str] | None = None) -> dict[str, Any]:
        """Return the report's numbers as strict JSON data. A complex number is a pair."""
        return report_json(self, parameters)

    def save(self, path: str | os.PathLike[str], parameters: Sequence[str] | None = None) -> Path:
        """Write the page, and return its path."""
        path = Path(path)
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(str(path), "the report is a web page; end its name in .html")
        check_output(path, PAGE_FILE, self.files)
        page = self.to_html(parameters)
        with replacing(path, PAGE_FILE) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
        return path


def analyze(
    source: Any,
    /,
    *,
    row: int | None = None,
    trial: int | None = None,
    seed: int = 0,
    inputs: Mapping[str, float] | None = None,
    effort: float = 1,
    **changes: Any,
) -> Analysis:
    """Explain a circuit: its dynamics, and what matters to its gait. Only what is asked for is computed.

    Args:
        source: A result, a stored search, a `Circuit`, a study's table or one of its `rows`, or the path of
            a result, a `.ns` file or a table. Its task is the walker, or a model with a CTRNN.
        row: The search of a table, by its column `row`; by default the best.
        trial: Which of the task's trials, counted from 1; by default the first.
        seed: The random seed of a noisy task.
        inputs: Constant inputs to the continuous equations, such as `{"angle": 0.5, "input_2": -1}`.
            By default, sensors read 0.
        effort: Scales the work after which a proof is given up, and the number of starts.
        changes: Fields of the task to change, such as `dt=0.01`.

    Raises:
        InputError: The source cannot be read, holds no CTRNN, or does not suit the changes.
    """
    seed, files = checked_seed(seed), tuple(files_among([source, changes]))
    origin = [Path(source).name] if isinstance(source, str | os.PathLike) else []
    origin += [f"row {row}"] * (row is not None)
    source = controller_in(source, row, trial)
    if isinstance(source, Circuit):
        body = embodied_circuit(source, changes, seed)
    else:
        body = embodied(*trial_of(source, seed, trial, changes))
        origin += [f"trial {trial or 1}"] * getattr(winner_of(source)[1], "has_trials", False)
    analysis = Analysis(body, inputs, effort)
    analysis.origin, analysis.files = ", ".join(origin), files
    return analysis


def embodied(task: Any, genome: Any, seed: int) -> Embodied:
    """Return a genome's circuit in the task's body, or refuse a task that has no CTRNN."""
    if not callable(getattr(task, "embodied", None)):
        remedy = "give a walker, or a model with one"
        remedy += ". `evowalk plot network` draws its network" * hasattr(task, "network_figure")
        raise InputError("task", f"'{task.kind}' has no CTRNN to explain; {remedy}")
    return task.embodied(genome, seed)
