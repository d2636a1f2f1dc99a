"""The views that start a search or a study: the form, "run again" and the first walk."""

import inspect
import logging
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from grpc import StatusCode
from werkzeug.utils import secure_filename

from ..client.errors import ServiceError
from ..client.jobs import JobCheck
from ..core import registry
from ..core.errors import EvowalkError, InputError
from ..core.notices import collected_notices
from ..core.registry import ROLES, Role
from ..core.toml_values import format_value, parse_value
from ..optimizers.settings import LoopSettings
from ..searches.spec import SearchSpec
from ..searches.store.names import checked_name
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
from .jobs import address_of, client, find_job
from .snippets import given_data, snippets
from .wording import COMMON, KINDS, TARGETS

# A user's own kind shows this many fields at first, and any that is required.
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
    return _page(form_values(spec, labels))


@views.route("/new", methods=["GET", "POST"])
def new() -> Any:
    """Show the form, or start its search or study. A draft that is too long for an address is posted."""
    if request.method == "GET" or "draft" in request.args:
        return _page(request.values)
    spec, faults = _parsed(request.form)
    if not spec or faults:
        return _page(request.form), 400
    name, labels = request.form.get("name", ""), parse_labels(request.form.get("labels", ""))
    # The page marks its requests, so that one whose answer was lost can be repeated.
    request_id = str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(request.form))) if "once" in request.form else None
    submit: Any = client.submit_study if isinstance(spec, StudySpec) else client.submit
    job_id = submit(spec, name=name, labels=labels, request_id=request_id)
    return redirect(address_of(client.get_job(job_id, full=False)), 303)


@views.post("/parts/read/<any(task, algorithm):role>.<name>")
def read_file(role: Role, name: str) -> dict[str, str]:
    """Read an upload as a field's value. The form may have options for that, such as `columns`."""
    spec, field = _class_of(role, request.form.get(role, "")), f"{role}.{name}"
    if not (spec and name in spec.file_fields):
        raise InputError(field, "this takes no file; type its value")
    text = request.form.get(f"options:{field}", "").strip().removeprefix("{").removesuffix("}")
    upload, options = request.files["file"], parse_value(f"{{{text}}}")
    if not isinstance(options, dict):
        raise InputError("", 'write the options for reading as in: columns = ["hip", "knee"], period = 50')
    notices: list[str] = []
    with TemporaryDirectory() as folder:
        upload.save(path := Path(folder, secure_filename(upload.filename or "")[-100:] or "file"))
        try:
            filled = spec.parse({name: options | {"path": path.name}}, folder=path.parent, notices=notices)
        except InputError as error:
            raise InputError(
                "", str(error).removeprefix(f"{name}: ").replace(f"{folder}{os.sep}", "")
            ) from None
    note = " ".join(notices).replace(f"{folder}{os.sep}", "")
    return {"value": format_value(given_data(filled).get(name, "")), "note": note}


def _page(values: Mapping[str, str]) -> str:
    """Return the form, with all that Start would refuse or remark on, and its code snippets."""
    kinds, sections = _kinds(values), _sections(values)
    entries = [*NAMING, *chain(*sections.values())]
    with collected_notices(logging.INFO) as notices:
        spec, faults = _parsed(values)
    found = JobCheck([], {}, None)
    # The server may have to compile a task first, so the page asks for a new kind's fields without that.
    if "Evowalk-Quick" not in request.headers:
        found, errors = _checked(spec, values.get("name", "").strip())
        faults = dict(locate_error(error, entries) for error in errors) | faults
    has_limit = any(values.get(name) for name in ("max_generations", "max_seconds", "max_environment_steps"))
    return render_template(
        "new.html",
        noun="study" if is_study(values) else "search",
        values=values,
        kinds={role: (kind, _kind_names(role, kind)) for role, kind in kinds.items()},
        abouts={role: _about(_class_of(role, kind)) for role, kind in kinds.items()},
        sections={name: _split(name, kinds, section, values, faults) for name, section in sections.items()},
        naming=NAMING,
        labels={each.path: each.label for each in entries},
        defaults={"max_evaluations": "no limit" if has_limit else found.evaluation_budget},
        picks={"task.target": TARGETS, "task.env_id": {each: each for each in current_app.config["ENV_IDS"]}},
        faults=faults,
        notices=dict.fromkeys(notices + found.notices),
        snippets=snippets(spec) if spec else {},
        lacks_seed=spec and spec.seed is None and not values.get("seed"),
    )


