"""Makes a search from a TOML file and from options. Every field of a spec is an option.

Which fields exist is known only once the task and the algorithm are chosen. So typer passes on the words that
it does not know, and they are read here.
"""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from pydantic.fields import FieldInfo

from ..core import registry
from ..core.errors import InputError
from ..core.kinds import STAMP, kind_name
from ..core.registry import ROLES, Role
from ..core.spec import Spec, set_field
from ..core.toml_values import parse_value
from ..optimizers.settings import LoopSettings
from ..searches.spec import SearchSpec
from ..searches.spec_file import read_toml
from .options import apply_settings

SpecWords = Annotated[
    list[str] | None, typer.Argument(metavar="[SPEC.toml]", help="A search's fields. Options override them.")
]


def read_words(words: list[str] | None) -> tuple[Path | None, dict[str, Any]]:
    """Return the spec file, and each option's text by its field's name. One without a value is a bool."""
    options: dict[str, Any] = {}
    file, rest = None, list(words or ())
    while rest:
        word = rest.pop(0)
        if not word.startswith("--"):
            if file or word.startswith("-"):
                raise InputError(word, "this is no option, and no option's value; see --help")
            file = Path(word)
            continue
        flag, equals, value = word.removeprefix("--").partition("=")
        name = flag.replace("-", "_")
        if equals or (rest and _is_value_of(name, rest[0])):
            options[name] = value if equals else rest.pop(0)
        else:
            options[name.removeprefix("no_")] = not name.startswith("no_")
    return file, options


def build_spec(
    file: Path | None, options: Mapping[str, Any], settings: list[str] | None, *, elsewhere: bool = False
) -> SearchSpec:
    """Return the search that a file, the field options and `--set` describe, the later overriding."""
    data: dict[str, Any] = {}
    if file is not None:
        # Parsed first, so that paths in the file start from its own folder.
        spec = SearchSpec.parse(read_toml(file), folder=file.parent, elsewhere=elsewhere)
        data = spec.model_dump(exclude_unset=True)
    given = dict(options)
    for role in ROLES:
        if isinstance(given.get(role), bool):
            raise InputError(f"--{role}", f"this needs a value, as in --{role} KIND")
        current = data.setdefault(role, {})
        current.setdefault("kind", registry.default_kind(role))
        name = kind_name(role, given.pop(role, current))
        if name not in (current["kind"], current.get(STAMP, "").partition("#")[0]):
            data[role] = {"kind": name}
    # Twice, because `--set` may choose the kinds whose fields the options are.
    chosen = apply_settings(dict(data), settings)
    known = {role: _fields_of(role, kind_name(role, chosen[role]), elsewhere) for role in ROLES}
    fields_by_path = {f"{role}.{name}": field for role in ROLES for name, field in known[role].items()}
    fields_by_path |= LoopSettings.model_fields
    for name, value in given.items():
        path = _path_of(name, known, chosen)
        set_field(data, path, _value_of(name, value, fields_by_path.get(path)))
    _note_shadowed_fields(known, given)
    return SearchSpec.parse(apply_settings(data, settings), elsewhere=elsewhere)


def option_help() -> dict[str, list[tuple[str, str]]]:
    """Return each option with its help, under the titles of `--help`: a search's own, then each kind's."""
    groups: dict[str, list[tuple[str, str]]] = {"Options": []}
    for role in ROLES:
        text = f"One of {', '.join(registry.kinds(role, ours=True))}, or your own. The first is the default."
        groups["Options"].append((f"--{role} KIND", text))
        for kind in registry.kinds(role):
            with suppress(InputError):  # A broken package is reported when it is used.
                groups[f"With --{role} {kind}"] = list(_help_lines(registry.load(role, kind)))
    groups["Options"] += _help_lines(LoopSettings)
    return groups


def _is_value_of(name: str, word: str) -> bool:
    """Return whether the word after an option is its value, and not the spec file or another option."""
    if word.startswith("--") or word.lower().endswith(".toml"):
        return False
    # One at a time, so that a common option imports few of them.
    ours = (registry.load(role, kind) for role in ROLES for kind in registry.kinds(role, ours=True))
    specs = chain([SearchSpec], ours)
    field = next(filter(None, (spec.model_fields.get(name.removeprefix("no_")) for spec in specs)), None)
    return not (field and field.annotation is bool) or word.lower() in ("true", "false")


def _fields_of(role: Role, kind: str, elsewhere: bool) -> dict[str, FieldInfo]:
    if elsewhere and kind not in registry.kinds(role):
        return {}
    try:
        return _settable(registry.load(role, kind, Path()))
    except InputError as error:
        raise InputError(role, error.reason) from None


def _settable(spec: type[Spec]) -> dict[str, FieldInfo]:
    return {
        name: field
        for name, field in spec.model_fields.items()
        if name in spec.named_fields or not (field.exclude or name in ("kind", *spec.hidden_fields))
    }


def _path_of(name: str, known: dict[Role, dict[str, FieldInfo]], chosen: dict[str, Any]) -> str:
    """Return the dotted path of the field that an option sets, or explain why there is none."""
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
    flags = [_flag(each) for fields in (SearchSpec.model_fields, *known.values()) for each in fields]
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


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _help_lines(spec: type[Spec]) -> Iterator[tuple[str, str]]:
    for name, field in _settable(spec).items():
        usage = _flag(name) + (f"/{_flag('no_' + name)}" if field.annotation is bool else " VALUE")
        default = f" Default: {field.default}." if isinstance(field.default, int | float | str) else ""
        yield usage, f"{field.description or ''}{default}".strip()
