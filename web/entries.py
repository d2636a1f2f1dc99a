"""The form's fields, made from the specs' own, and the search or study that their texts stand for."""

import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ..core.errors import EvowalkError, InputError
from ..core.registry import ROLES, Role
from ..core.spec import Spec, set_field
from ..core.toml_text import parse_value, typed
from ..searches.spec import SearchSpec
from ..searches.studies.spec import StudySpec
from .spelling import fields_of


@dataclass(frozen=True)
class Entry:
    """One field of the form. An empty one stands for the default."""

    path: str
    help: str = ""
    default: str = ""
    choices: tuple[str, ...] = ()
    is_text: bool = False
    is_required: bool = False
    reads_files: bool = False
    is_hidden: bool = False


NAMING = [
    Entry("name", "Any text, by which to find it again."),
    Entry("labels", "Such as project=gaits, run=2."),
]
STUDY = [
    Entry("replicates", "Searches for each combination of the grid, each from a seed of its own."),
    Entry("grid", 'The values to compare, such as task.neurons = [3, 5], algorithm = ["ga", "cmaes"].'),
]
KEPT_CELLS = Entry("kept_cells", "What keeps the cells of a stored study as they were.", is_hidden=True)


def entries_of(spec: type[Spec], prefix: str) -> list[Entry]:
    """Return the chief fields first: in a task its own, and in an algorithm those that it shares."""
    classes = spec.__mro__[:: 1 if prefix == "task." else -1]
    names = (name for cls in classes for name in inspect.get_annotations(cls) if name != "kind")
    fields = {name: spec.model_fields[name] for name in names if name in spec.model_fields}
    return [
        _entry(prefix + name, field, name in spec.hidden_fields)
        for name, field in fields.items()
        if not field.exclude
    ]


def _entry(path: str, field: FieldInfo, is_hidden: bool) -> Entry:
    kind, about = field.annotation, field.description or ""
    choices = (True, False) if kind is bool else get_args(kind) if get_origin(kind) is Literal else ()
    is_blank = field.is_required() or field.default_factory or field.default is None
    return Entry(
        path,
        about,
        default="" if is_blank else typed(to_jsonable_python(field.default, fallback=str)),
        choices=tuple(map(typed, choices)),
        is_text=kind is str,
        is_required=field.is_required(),
        reads_files=isinstance(kind, type(Spec)) and "file" in about,
        is_hidden=is_hidden,
    )


def texts_of(spec: SearchSpec | StudySpec, labels: Mapping[str, str]) -> dict[str, str]:
    """Return what to write in the form, by path, for this search or study."""
    fields, texts = fields_of(spec), {"labels": ", ".join(f"{key}={value}" for key, value in labels.items())}
    if isinstance(spec, StudySpec):
        texts["grid"] = re.sub(r"^{ (.*) }$|^{}$", r"\1", typed(fields.pop("grid", {})))
        fields, spec = fields.pop("search") | fields, spec.search
    for role in ROLES:
        texts |= {f"{role}.{name}": typed(each) for name, each in fields.pop(role).items() if name != "kind"}
        texts[role] = getattr(spec, role).kind
    texts |= {name: typed(value) for name, value in fields.items()}
    return {path: text for path, text in texts.items() if text}


def labels_in(text: str) -> dict[str, str]:
    """Read labels as `texts_of` writes them. A value may hold commas."""
    pairs = (pair.partition("=") for pair in re.split(r",(?=\s*[^\s=,]+=)", text) if pair.strip())
    return {key.strip(): value.strip() for key, _, value in pairs}


def is_study(texts: Mapping[str, str]) -> bool:
    """Return whether the form asks for many searches."""
    return any(texts.get(entry.path, "").strip() for entry in STUDY)


def read(
    kinds: Mapping[Role, str], entries: list[Entry], texts: Mapping[str, str]
) -> tuple[SearchSpec | StudySpec | None, dict[str, str]]:
    """Return the spec, or else every fault. Parsing names only the first, so that field is set aside."""
    given = {each.path: _value(each, text) for each in entries if (text := texts.get(each.path, "").strip())}
    faults: dict[str, str] = {}
    while True:
        try:
            spec = _parsed(kinds, dict(given), is_study(texts))
            return None if faults else spec, faults
        except InputError as error:
            path, reason = placed(error, entries)
            faults.setdefault(path, reason)
            if given.pop(path, None) is None:
                return None, faults


def _value(entry: Entry, text: str) -> Any:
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


def placed(error: EvowalkError, entries: Iterable[Entry]) -> tuple[str, str]:
    """Return the field beside which an error belongs, or "", and what to say there."""
    text, paths = str(error).removeprefix("search."), [*ROLES, *(each.path for each in entries)]
    field, _, reason = text.partition(": ")
    path = max((path for path in paths if f"{field}.".startswith(f"{path}.")), key=len, default="")
    return path, reason if path == field else text
