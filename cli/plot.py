"""`evowalk plot`: its options, and saving the figure. `plot_kinds.py` draws it."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..core.errors import InputError
from ..core.lazy import deferred
from .connect import Client, with_client
from .sources import ByOption, MeasureOption, find_sources
from .terminal import from_start

draw = deferred("evowalk.cli.plot_kinds:draw")
style = deferred("evowalk.envs.rendering.style")

MIN_INCHES, MAX_INCHES = 3, 12
StudyFigure = Literal["survival", "distribution", "sweep", "groups"]
SearchFigure = Literal[
    "history", "lineage", "relatives", "histogram", "slice", "population", "network", "surfaces"
]
RecordFigure = Literal["paths", "map", "information", "transfer"]


@with_client
def plot(
    kind: Annotated[
        Literal[StudyFigure, SearchFigure, RecordFigure],
        typer.Argument(case_sensitive=False, metavar="KIND", help="The figure; see above."),
    ],
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Studies' CSV tables, results, a .nc record or, with --server, ids or names."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The .png, .svg or .pdf file to write. By default, KIND.png.")
    ] = None,
    measure: MeasureOption = None,
    by: ByOption = None,
    fit: Annotated[
        bool, typer.Option("--fit", help="survival, distribution: add an exponential fit.")
    ] = False,
    over: Annotated[str | None, typer.Option(metavar="FIELD", help="sweep: the field on the x axis.")] = None,
    means: Annotated[bool, typer.Option("--means", help="sweep: means, not medians.")] = False,
    row: Annotated[
        list[int] | None, typer.Option(help="Draw this search of a table, by running it again. Repeatable.")
    ] = None,
    generations: Annotated[
        tuple[int, int] | None, typer.Option(metavar="FIRST LAST", help="lineage: the generations to show.")
    ] = None,
    genes: Annotated[
        tuple[int, int] | None, typer.Option(metavar="X Y", help="slice: the two genes, counted from 0.")
    ] = None,
    resolution: Annotated[
        int | None, typer.Option(help="slice: points along a side; by default 512.")
    ] = None,
    function_set: Annotated[
        int | None, typer.Option(help="surfaces: one of the paper's sets, 1 to 6, in place of a file.")
    ] = None,
    variable: Annotated[
        str | None, typer.Option(help="paths, information, transfer: the trace, such as x or neuron_state.")
    ] = None,
    against: Annotated[str | None, typer.Option(help="paths: the trace on the x axis, if not time.")] = None,
    color: Annotated[str | None, typer.Option(help="paths: the condition or measure to colour by.")] = None,
    axes: Annotated[
        tuple[str, str] | None, typer.Option(metavar="X Y", help="map: the two conditions.")
    ] = None,
    panels: Annotated[
        str | None, typer.Option(help="paths, map: a condition, with a panel for each of its values.")
    ] = None,
    about: Annotated[str | None, typer.Option(help="information: the condition to ask about.")] = None,
    neuron: Annotated[
        list[str] | None, typer.Option(help="paths, information, transfer: only this neuron. Repeatable.")
    ] = None,
    lag: Annotated[int | None, typer.Option(help="transfer: the rows to look ahead; by default 1.")] = None,
    title: Annotated[str | None, typer.Option(help="A title above the figure.")] = None,
    size: Annotated[
        tuple[float, float] | None, typer.Option(metavar="WIDTH HEIGHT", help="The size in inches.")
    ] = None,
    dpi: Annotated[int, typer.Option(min=50, max=1200, help="Dots an inch, for a PNG.")] = 300,
    client: "Client | None" = None,
) -> None:
    """Draw a figure of a study, a search or a record, as PNG, SVG or PDF.

    \b
    Of a study's table:
      survival      searches yet to arrive, with medians and 95% bands
      distribution  the share of searches that arrives in each generation
      sweep         a median against one field of the grid
      groups        each cell's searches as points, with the median and its interval
    Of a result, or of a table's rows:
      history       best fitness by generation, with the breakthrough
      lineage       parent-to-child web, with the winning line
      relatives     which relatives replace the elite
      histogram     the individuals' fitness in each phase
      slice         the landscape over two genes, through the best genome
      population    CEA's population size, births, deaths and ages
      network       the best circuit's diagram, with an oscillator's output
      surfaces      CEA's four probability functions
    Of a .nc file from `evowalk record`, or of a winner in its own trials:
      paths         every episode's path, coloured by a condition
      map           a score or --measure over two conditions, with the trained ones
      information   what each neuron tells --about a condition, through time
      transfer      the transfer entropy between neurons
    """
    out = out or Path(f"{kind}.png")
    style.check_figure_path(out, files or ())
    if size and not all(MIN_INCHES <= side <= MAX_INCHES for side in size):
        raise InputError("--size", f"give a width and a height from {MIN_INCHES} to {MAX_INCHES} inches")
    options = {
        "measure": measure,
        "by": by or None,
        "fit": fit or None,
        "over": over,
        "means": means or None,
        "row": row or None,
        "generations": generations,
        "genes": genes,
        "resolution": resolution,
        "function_set": function_set,
        "variable": variable,
        "against": against,
        "color": color,
        "axes": axes,
        "panels": panels,
        "about": about,
        "neuron": neuron or None,
        "lag": lag,
    }
    given = {name: value for name, value in options.items() if value is not None}
    sources = find_sources(files or [], client) if files or kind != "surfaces" else {}
    figure = draw(kind, sources, given)
    if title:
        figure.suptitle(style.plain(title))
    if size:
        figure.set_size_inches(size)
    style.save_figure(figure, from_start(out), dpi=dpi)
    typer.echo(out)
