"""Options that several commands share, and their conversion to spec fields."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from ..core.spec import set_field
from ..core.toml_text import parse_value

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
OutOption = Annotated[Path | None, typer.Option(help="Save the result, with its history, in this JSON file.")]
ThreadsOption = Annotated[int | None, typer.Option(help="Threads to use. By default, one for each core.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Set any field, such as task.neurons=5. Repeatable."),
]


def apply_settings(data: dict[str, Any], assignments: Iterable[str] | None) -> dict[str, Any]:
    """Apply each `--set FIELD=VALUE` to a spec's fields, and return them."""
    for assignment in assignments or ():
        path, equals, value = assignment.partition("=")
        if not equals:
            raise InputError("--set", f"give FIELD=VALUE, such as task.neurons=5, not {assignment!r}")
        set_field(data, path.strip().replace("-", "_"), parse_value(value.strip()))
    return data
