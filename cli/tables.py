"""The files and options of the commands that read studies' tables."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError
from ..searches.studies.table import StudyTable

MeasureOption = Annotated[
    str | None,
    typer.Option(
        help="A study's target, evaluations, breakthrough, phase-two or best-fitness: by default, the first "
        "of these that it has. Or any column of numbers, such as steady_velocity."
    ),
]
ByOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD", help="Group searches by this column, not by the whole grid. Repeatable."),
]


def named_files(files: list[Path]) -> dict[str, Path]:
    """Name files by their stems, or by their whole paths where stems repeat."""
    if not files:
        raise InputError("files", "name a study's CSV table or a search's JSON result")
    stems = {file.stem: file for file in files}
    return stems if len(stems) == len(files) else {str(file): file for file in files}


def is_table(file: Path) -> bool:
    """Return whether a file is named as a study's table."""
    return file.suffix.lower() == ".csv"


def read_tables(files: list[Path]) -> StudyTable | dict[str, StudyTable]:
    """Return one table, or several by name."""
    for file in files:
        if not is_table(file):
            raise InputError(str(file), "this needs the .csv table that `evowalk study` writes")
    tables = {name: StudyTable.from_csv(file) for name, file in named_files(files).items()}
    return tables if len(tables) > 1 else next(iter(tables.values()))
