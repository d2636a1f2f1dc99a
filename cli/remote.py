"""Commands for a server's stored searches."""

import json
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.files import check_output
from ..searches.result import RESULT_FILE, generation_to_json
from .connect import with_client
from .follow import follow
from .options import JsonOption, OutOption, SetOption
from .spec_options import SpecFileArgument, build_spec, with_spec_options

if TYPE_CHECKING:
    from ..client.client import Client
    from ..searches.store import SearchRecord


IdArgument = Annotated[str, typer.Argument(metavar="ID", help="The id that `evowalk submit` printed.")]


@with_client
@with_spec_options
def submit(
    client: "Client",
    spec_file: SpecFileArgument = None,
    request_id: Annotated[
        str | None, typer.Option(help="Your name for the search. Submitting it again starts no second one.")
    ] = None,
    as_json: JsonOption = False,
    settings: SetOption = None,
    **fields: Any,
) -> None:
    """Start a search that the server stores and goes on with, and print its id."""
    search_id = client.submit(build_spec(spec_file, fields, settings, elsewhere=True), request_id=request_id)
    typer.echo(json.dumps(_to_json(client.get(search_id))) if as_json else search_id)


@with_client
def get(client: "Client", search_id: IdArgument, as_json: JsonOption = False) -> None:
    """Show where a stored search stands."""
    _show(client.get(search_id), as_json)


@with_client
def list_searches(
    client: "Client",
    limit: Annotated[int | None, typer.Option(min=1, help="Show no more than this many.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the stored searches, newest first."""
    records = list(islice(client.list_searches(), limit))
    if as_json:
        typer.echo(json.dumps([_to_json(record) for record in records]))
        return
    rows = [_headline(record) for record in records]
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for row in rows[:1] for name in row}
    for row in [{name: name for name in widths}, *rows]:
        typer.echo(
            "  ".join(row[name].ljust(width) for name, width in widths.items()).rstrip() or "no searches"
        )
    for record in records:
        if record.waiting_for:
            typer.echo(f"{record.id} is waiting: {record.waiting_for}")


@with_client
def watch(
    client: "Client",
    search_id: IdArgument,
    from_generation: Annotated[int, typer.Option(help="The first generation to take.")] = 0,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Follow a stored search to its end, and print its result. Ctrl-C leaves it running."""
    if out is not None:
        check_output(out, RESULT_FILE)
    follow(client.watch(search_id, from_generation), as_json=as_json, out=out)


@with_client
def cancel(client: "Client", search_id: IdArgument, as_json: JsonOption = False) -> None:
    """Stop a stored search, and keep its generations."""
    _show(client.cancel(search_id), as_json)


@with_client
def resume(client: "Client", search_id: IdArgument, as_json: JsonOption = False) -> None:
    """Go on with a stored search that was cancelled or has failed."""
    _show(client.resume(search_id), as_json)


@with_client
def delete(client: "Client", search_id: IdArgument) -> None:
    """Stop a stored search, and remove it for good."""
    client.delete(search_id)
    typer.echo(f"Deleted {search_id}", err=True)


def _show(record: "SearchRecord", as_json: bool) -> None:
    rows = _headline(record) | {
        "seed": record.spec and record.spec.seed,
        "waiting": record.waiting_for or None,
        "stopped by": record.summary and record.summary.stop_reason,
        "failure": record.failure and record.failure.message,
        "note": "resumed on another version or processor" if record.resumed_elsewhere else None,
    }
    text = "\n".join(f"{name:<13} {value}" for name, value in rows.items() if value is not None)
    typer.echo(json.dumps(_to_json(record)) if as_json else text)


def _headline(record: "SearchRecord") -> dict[str, str]:
    return {
        "id": record.id,
        "state": "waiting" if record.waiting_for else record.state,
        "search": f"{spec.algorithm.kind} on {spec.task.kind}" if (spec := record.spec) else "(unreadable)",
        "generation": f"{record.latest.index:,}" if record.latest else "-",
        "best fitness": f"{record.latest.best_fitness:.6g}" if record.latest else "-",
        "created": _time(record.created_at),
    }


def _to_json(record: "SearchRecord") -> dict[str, Any]:
    return {
        "id": record.id,
        "request_id": record.request_id,
        "state": record.state,
        "stop_reason": record.summary and record.summary.stop_reason,
        "failure": record.failure and record.failure._asdict(),
        "waiting_for": record.waiting_for or None,
        "spec": record.spec and record.spec.model_dump(mode="json", exclude_none=True),
        "external": record.external,
        "generations": record.generations,
        "latest": record.latest and generation_to_json(record.latest),
        "resumed_elsewhere": record.resumed_elsewhere,
        "create_time": _time(record.created_at),
        "update_time": _time(record.updated_at),
    }


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
