"""Runs a paper's studies, and writes the report on them."""

import os
import re
import tomllib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.resources import files
from pathlib import Path
from typing import Any

from ...core.errors import EvowalkError, InputError
from ...core.files import FileKind, check_output, replacing
from ...envs.rendering.style import FORMATS, check_figure_path, save_figure
from ...searches.progress import Show
from ...searches.studies.run import study
from ...searches.studies.spec import StudySpec
from ...searches.studies.table import StudyTable
from ...searches.studies.table_file import TABLE_FILE
from . import cea, walking
from .report import Report, StudyFile

REPORT_FILE = "report.html"
# Each has a TITLE, a CITATION, its FIGURES' captions, its studies' FULL_REPLICATES, and `sections`.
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
    progress: Callable[[str], AbstractContextManager[Show | None]] = lambda name: nullcontext(),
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
        progress: Takes a study's name, and yields the function that shows its progress.
    """
    if paper not in PAPERS:
        raise InputError("paper", f"there is no {paper!r}; choose from {', '.join(PAPERS)}")
    if f".{figure_format}" not in FORMATS:
        raise InputError("figure_format", f"give png, svg or pdf, not {figure_format!r}")
    chosen, folder = PAPERS[paper], Path(folder)
    studies = {
        name: _read_study(f"{paper}-{name}.toml", size if full and replicates is None else replicates)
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
    for each in studies.values():
        check_output((folder / each.file).with_suffix(".csv"), TABLE_FILE)

    tables = {}
    for name, each in studies.items():
        copy = folder / each.file
        # A copy that is already there may hold the user's changes.
        if not copy.exists():
            _write(copy, each.text)
        with progress(name) as show:
            tables[name] = _run(
                each.spec, copy.with_suffix(".csv"), workers=workers, cluster=cluster, progress=show
            )

    report = Report(
        chosen.TITLE, chosen.CITATION, chosen.FIGURES, chosen.sections(tables), [*studies.values()]
    )
    for section in report.sections:
        for name, figure in section.figures.items():
            save_figure(figure, folder / f"{name}.{figure_format}")
    _write(folder / REPORT_FILE, report.to_html(), page)
    return report


def _read_study(file: str, replicates: int | None) -> StudyFile:
    text = files(__package__).joinpath(file).read_text(encoding="utf-8")
    fields = tomllib.loads(text) | ({} if replicates is None else {"replicates": replicates})
    return StudyFile(file, text, StudySpec.parse(fields))


def _run(spec: StudySpec, output: Path, **options: Any) -> StudyTable:
    try:
        table = study(spec, output=output, **options)
    except InputError as error:
        if error.field != "output":
            raise
        reason = "it holds a larger run, another study or a damaged table"
        raise InputError(str(output), f"{reason}; use another folder, or the same size") from None
    if failed := len(table.failed):
        raise EvowalkError(f"{failed:,} searches failed (see {output}); run it again to retry them")
    return table


def _write(path: Path, text: str, kind: FileKind | None = None) -> None:
    with replacing(path, kind) as scratch:
        scratch.write_text(text, encoding="utf-8")
