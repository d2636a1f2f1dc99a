"""Runs a paper's studies, and writes the report on them."""

import os
import re
import tomllib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

from ...core.errors import EvowalkError, InputError
from ...core.files import FileKind, check_output, replacing
from ...envs.rendering.style import FORMATS, check_figure_path, save_figure
from ...searches.studies.results import Progress
from ...searches.studies.run import study
from ...searches.studies.spec import StudySpec
from ...searches.studies.table import StudyTable
from ...searches.studies.table_file import TABLE_FILE
from . import cea, walking
from .report import Experiment, Report

# Takes a study's name, and yields the `progress` argument for it.
ProgressDisplay: TypeAlias = Callable[[str], AbstractContextManager[Callable[[Progress], None] | None]]

REPORT_FILE = "report.html"
# Each has a TITLE, a CITATION, its FIGURES' names, its studies' FULL_REPLICATES, and `sections`.
PAPERS = {"walking": walking, "cea": cea}
# The studies that the default size leaves out.
FULL_ONLY = ("readings",)


def reproduce(
    paper: str,
    folder: str | os.PathLike[str],
    *,
    full: bool = False,
    replicates: int | None = None,
    figure_format: str = "png",
    workers: int | None = None,
    cluster: str | None = None,
    progress: ProgressDisplay = lambda name: nullcontext(),
) -> Report:
    """Run a paper's studies, and write `report.html`, the figures, the study files and their tables.

    Called again, it goes on from the searches that are in `folder`, also at a greater size.

    Args:
        paper: "walking" or "cea".
        folder: Where to write. It is made if need be.
        full: Run at the paper's size.
        replicates: Run this many searches in each cell of every study instead.
        figure_format: "png", "svg" or "pdf", for the figures' own files.
        workers: How many cores to use; by default, all.
        cluster: The address of a Dask scheduler, whose workers then run the studies.
        progress: Shows each study's progress.
    """
    if paper not in PAPERS:
        raise InputError("paper", f"there is no {paper!r}; choose from {', '.join(PAPERS)}")
    if f".{figure_format}" not in FORMATS:
        raise InputError("figure_format", f"give png, svg or pdf, not {figure_format!r}")
    chosen, folder = PAPERS[paper], Path(folder)
    planned = {
        name: _plan(f"{paper}-{name}.toml", size if full and replicates is None else replicates)
        for name, size in chosen.FULL_REPLICATES.items()
        if full or name not in FULL_ONLY
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(str(folder), f"cannot make this folder ({error.strerror}); name another") from None
    page = FileKind(f"a report on {paper!r}", rb"<!DOCTYPE html>.*<title>" + re.escape(chosen.TITLE.encode()))
    check_output(folder / REPORT_FILE, page)
    for name in chosen.FIGURES:
        check_figure_path(folder / f"{name}.{figure_format}")
    for experiment, _ in planned.values():
        check_output((folder / experiment.file).with_suffix(".csv"), TABLE_FILE)

    tables = {}
    for name, (experiment, spec) in planned.items():
        copy = folder / experiment.file
        # A copy that is already there may hold the user's changes.
        if not copy.exists():
            _write(copy, experiment.source)
        with progress(name) as show:
            tables[name] = _run(spec, copy.with_suffix(".csv"), workers, cluster, show)

    experiments = [experiment for experiment, _ in planned.values()]
    report = Report(chosen.TITLE, chosen.CITATION, chosen.sections(tables), experiments)
    for section in report.sections:
        for picture in section.pictures:
            save_figure(picture.figure, folder / f"{picture.name}.{figure_format}")
    _write(folder / REPORT_FILE, report.to_html(), page)
    return report


def _plan(file: str, replicates: int | None) -> tuple[Experiment, StudySpec]:
    source = files(__package__).joinpath(file).read_text(encoding="utf-8")
    spec = StudySpec.parse(tomllib.loads(source) | ({} if replicates is None else {"replicates": replicates}))
    return Experiment(file, source, spec.replicates), spec


def _run(
    spec: StudySpec,
    output: Path,
    workers: int | None,
    cluster: str | None,
    progress: Callable[[Progress], None] | None,
) -> StudyTable:
    try:
        table = study(spec, output=output, workers=workers, cluster=cluster, progress=progress)
    except InputError as error:
        if error.field != "output":
            raise
        reason = (
            "it holds a larger run, another study or a damaged table; use another folder, or the same size"
        )
        raise InputError(str(output), reason) from None
    if table.failed:
        raise EvowalkError(
            f"{len(table.failed):,} searches failed (see {output}); run it again to retry them"
        )
    return table


def _write(path: Path, text: str, kind: FileKind | None = None) -> None:
    with replacing(path, kind) as scratch:
        scratch.write_text(text, encoding="utf-8")
