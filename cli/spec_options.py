"""An option for every field of a search, made from the specs so that none is described twice."""

import inspect
import logging
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from pydantic.fields import FieldInfo

from ..core import registry
from ..core.errors import InputError
from ..core.kinds import STAMP, kind_name
from ..core.registry import ROLES, Role
from ..core.spec import Spec, set_field
from ..core.toml_text import parse_value
from ..optimizers.settings import LoopSettings
from ..searches.spec import SearchSpec
from ..searches.spec_file import read_toml
from .options import apply_settings, with_parameters

SpecFileArgument = Path | None
_Words = Annotated[
    list[str] | None, typer.Argument(metavar="[SPEC.toml]", help="A search's fields. Options override them.")
]


def with_spec_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command with `spec_file` and `**fields` an option for each field. Pass both to `build_spec`.

    Which fields a task and an algorithm have is known only once they are chosen, so typer leaves those be.
    """
    own = inspect.signature(command).parameters
    kept = [each for each in own.values() if each.kind is not each.VAR_KEYWORD and each.name != "spec_file"]
    words = inspect.Parameter("words", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Words)

    def run(words: list[str] | None, **options: Any) -> None:
        file, fields = _read_words(words or [])
        command(spec_file=file, **options, **{f"--{name}": value for name, value in fields.items()})

    return with_parameters(run, command, [words, *_common_options(), *kept])


def build_spec(
    file: Path | None, fields: Mapping[str, Any], settings: list[str] | None, *, elsewhere: bool = False
) -> SearchSpec:
    """Return the search that a file, the field options and `--set` describe, the later overriding."""
    data: dict[str, Any] = {}
    if file is not None:
        # Parsed first, so that paths in the file start from its own folder.
        spec = SearchSpec.parse(read_toml(file), folder=file.parent, elsewhere=elsewhere)
        data = spec.model_dump(exclude_unset=True)
    given = {name.removeprefix("--"): value for name, value in fields.items() if value is not None}
    for role in ROLES:
        current = data.setdefault(role, {})
        current.setdefault("kind", registry.default_kind(role))
        name = kind_name(role, given.pop(role, current))
        if name not in (current["kind"], current.get(STAMP, "").partition("#")[0]):
            data[role] = {"kind": name}
    # Twice, because `--set` may choose the kinds whose fields the options are.
    chosen = apply_settings(dict(data), settings)
    known = {role: _fields_of(role, kind_name(role, chosen[role]), elsewhere) for role in ROLES}
    fields_by_path = {f"{role}.{name}": field for role in ROLES for name, field in known[role].items()}
    for name, value in given.items():
        path = _path_of(name, known, chosen)
        set_field(data, path, _value_of(name, value, fields_by_path.get(path)))
    _note_shadowed_fields(known, given)
    return SearchSpec.parse(apply_settings(data, settings), elsewhere=elsewhere)


def help_by_kind() -> dict[str, list[tuple[str, str]]]:
    """Return the options of each task and algorithm, under their titles."""
    groups = {}
    for role in ROLES:
        for kind in registry.kinds(role):
            with suppress(InputError):  # A broken package is reported when it is used.
                groups[f"With --{role} {kind}"] = [
                    (
                        _flags(name, field) if field.annotation is bool else f"{_flag(name)} VALUE",
                        _help(field),
                    )
                    for name, field in _settable(registry.load(role, kind)).items()
                ]
    return groups


def _read_words(words: list[str]) -> tuple[Path | None, dict[str, Any]]:
    """Return the spec file and the fields in what typer did not know."""
    fields: dict[str, Any] = {}
    file, rest = None, list(words)
    while rest:
        word = rest.pop(0)
        if not word.startswith("--"):
            if file or word.startswith("-"):
                raise InputError(word, "this is no option, and no option's value; see --help")
            file = Path(word)
            continue
        flag, equals, value = word.removeprefix("--").partition("=")
        name = flag.replace("-", "_")
        if equals or (rest and not rest[0].startswith("--") and not _is_switch(name, rest[0])):
            fields[name] = value if equals else rest.pop(0)
        else:
            fields[name.removeprefix("no_")] = not name.startswith("no_")
    return file, fields


def _is_switch(name: str, next_word: str) -> bool:
    specs = [spec for role in ROLES for spec in registry.classes(role, ours=True).values()]
    switches = {
        name for spec in specs for name, field in spec.model_fields.items() if field.annotation is bool
    }
    is_value = next_word.lower() in ("true", "false")
    return next_word.lower().endswith(".toml") or (name.removeprefix("no_") in switches and not is_value)


def _fields_of(role: Role, kind: str, elsewhere: bool) -> dict[str, FieldInfo]:
    if elsewhere and kind not in registry.kinds(role):
        return {}
    try:
        return _settable(registry.load(role, kind, Path()))
    except InputError as error:
        raise InputError(role, error.reason) from None


def _settable(spec: type[Spec]) -> dict[str, FieldInfo]:
    fields = {name: field for name, field in spec.model_fields.items() if name != "kind"}
    return {
        name: field
        for name, field in fields.items()
        if name in spec.named_fields or not (field.exclude or name in spec.hidden_fields)
    }


def _path_of(name: str, known: dict[Role, dict[str, FieldInfo]], chosen: dict[str, Any]) -> str:
    first = name.partition(".")[0]
    paths = [name] if name in LoopSettings.model_fields or first in ROLES else []
    paths += [f"{role}.{name}" for role in ROLES if first in known[role]]
    if len(paths) == 1:
        return paths[0]
    if paths:
        raise InputError(
            _flag(name), f"this could mean {' or '.join(paths)}; say which, as in --set {paths[0]}=..."
        )
    for role in ROLES:
        if (kind := kind_name(role, chosen[role])) not in registry.kinds(role) and not known[role]:
            remedy = f"if it is a field of that, give --{role}.{name}"
            raise InputError(_flag(name), f"only the server knows the {role} '{kind}'; {remedy}")
    for role in ROLES:
        ours = registry.classes(role, ours=True)
        if name in ours.get(kind_name(role, chosen[role]), Spec).hidden_fields:
            raise InputError(_flag(name), f"this is no option; if you need it, give --set {role}.{name}=...")
        if kinds := [kind for kind, spec in ours.items() if name in _settable(spec)]:
            remedy = f"drop it, or add --{role} {' or '.join(kinds)}"
            raise InputError(_flag(name), f"{kind_name(role, chosen[role])} has no {name}; {remedy}")
    flags = [_flag(each) for fields in (LoopSettings.model_fields, *known.values()) for each in fields]
    raise InputError(_flag(name), f"no such option; {registry.suggest(_flag(name), flags)}")


def _value_of(name: str, given: str | bool, field: FieldInfo | None) -> Any:
    """Read an option's text as its field needs it. An option without a value came as a bool."""
    types = (field.annotation, *get_args(field.annotation)) if field else ()
    if isinstance(given, bool):
        if field and bool not in types:
            raise InputError(_flag(name), f"this needs a value, as in {_flag(name)} VALUE")
        return given
    value = parse_value(given)
    return given if types == (str,) and not isinstance(value, str) else value


