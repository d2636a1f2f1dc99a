"""`evowalk serve`: runs the gRPC server, with an option for each field of `ServerSettings`."""

import inspect
import os
import signal
import threading
from typing import Any, Literal, get_origin

import typer

from ..core.errors import InputError
from ..core.lazy import deferred
from ..server.logs import log_as_json
from ..server.settings import ServerSettings
from .connect import given_token
from .options import with_parameters

serving = deferred("evowalk.server.app:serving")

_EXIT_SECONDS = 3.0


def serve(**options: Any) -> None:
    """Run the gRPC service. SIGTERM or Ctrl-C suspends stored searches, and the next start resumes them."""
    settings = ServerSettings.parse({name: value for name, value in options.items() if value is not None})
    token = given_token(settings.token_file)
    # An empty variable is most often a secret that failed to load.
    if not (token or "").strip() and (token is not None or "EVOWALK_TOKEN_FILE" in os.environ):
        raise InputError("token", "it is empty; fill EVOWALK_TOKEN or the token file, or leave both unset")
    log_as_json(settings.log_level)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with serving(settings, token) as listening:
        typer.echo(f"evowalk is serving on {listening.address}")
        if listening.token_file:
            typer.echo(f"Clients need the token in {listening.token_file}")
        if listening.metrics_port:
            typer.echo(f"Metrics are at http://{settings.metrics_host}:{listening.metrics_port}/metrics")
        # A signal that reaches another thread is handled only once this one wakes.
        while not stop.wait(0.2):
            pass
    # Python would wait for the threads that a user's task has left running.
    last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


def _option(name: str) -> inspect.Parameter:
    field = ServerSettings.model_fields[name]
    kind: Any = {tuple: list[str], Literal: str}.get(get_origin(field.annotation), field.annotation)
    default = None if field.default == () else field.default
    variable = f"EVOWALK_{name.upper()}"
    # For a service called evowalk, Kubernetes and Docker's links set EVOWALK_PORT=tcp://HOST:PORT.
    is_injected = variable.endswith("_PORT") and "://" in os.environ.get(variable, "")
    option = typer.Option(
        default, help=field.description, envvar=None if is_injected else variable, show_envvar=False
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)


with_parameters(serve, serve, map(_option, ServerSettings.model_fields))
