"""The commands for a server's stored jobs: submit, get, list, watch, cancel, resume and delete."""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..core.errors import InputError
from ..core.files import check_output
from ..core.lazy import deferred
from ..searches.result_file import RESULT_FILE
from ..searches.spec_file import read_toml
from . import job_format
from .connect import Client, with_client
from .follow import follow
from .options import IdArgument, JsonOption, LabelsOption, NameOption, SetOption, parse_labels
from .spec_options import SpecWords, build_spec, read_words

if TYPE_CHECKING:
    from ..client.jobs import Record

_studies = deferred("evowalk.cli.remote_study")
_FIELDS_OF_A_STUDY = {"search", "grid", "replicates"}


@with_client
def submit(
    client: Client,
    words: SpecWords = None,
    name: NameOption = "",
    labels: LabelsOption = None,
    request_id: Annotated[
        str | None, typer.Option(help="Submitting again with the same one starts no second job.")
    ] = None,
    as_json: JsonOption = False,
    settings: SetOption = None,
) -> None:
    """Start a search, or the study in a TOML file, which the server stores and goes on with. Print its id."""
    spec_file, fields = read_words(words)
    naming: dict[str, Any] = {"name": name, "labels": parse_labels(labels), "request_id": request_id}
    if spec_file and _FIELDS_OF_A_STUDY & read_toml(spec_file).keys():
        job_id = client.submit_study(_studies.build_study(spec_file, fields, settings), **naming)
    else:
        job_id = client.submit(build_spec(spec_file, fields, settings, elsewhere=True), **naming)
    typer.echo(json.dumps(job_format.as_json(client.get_job(job_id))) if as_json else job_id)


@with_client
def get(client: Client, job_id: IdArgument, as_json: JsonOption = False) -> None:
    """Show where a stored search or study stands."""
    _show(client.get_job(job_id), as_json)


@with_client
def list_jobs(
    client: Client,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            help="Only jobs with each word in their id, name, task, algorithm, labels or settings."
        ),
    ] = None,
    kind: Annotated[Literal["search", "study"] | None, typer.Option(help="Only this kind.")] = None,
    states: Annotated[
        list[str] | None,
        typer.Option("--state", help="Only running, finished, cancelled or failed. Repeatable."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="KEY[=VALUE]", help="Only with this label. Repeatable."),
    ] = None,
    order_by: Annotated[
        str,
        typer.Option(
            help="created, updated, name, kind, title, state, progress or best-fitness; - in front descends."
        ),
    ] = "-created",
    limit: Annotated[int | None, typer.Option(min=1, help="Show no more than this many.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the stored searches and studies, newest first."""
    conditions: dict[str, Any] = {"kind": kind, "labels": parse_labels(labels), "text": " ".join(words or ())}
    conditions["states"] = [state.lower() for state in states or ()]
    listed = client.list_jobs(
        order_by=order_by[:1] + order_by[1:].replace("-", "_"), full=as_json, **conditions
    )
    jobs = list(islice(listed, limit))
    if as_json:
        typer.echo(json.dumps([job_format.as_json(job) for job in jobs]))
    elif jobs:
        typer.echo(job_format.table(jobs))
    else:
        typer.echo("none matches" if any(conditions.values()) else "no searches or studies")


@with_client
def watch(
    client: Client,
    job_id: IdArgument,
    from_generation: Annotated[int, typer.Option(help="The first generation of a search to take.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Save a search's result in this JSON file, or a study's table as CSV.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow a stored search or study to its end, and print its result. Ctrl-C leaves it running."""
    if (job := client.get_job(job_id, full=False)).kind == "study":
        if from_generation:
            raise InputError("--from-generation", "this is a study, which has rows; leave this out")
        _studies.follow_study(client, job.id, as_json=as_json, out=out)
        return
    if out is not None:
        check_output(out, RESULT_FILE)
    follow(client.watch(job.id, from_generation), as_json=as_json, out=out)


@with_client
def cancel(client: Client, job_id: IdArgument, as_json: JsonOption = False) -> None:
    """Stop a stored search or study, and keep its generations or rows."""
    _show(client.cancel_job(job_id), as_json)


@with_client
def resume(client: Client, job_id: IdArgument, as_json: JsonOption = False) -> None:
    """Go on with a stored search or study that was cancelled or has failed."""
    _show(client.resume_job(job_id), as_json)


@with_client
def delete(client: Client, job_id: IdArgument) -> None:
    """Stop a stored search or study, and remove it for good."""
    client.delete_job(job_id)
    typer.echo(f"Deleted {job_id}", err=True)


def _show(job: "Record", as_json: bool) -> None:
    typer.echo(json.dumps(job_format.as_json(job)) if as_json else job_format.details(job))