def _note_shadowed_fields(known: dict[Role, dict[str, FieldInfo]], given: Mapping[str, Any]) -> None:
    """Say so where the command took an option for itself that is also the name of a field."""
    typed = {word.partition("=")[0] for word in sys.argv}
    for role, fields in known.items():
        for name in fields.keys() - given.keys():
            if _flag(name) in typed and not any(path.startswith(f"{name}.") for path in given):
                notice = "%s is the command's own option. To set the field, give --%s.%s."
                logging.getLogger("evowalk").warning(notice, _flag(name), role, name)


def _common_options() -> list[inspect.Parameter]:
    options: dict[str, Any] = {}
    for role in ROLES:
        text = f"{', '.join(registry.kinds(role, ours=True))}, or your own. The first is the default."
        options[role] = str, typer.Option(None, _flag(role), help=f"One of {text}", metavar="KIND")
    for name, field in LoopSettings.model_fields.items():
        kind: Any = bool if field.annotation is bool else str
        metavar = None if kind is bool else "VALUE"
        options[name] = kind, typer.Option(None, _flags(name, field), help=_help(field), metavar=metavar)
    return [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None)
        for name, (kind, option) in options.items()
    ]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _flags(name: str, field: FieldInfo) -> str:
    return f"{_flag(name)}/{_flag('no_' + name)}" if field.annotation is bool else _flag(name)


def _help(field: FieldInfo) -> str:
    default = f" Default: {field.default}." if isinstance(field.default, int | float | str) else ""
    return f"{field.description or ''}{default}".strip()
