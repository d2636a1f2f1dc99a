"""An option for every field of a search, made from the specs so that none is described twice."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from ..core.errors import InputError
from ..core.kinds import kind_name
from ..core.registry import classes
from ..core.spec import Spec
from ..optimizers.settings import LoopSettings
from ..searches.spec import SearchSpec, read_toml
from .options import apply_settings, parse_value, set_field

TASKS = classes("task", ours=True)
ALGORITHMS = classes("algorithm", ours=True)

SpecFileArgument = Annotated[
    Path | None, typer.Argument(metavar="SPEC.toml", help="A search's fields. Options override them.")
]

_PARTS: dict[Any, Mapping[str, type[Spec]]] = {"algorithm": ALGORITHMS, "task": TASKS}


def with_spec_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that ends in `**fields` an option for each field. Pass `fields` to `build_spec`."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    command.__signature__ = signature.replace(parameters=[*own, *_options()])  # type: ignore[attr-defined]
    return command


def build_spec(file: Path | None, fields: Mapping[str, Any], settings: list[str] | None) -> SearchSpec:
    """Return the search that a file, the field options and `--set` describe, the later overriding."""
    data: dict[str, Any] = {}
    if file is not None:
        # Parsed first, so that paths in the file start from its own folder.
        data = _given_fields(SearchSpec.parse(read_toml(file), folder=file.parent))
    given = {name: value for name, value in fields.items() if value is not None}
    for part in _PARTS:
        current = kind_name(part, data.get(part, {}))
        if (kind := kind_name(part, given.pop(part, current))) != current:
            data[part] = {"kind": kind}
    for name, value in given.items():
        set_field(data, _path_of(name, data), parse_value(value) if isinstance(value, str) else value)
    return SearchSpec.parse(apply_settings(data, settings))


def _given_fields(spec: SearchSpec) -> dict[str, Any]:
    data = spec.model_dump(exclude_unset=True)
    return data | {part: data.get(part, {}) | {"kind": getattr(spec, part).kind} for part in _PARTS}


def _path_of(name: str, data: dict[str, Any]) -> str:
    if name in LoopSettings.model_fields:
        return name
    for part, table in _PARTS.items():
        if name in table[kind_name(part, data.get(part, {}))].model_fields:
            return f"{part}.{name}"
    part, kinds = next((part, kinds) for part in _PARTS if (kinds := _kinds_with(name, part)))
    chosen = kind_name(part, data.get(part, {}))
    raise InputError(_flag(name), f"{chosen} has no {name}; drop it, or add --{part} {' or '.join(kinds)}")


def _kinds_with(name: str, part: str) -> list[str]:
    return [kind for kind, spec in _PARTS[part].items() if name in spec.model_fields]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _options() -> Iterator[inspect.Parameter]:
    for part, table in reversed(_PARTS.items()):
        yield _option(part, str, f"One of {', '.join(table)}. The first is the default.")
    owners: dict[str, dict[str, FieldInfo]] = {}
    specs: dict[str, type[Spec]] = {"search": LoopSettings, **TASKS, **ALGORITHMS}
    for kind, spec in specs.items():
        for name, field in spec.model_fields.items():
            if name != "kind" and not field.exclude:
                owners.setdefault(name, {})[kind] = field
    for name, fields in owners.items():
        is_switch = all(field.annotation is bool for field in fields.values())
        yield _option(name, bool if is_switch else str, _help(fields))


def _help(fields: Mapping[str, FieldInfo]) -> str:
    """Describe an option from the field of that name in each task or algorithm that has one."""
    kinds_by_text: dict[str, list[str]] = {}
    for kind, field in fields.items():
        default = f" Default: {field.default}." if isinstance(field.default, int | float | str) else ""
        kinds_by_text.setdefault(f"{field.description}{default}", []).append(kind)
    return " ".join(f"({', '.join(kinds)}) {text}" for text, kinds in kinds_by_text.items())


def _option(name: str, kind: type, text: str) -> inspect.Parameter:
    flag = f"{_flag(name)}/{_flag('no_' + name)}" if kind is bool else _flag(name)
    option = typer.Option(None, flag, help=text, metavar=None if kind is bool else "VALUE")
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None)
