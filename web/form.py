"""The form for a new search, made from the specs' own fields."""

import inspect
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args, get_origin
from urllib.parse import urlencode

from flask import Blueprint, Response, redirect, render_template, request, url_for
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from werkzeug.utils import secure_filename

from ..core import registry
from ..core.errors import EvowalkError, InputError
from ..core.registry import ROLES, Role
from ..core.spec import Spec, set_field
from ..core.toml_text import parse_value, typed
from ..optimizers.settings import LoopSettings
from ..searches.spec import SearchSpec
from .jobs import client
from .spelling import fields_of, spellings, unusual

# A section shows this many fields at first, and any that is set or required.
_FIRST_FIELDS = 6
_ABOUT = {"name": "Any text, by which to find it again.", "labels": "Such as project=gaits, run=2."}

views = Blueprint("form", __name__)


@dataclass
class Entry:
    """One field of the form. An empty one stands for the default."""

    path: str
    help: str = ""
    default: str = ""
    choices: tuple[str, ...] = ()
    is_text: bool = False
    is_required: bool = False
    reads_files: bool = False


@views.post("/first-walk")
def first_walk() -> Any:
    """Start a search that shows well what evolution does, and play it from its start."""
    search_id = client.submit(target_fitness=0.6)
    return redirect(url_for("searches.search", job_id=search_id, generation=0, play=1), 303)


@views.get("/searches/<job_id>/again")
def again(job_id: str) -> Any:
    """Open the form on a stored search's settings."""
    search = client.get(job_id)
    if search.spec is None:
        raise InputError("", "this search's settings cannot be read; start a new one")
    labels = {} if "row_best" in search.labels else search.labels  # With changes it is no longer that row.
    values = {"labels": ", ".join(f"{key}={value}" for key, value in labels.items())}
    for name, value in fields_of(search.spec).items():
        if name in ROLES:
            values[name] = getattr(search.spec, name).kind
            values |= {f"{name}.{field}": typed(each) for field, each in value.items() if field != "kind"}
        else:
            values[name] = typed(value)
    return redirect("/new?" + urlencode({name: text for name, text in values.items() if text}), 303)


@views.route("/new", methods=["GET", "POST"])
def new() -> Any:
    """Show the form with its faults and its spellings, or start its search."""
    values = request.form if request.method == "POST" else request.args
    kinds = {role: values.get(role) or registry.default_kind(role) for role in ROLES}
    classes = {role: _class_of(role, kinds[role]) for role in ROLES}
    sections: dict[str, list[Entry]] = {
        role: _entries(spec, f"{role}.")
        if spec
        else [Entry(path) for path in values if path.startswith(f"{role}.")]
        for role, spec in classes.items()
    } | {"search": _entries(LoopSettings, "")}
    entries = {entry.path: entry for section in sections.values() for entry in section}
    spec, faults = _read(kinds, entries, values)
    if request.method == "POST" and spec:
        try:
            search_id = client.submit(spec, name=values.get("name", "").strip(), labels=_labels(values))
            return redirect(url_for("searches.search", job_id=search_id), 303)
        except EvowalkError as error:
            faults = dict([_placed(error, [*entries, *ROLES, *_ABOUT])])
    page = render_template(
        "new.html",
        values=values,
        kinds={
            role: (kinds[role], {each: each for each in [*registry.kinds(role), kinds[role]]})
            for role in ROLES
        },
        abouts={role: _about(spec) for role, spec in classes.items()},
        sections={name: _split(section, values, faults) for name, section in sections.items()},
        naming=[Entry(name, text) for name, text in _ABOUT.items()],
        faults=faults,
        spellings=spellings(spec) if spec else {},
    )
    return page, 400 if request.method == "POST" else 200


