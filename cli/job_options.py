"""The arguments by which commands name a server's jobs."""

from typing import Annotated

import typer

from ..core.errors import InputError

IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="The id that `evowalk submit` printed, or a name.")
]
NameOption = Annotated[str, typer.Option(help="Stands for its id. No two jobs of a server have the same.")]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY=VALUE", help="For `evowalk list --label`. Repeatable."),
]


def parse_labels(pairs: list[str] | None) -> dict[str, str]:
    """Return the labels of `--label KEY=VALUE`. A key alone has an empty value."""
    labels = {key: value for key, _, value in (pair.partition("=") for pair in pairs or ())}
    if len(labels) < len(pairs or ()):
        raise InputError("--label", "a key is given twice; give each once")
    return labels
