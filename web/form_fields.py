"""Makes the form's fields from the specs, and converts between their text and a search or a study."""

import inspect
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from ..core.errors import EvowalkError, InputError
from ..core.registry import ROLES, Role, is_ours
from ..core.spec import Spec, set_field
from ..core.toml_values import format_value, parse_value
from ..searches.spec import SearchSpec
from ..searches.store.names import checked_labels
from ..searches.studies.spec import StudySpec
from .formatting import sentence, spaced
from .snippets import fields_of
from .wording import DEFAULTS, LABELS

_QUOTED = r'"(?:[^"\\]|\\["\\])*"'
_LABEL = re.compile(rf'({_QUOTED}|[^,"=]+)=\s*({_QUOTED}|[^,"]*)\s*(?:,\s*|$)')


@dataclass(frozen=True)
class FormField:
    """One field of the form. An empty one stands for the default."""

    path: str
    help: str = ""
    default: str = ""
    choices: tuple[str, ...] = ()
    is_text: bool = False
    is_required: bool = False
    reads_files: bool = False
    is_hidden: bool = False

    @property
    def name(self) -> str:
        """The last part of its path."""
        return self.path.rpartition(".")[2]

    @property
    def label(self) -> str:
        """What the form calls it."""
        return LABELS.get(self.path.replace("try.", "task.")) or sentence(spaced(self.name))


NAMING = [
    FormField("name", "Any text, by which to find it again."),
    FormField("labels", 'Such as project=gaits, note="a, b".'),
]
STUDY = [
    FormField("replicates", "Searches for each combination of the grid, each from a seed of its own.", "1"),
    FormField("grid", 'The values to compare, such as task.neurons = [3, 5], algorithm = ["ga", "cmaes"].'),
]
KEPT_CELLS = FormField("kept_cells", "What keeps the cells of a stored study as they were.", is_hidden=True)


def form_fields(spec: type[Spec], prefix: str) -> list[FormField]:
    """Return a spec's fields. A task's own come before its inherited ones, and an algorithm's after."""
    classes = spec.__mro__[:: 1 if prefix == "task." else -1]
    names = (name for cls in classes for name in inspect.get_annotations(cls) if name != "kind")
    fields = {name: spec.model_fields[name] for name in names if name in spec.model_fields}
    own = own_fields(spec) if prefix == "task." else []
    return [
        _form_field(spec, name, prefix) for name in dict.fromkeys([*own, *fields]) if not fields[name].exclude
    ]


def own_fields(spec: type[Spec]) -> list[str]:
    """Return the fields that a user's class has added. A model's class is also given the network's tools."""
    ours = {*getattr(spec, "network_tools", ())}
    ours.update(*(getattr(cls, "model_fields", ()) for cls in spec.__mro__ if is_ours(cls.__module__)))
    return [name for name in spec.model_fields if name not in ours]


def _form_field(spec: type[Spec], name: str, prefix: str) -> FormField:
    field = spec.model_fields[name]
    kind = field.annotation
    choices = (True, False) if kind is bool else get_args(kind) if get_origin(kind) is Literal else ()
    if field.is_required():
        default = "required"
    elif field.default_factory or field.default is None:
        default = DEFAULTS.get(prefix + name, "automatic") if is_ours(spec.__module__) else "automatic"
    else:
        default = format_value(to_jsonable_python(field.default, fallback=str))
    return FormField(
        prefix + name,
        field.description or "",
        default="none" if default in ("[]", "{}") else default,
        choices=tuple(map(format_value, choices)),
        is_text=kind is str,
        is_required=field.is_required(),
        reads_files=name in spec.file_fields,
        is_hidden=name in spec.hidden_fields,
    )


def form_values(spec: SearchSpec | StudySpec, labels: Mapping[str, str]) -> dict[str, str]:
    """Return what to write in the form, by path, for this search or study."""
    fields, texts = fields_of(spec), {"labels": ", ".join(map(_label_text, labels.items()))}
    if isinstance(spec, StudySpec):
        texts["grid"] = re.sub(r"^{ (.*) }$|^{}$", r"\1", format_value(fields.pop("grid", {})))
        fields, spec = fields.pop("search") | fields, spec.search
    for role in ROLES:
        texts |= {
            f"{role}.{name}": format_value(each) for name, each in fields.pop(role).items() if name != "kind"
        }
        texts[role] = getattr(spec, role).kind
    texts |= {name: format_value(value) for name, value in fields.items()}
    return {path: text for path, text in texts.items() if text}


def _label_text(label: tuple[str, str]) -> str:
    return "=".join(
        json.dumps(part, ensure_ascii=False) if re.search('[,"]', part) else part for part in label
    )


def parse_labels(text: str) -> dict[str, str]:
    """Read labels as `form_values` writes them. A key or a value that holds a comma is in quotes."""
    labels, rest = {}, text.strip()
    while rest:
        if not (found := _LABEL.match(rest)):
            raise InputError("labels", 'give key=value pairs, with quotes around a comma: note="a, b"')
        key, value = (
            json.loads(part, strict=False) if part[:1] == '"' else part.strip() for part in found.groups("")
        )
        labels[key], rest = value, rest[found.end() :]
    return checked_labels(labels)


def is_study(texts: Mapping[str, str]) -> bool:
    """Return whether the form asks for many searches."""
    return any(texts.get(entry.path, "").strip() for entry in STUDY)


def parse_form(
    kinds: Mapping[Role, str], entries: list[FormField], texts: Mapping[str, str]
) -> tuple[SearchSpec | StudySpec | None, dict[str, str]]:
    """Return the spec, or every error by field. Parsing finds one, so it is repeated without that field."""
    given = {
        each.path: field_value(each, text) for each in entries if (text := texts.get(each.path, "").strip())
    }
    faults: dict[str, str] = {}
    while True:
        try:
            spec = _parsed(kinds, dict(given), is_study(texts))
            return None if faults else spec, faults
        except InputError as error:
            path, reason = locate_error(error, entries)
            faults.setdefault(path, reason)
            if given.pop(path, None) is None:
                return None, faults


def field_value(entry: FormField, text: str) -> Any:
    """Read what was typed in a field."""
    value = parse_value(f"{{{text}}}" if entry.path == "grid" and not text.startswith("{") else text)
    return text if entry.is_text and not isinstance(value, str) else value


def _parsed(kinds: Mapping[Role, str], values: dict[str, Any], as_study: bool) -> SearchSpec | StudySpec:
    study = {name: values.pop(name) for name in StudySpec.model_fields if as_study and name in values}
    if isinstance(study.get("grid"), str):
        raise InputError("grid", 'give lists in brackets and words in quotes, as in algorithm = ["ga", "de"]')
    data: dict[str, Any] = {role: {"kind": kind} for role, kind in kinds.items()}
    for path, value in values.items():
        set_field(data, path, value)
    search = SearchSpec.parse(data, folder=None)
    return StudySpec.parse(study | {"search": search}, folder=None) if as_study else search


def locate_error(error: EvowalkError, entries: Iterable[FormField]) -> tuple[str, str]:
    """Return the field beside which an error belongs, or "", and what to say there."""
    text, paths = str(error).removeprefix("search."), [*ROLES, *(each.path for each in entries)]
    field, _, reason = text.partition(": ")
    path = max((path for path in paths if f"{field}.".startswith(f"{path}.")), key=len, default="")
    return path, reason if path == field else text
