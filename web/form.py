"""The views that start a search or a study: the form, "run again" and the first walk."""

import inspect
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug.utils import secure_filename

from ..core import registry
from ..core.errors import EvowalkError, InputError
from ..core.registry import ROLES, Role
from ..core.toml_values import format_value, parse_value
from ..optimizers.settings import LoopSettings
from ..searches.spec import SearchSpec
from ..searches.studies.spec import StudySpec
from .form_fields import (
    KEPT_CELLS,
    NAMING,
    STUDY,
    FormField,
    form_fields,
    form_values,
    is_study,
    locate_error,
    parse_form,
    parse_labels,
)
from .jobs import client
from .snippets import given_data, snippets

# A section shows this many fields at first, and any that is set or required.
_FIRST_FIELDS = 6

views = Blueprint("form", __name__)


@views.post("/first-walk")
def first_walk() -> Any:
    """Start a search that shows well what evolution does, and play it from its start."""
    search_id = client.submit(target_fitness=0.6)
    return redirect(url_for("searches.search", job_id=search_id, generation=0, play=1), 303)


@views.get("/jobs/<job_id>/again")
def again(job_id: str) -> Any:
    """Open the form on a stored search's or study's settings."""
    job: Any = client.get_job(job_id)
    spec = client.study_so_far(job.id, max_rows=1).spec if job.kind == "study" else job.spec
    if spec is None:
        raise InputError("", "this search's settings cannot be read; start a new one")
    labels = {} if "row_best" in job.labels else job.labels  # With changes it is no longer that row.
    return redirect("/new?" + urlencode(form_values(spec, labels)), 303)


@views.route("/new", methods=["GET", "POST"])
def new() -> Any:
    """Show the form with its errors and its code snippets, or start its search or study."""
    values = request.form if request.method == "POST" else request.args
    kinds = {role: values.get(role) or registry.default_kind(role) for role in ROLES}
    classes = {role: _class_of(role, kinds[role]) for role in ROLES}
    sections: dict[str, list[FormField]] = {
        role: form_fields(spec, f"{role}.")
        if spec
        else [FormField(path) for path in values if path.startswith(f"{role}.")]
        for role, spec in classes.items()
    } | {"search": form_fields(LoopSettings, ""), "study": [*STUDY, KEPT_CELLS]}
    # A hidden field is shown only for a stored search that needs it.
    sections = {
        name: [each for each in section if not each.is_hidden or values.get(each.path)]
        for name, section in sections.items()
    }
    entries = [entry for section in sections.values() for entry in section]
    spec, faults = parse_form(kinds, entries, values)
    if request.method == "POST" and spec:
        try:
            return redirect(_submit(spec, values), 303)
        except EvowalkError as error:
            faults = dict([locate_error(error, entries + NAMING)])
    page = render_template(
        "new.html",
        noun="study" if is_study(values) else "search",
        values=values,
        kinds={
            role: (kinds[role], {each: each for each in [*registry.kinds(role), kinds[role]]})
            for role in ROLES
        },
        abouts={role: _about(spec) for role, spec in classes.items()},
        sections={name: _split(section, values, faults) for name, section in sections.items()},
        naming=NAMING,
        faults=faults,
        snippets=snippets(spec) if spec else {},
    )
    return page, 400 if request.method == "POST" else 200


@views.post("/parts/read/<any(task, algorithm):role>.<name>")
def read_file(role: Role, name: str) -> dict[str, str]:
    """Read an upload as a field's value. A table already in the field gives options, such as columns."""
    spec, field = _class_of(role, request.form.get(role, "")), f"{role}.{name}"
    if not (spec and name in spec.file_fields):
        raise InputError(field, "this takes no file; type its value")
    upload, options = request.files["file"], parse_value(request.form.get(field, ""))
    if not isinstance(options, dict) or "kind" in options:
        options = {}
    notices: list[str] = []
    with TemporaryDirectory() as folder:
        upload.save(path := Path(folder, secure_filename(upload.filename or "")[-100:] or "file"))
        try:
            filled = spec.parse({name: options | {"path": path.name}}, folder=path.parent, notices=notices)
        except InputError as error:
            raise InputError("", str(error).replace(f"{folder}{os.sep}", "")) from None
    note = " ".join(notices).replace(f"{folder}{os.sep}", "")
    return {"value": format_value(given_data(filled).get(name, "")), "note": note}


def _submit(spec: SearchSpec | StudySpec, values: Mapping[str, str]) -> str:
    """Submit a search or a study, and return its page's address."""
    name, labels = values.get("name", "").strip(), parse_labels(values.get("labels", ""))
    if isinstance(spec, StudySpec):
        return url_for("studies.study", job_id=client.submit_study(spec, name=name, labels=labels))
    return url_for("searches.search", job_id=client.submit(spec, name=name, labels=labels))


def _class_of(role: Role, kind: str) -> Any:
    """Only a kind that the user installed or imported is loaded. The server may know any other."""
    with suppress(InputError):
        return registry.load(role, kind) if kind in registry.kinds(role) else None


def _about(spec: Any) -> str:
    if spec is None:
        return "Only the server knows this kind. To see all its fields, start the dashboard with --import."
    return inspect.cleandoc(spec.__doc__ or "").partition("\n\n")[0]


def _split(section: list[FormField], values: Mapping[str, str], faults: Mapping[str, str]) -> tuple[Any, ...]:
    """Return the entries that are always shown, the rest, and whether the rest must be open."""
    needed = [each for each in section if each.is_required or each.reads_files]
    first = list(dict.fromkeys(needed + section[:_FIRST_FIELDS]))
    rest = [each for each in section if each not in first]
    return first, rest, any(values.get(each.path) or each.path in faults for each in rest)