def _checked(spec: SearchSpec | StudySpec | None, name: str) -> tuple[JobCheck, list[EvowalkError]]:
    """Return what the server expects of a job, and what it would refuse."""
    found, errors = JobCheck([], {}, None), list[EvowalkError]()
    if name and (holder := find_job(name)):
        errors.append(InputError("name", f"a {holder.kind} is already called {name!r}; choose another name"))
    try:
        found = client.check_job(spec) if spec else found
    except ServiceError as error:
        if error.code == StatusCode.UNAVAILABLE:
            raise
        if error.code in (StatusCode.DEADLINE_EXCEEDED, StatusCode.UNIMPLEMENTED):
            return JobCheck([f"The server has not checked this search yet: {error}"], {}, None), errors
        errors.append(error)
    except EvowalkError as error:
        errors.append(error)
    return found, errors + [InputError(*idle) for idle in found.idle_settings.items()]


def _kinds(values: Mapping[str, str]) -> dict[Role, str]:
    return {role: values.get(role) or registry.default_kind(role) for role in ROLES}


def _sections(values: Mapping[str, str]) -> dict[str, list[FormField]]:
    sections: dict[str, list[FormField]] = {}
    for role, kind in _kinds(values).items():
        given = [FormField(path) for path in values if path.startswith(f"{role}.")]
        sections[role] = form_fields(spec, f"{role}.") if (spec := _class_of(role, kind)) else given
    sections |= {"search": form_fields(LoopSettings, ""), "study": [*STUDY, KEPT_CELLS]}
    # A hidden field is shown only for a stored search that needs it.
    return {
        name: [each for each in section if not each.is_hidden or values.get(each.path)]
        for name, section in sections.items()
    }


def _parsed(values: Mapping[str, str]) -> tuple[SearchSpec | StudySpec | None, dict[str, str]]:
    """Return the spec, if it has no fault, and each field's fault."""
    entries = list(chain(*_sections(values).values()))
    spec, faults = parse_form(_kinds(values), entries, values)
    for entry in entries:
        if refusal := values.get(f"refusal:{entry.path}"):  # Of the file that was to fill it.
            spec, faults[entry.path] = None, refusal
    for path, check in {"name": checked_name, "labels": parse_labels}.items():
        try:
            check(values.get(path, ""))
        except InputError as error:
            faults[path] = error.reason
    return spec, faults


def _kind_names(role: Role, chosen: str) -> dict[str, str]:
    return {
        kind: f"{KINDS[kind]} ({kind})" if kind in KINDS else kind for kind in [*registry.kinds(role), chosen]
    }


def _class_of(role: Role, kind: str) -> Any:
    """Only a kind that the user installed or imported is loaded. The server may know any other."""
    with suppress(InputError):
        return registry.load(role, kind) if kind in registry.kinds(role) else None


def _about(spec: Any) -> str:
    if spec is None:
        return "Only the server knows this kind. To see all its fields, start the dashboard with --import."
    return inspect.cleandoc(spec.__doc__ or "").partition("\n\n")[0]


def _split(
    name: str,
    kinds: Mapping[Any, str],
    section: list[FormField],
    values: Mapping[str, str],
    faults: Mapping[str, str],
) -> tuple[Any, ...]:
    """Return a section's entries that are always shown, the rest, and whether the rest must be open."""
    by_name, kind = {each.name: each for each in section}, kinds.get(name)
    common = COMMON.get(kind or "", COMMON.get(name) if kind in (*KINDS, None) else None)
    first = (
        section[:_FIRST_FIELDS] if common is None else [by_name[each] for each in common if each in by_name]
    )
    first = list(dict.fromkeys(first + [each for each in section if each.is_required or each.reads_files]))
    rest = [each for each in section if each not in first]
    return first, rest, any(values.get(each.path) or each.path in faults for each in rest)
