"""`evowalk search`: runs one search, here or on a server."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError
from ..core.files import check_output
from ..core.lazy import deferred
from ..searches.result_file import RESULT_FILE
from ..searches.run import local_stream, workers_for
from ..searches.spec import SearchSpec
from .connect import Client, with_client
from .follow import follow
from .options import JsonOption, SetOption
from .spec_options import SpecWords, build_spec, read_words
from .terminal import from_start

checkpointed = deferred("evowalk.searches.store.local:checkpointed")
_read_circuit = deferred("evowalk.envs.walker.circuit_file:read_circuit")
_start_from = deferred("evowalk.envs.walker.circuit_task:start_from")


@with_client
def search(
    words: SpecWords = None,
    out: Annotated[
        Path | None, typer.Option(help="Save the result, with its history, in this JSON file.")
    ] = None,
    as_json: JsonOption = False,
    threads: Annotated[
        int | None, typer.Option(help="Threads to use. By default, one for each core.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Processes that call an objective's function.")] = None,
    cluster: Annotated[str | None, typer.Option(help="A Dask scheduler whose workers call it.")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Keep the search in this folder as it runs, or resume the one there.")
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option(help="Start from the circuit in this .ns file, or an objective from a list."),
    ] = None,
    settings: SetOption = None,
    client: "Client | None" = None,
) -> None:
    """Run one search. Ctrl-C stops it and keeps what was found."""
    spec_file, fields = read_words(words)
    if out is not None:
        if checkpoint and out.resolve().is_relative_to(checkpoint.resolve()):
            with suppress(OSError):  # The check says why.
                checkpoint.mkdir(0o700, parents=True)
        check_output(out, RESULT_FILE, [spec_file, start])
    if start is not None and str(start).startswith("[") and not start.exists():
        fields["start"], start = str(start), None
    spec = build_spec(spec_file, fields, settings, elsewhere=client is not None)
    if start is not None:
        spec = _starting_from(start, spec)
    chosen = workers_for(spec.task, threads, workers, cluster)
    if client is not None:
        if checkpoint or threads or workers or cluster:
            local = "--checkpoint, --threads, --workers and --cluster"
            raise InputError("--server", f"drop {local}; `evowalk submit` stores a search there")
        stream = client.stream(spec)
    elif checkpoint is not None:
        checkpoint = from_start(checkpoint)
        resumes_any = not (spec_file or start or settings or fields) and any(checkpoint.glob("*"))
        stream = checkpointed(None if resumes_any else spec, checkpoint, chosen)
    else:
        stream = local_stream(spec, chosen)
    follow(stream, as_json=as_json, out=out)


def _starting_from(file: Path, spec: SearchSpec) -> SearchSpec:
    task, genome = _start_from(_read_circuit(from_start(file)), spec.task)
    return spec.replace(task=task, initial_genomes=(genome.tolist(), *spec.initial_genomes))
