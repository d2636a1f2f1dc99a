"""The list of jobs, the buttons that cancel, resume and delete one, and helpers that all views share."""

from collections.abc import Callable
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, current_app, redirect, render_template, request, send_file, url_for
from grpc import StatusCode
from werkzeug.local import LocalProxy
from werkzeug.utils import secure_filename

from ..client.client import Client
from ..client.errors import ServiceError

PAGE_SIZE = 50

views = Blueprint("jobs", __name__)
client: Client = LocalProxy(lambda: current_app.config["CLIENT"])  # type: ignore[assignment]


def here(**changes: Any) -> str:
    """Return the current address, with some of its parameters changed, or dropped by `None`."""
    given = request.args.to_dict(flat=False) | {"token": None} | changes
    return "?" + urlencode({name: value for name, value in given.items() if value is not None}, doseq=True)


def address_of(job: Any) -> str:
    """Return the address of a search's or a study's page."""
    return url_for("searches.search" if job.kind == "search" else "studies.study", job_id=job.id)


def find_job(id_or_name: str) -> Any:
    """Return a job, or `None` if there is none."""
    try:
        return client.get_job(id_or_name, full=False)
    except ServiceError as error:
        if error.code != StatusCode.NOT_FOUND:
            raise
        return None


def page_number() -> int:
    """Return the page of a table that the address asks for, from 1."""
    return min(max(request.args.get("page", 1, type=int), 1), 10**7)


def download(job: Any, suffix: str, write: Callable[[Path], object]) -> Response:
    """Send the file that `write` makes."""
    name = f"{secure_filename(job.name) or job.id}.{suffix}"
    with TemporaryDirectory() as folder:
        write(path := Path(folder, f"download.{suffix}"))
        kept = TemporaryFile()  # noqa: SIM115
        with path.open("rb") as written:
            copyfileobj(written, kept)
    kept.seek(0)
    return send_file(kept, as_attachment=True, download_name=name)


@views.get("/")
def listing() -> str:
    """Show one page of the jobs that match."""
    given = request.args
    words, kind, state = (given.get(name, "") for name in ("q", "kind", "state"))
    order = given.get("sort", "-created")
    skip = (page_number() - 1) * PAGE_SIZE
    found = client.page_of_jobs(skip, PAGE_SIZE, order_by=order, text=words, kind=kind, states=state or None)
    listed = {job.id for job in found.jobs}
    return render_template(
        "list.html",
        jobs=found.jobs,
        pages=(page_number(), PAGE_SIZE, found.total),
        order=order,
        chosen=[each for each in given.getlist("id") if each in listed or find_job(each)],
        is_empty=not (found.total or words or kind or state),
    )


@views.get("/status")
def status() -> str:
    """Answer if the server does."""
    client.page_of_jobs(size=1)
    return "connected"


@views.post("/jobs/<job_id>/<any(cancel, resume, delete):action>")
def act(job_id: str, action: str) -> Any:
    """Change a job. Its page stays as it is, unless the job is gone."""
    if action == "delete":
        client.delete_job(job_id)
        return redirect("/", 303)
    (client.cancel_job if action == "cancel" else client.resume_job)(job_id)
    return "", 204