@views.post("/parts/read/<any(task, algorithm):role>.<name>")
def read_file(role: Role, name: str) -> Response:
    """Return what a file gives a field. A table that is in the field, as of columns, says how to read it."""
    spec = _class_of(role, request.form.get(role, ""))
    field = spec and spec.model_fields.get(name)
    if not (field and _reads_files(field)):
        raise InputError(f"{role}.{name}", "this takes no file; type its value")
    upload, options = request.files["file"], parse_value(request.form.get(f"{role}.{name}", ""))
    if not isinstance(options, dict) or "kind" in options:
        options = {}
    with TemporaryDirectory() as folder:
        upload.save(path := Path(folder, secure_filename(upload.filename or "")[-100:] or "file"))
        try:
            read = spec.parse({name: options | {"path": path.name}}, folder=path.parent)
        except InputError as error:
            raise InputError("", str(error).replace(f"{folder}{os.sep}", "")) from None
    return Response(typed(unusual(read).get(name, "")), mimetype="text/plain")


def _reads_files(field: FieldInfo) -> bool:
    return isinstance(field.annotation, type(Spec)) and "file" in (field.description or "")


def _class_of(role: Role, kind: str) -> Any:
    """Only a kind that the user installed or imported is loaded. The server may know any other."""
    with suppress(InputError):
        return registry.load(role, kind) if kind in registry.kinds(role) else None


def _about(spec: Any) -> str:
    if spec is None:
        return "Only the server knows this kind. To see all its fields, start the dashboard with --import."
    return inspect.cleandoc(spec.__doc__ or "").partition("\n\n")[0]


def _entries(spec: type[Spec], prefix: str) -> list[Entry]:
    """What matters most comes first: in a task its own fields, and in an algorithm those that it shares."""
    classes = spec.__mro__[:: 1 if prefix == "task." else -1]
    names = (name for cls in classes for name in inspect.get_annotations(cls) if name != "kind")
    fields = {name: spec.model_fields[name] for name in names if name in spec.model_fields}
    return [_entry(prefix + name, field) for name, field in fields.items() if not field.exclude]


def _entry(path: str, field: FieldInfo) -> Entry:
    kind = field.annotation
    choices = (True, False) if kind is bool else get_args(kind) if get_origin(kind) is Literal else ()
    is_blank = field.is_required() or field.default_factory or field.default is None
    default = "" if is_blank else typed(to_jsonable_python(field.default, fallback=str))
    return Entry(
        path,
        field.description or "",
        default,
        tuple(map(typed, choices)),
        kind is str,
        field.is_required(),
        _reads_files(field),
    )


def _read(
    kinds: Mapping[Role, str], entries: Mapping[str, Entry], values: Mapping[str, str]
) -> tuple[SearchSpec | None, dict[str, str]]:
    """Return the search, or else every fault. Parsing names only the first, so that field is set aside."""
    given = {path: text for path in entries if (text := values.get(path, "").strip())}
    faults: dict[str, str] = {}
    while True:
        data: dict[str, Any] = {role: {"kind": kind} for role, kind in kinds.items()}
        try:
            for path, text in given.items():
                value = parse_value(text)
                set_field(data, path, text if entries[path].is_text and not isinstance(value, str) else value)
            spec = SearchSpec.parse(data, folder=None)
            return None if faults else spec, faults
        except InputError as error:
            path, reason = _placed(error, [*entries, *ROLES])
            faults.setdefault(path, reason)
            if given.pop(path, None) is None:
                return None, faults


def _placed(error: EvowalkError, paths: list[str]) -> tuple[str, str]:
    """Return the field beside which an error belongs, or "", and what to say there."""
    field, _, reason = str(error).partition(": ")
    path = max((path for path in paths if f"{field}.".startswith(f"{path}.")), key=len, default="")
    return path, reason if path == field else str(error)


def _labels(values: Mapping[str, str]) -> dict[str, str]:
    pairs = (
        pair.partition("=")
        for pair in re.split(r",(?=\s*[^\s=,]+=)", values.get("labels", ""))
        if pair.strip()
    )
    return {key.strip(): value.strip() for key, _, value in pairs}


def _split(section: list[Entry], values: Mapping[str, str], faults: Mapping[str, str]) -> tuple[Any, ...]:
    """Return the entries that are always shown, the rest, and whether the rest must be open."""
    first = [each for place, each in enumerate(section) if place < _FIRST_FIELDS or each.is_required]
    rest = [each for each in section if each not in first]
    return first, rest, any(values.get(each.path) or each.path in faults for each in rest)
