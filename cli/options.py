"""Options that several commands share, and their conversion to spec fields."""

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from ..core.spec import set_field
from ..core.toml_values import parse_value

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Set any field, such as task.neurons=5. Repeatable."),
]
CoresOption = Annotated[int | None, typer.Option(help="Cores to use. By default, all.")]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="The id that `evowalk submit` printed, or a name.")
]
NameOption = Annotated[str, typer.Option(help="Stands for its id. No two jobs of a server have the same.")]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY=VALUE", help="For `evowalk list --label`. Repeatable."),
]


def with_parameters(
    wrapper: Any, command: Callable[..., None], parameters: Iterable[Parameter]
) -> Callable[..., None]:
    """Return a command's wrapper as typer should see it: with that name and help, and these parameters."""
    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    wrapper.__signature__ = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    return wrapper


def parse_labels(pairs: list[str] | None) -> dict[str, str]:
    """Return the labels of `--label KEY=VALUE`. A key alone has an empty value."""
    labels = {key: value for key, _, value in (pair.partition("=") for pair in pairs or ())}
    if len(labels) < len(pairs or ()):
        raise InputError("--label", "a key is given twice; give each once")
    return labels


def apply_settings(data: dict[str, Any], assignments: Iterable[str] | None) -> dict[str, Any]:
    """Apply each `--set FIELD=VALUE` to a spec's fields, and return them."""
    for assignment in assignments or ():
        path, equals, value = assignment.partition("=")
        if not equals:
            raise InputError("--set", f"give FIELD=VALUE, such as task.neurons=5, not {assignment!r}")
        set_field(data, path.strip().replace("-", "_"), parse_value(value.strip()))
    return data
