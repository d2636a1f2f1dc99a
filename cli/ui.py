"""`evowalk ui`: runs the dashboard and, without --server, a server for it."""

import os
import secrets
import threading
import webbrowser
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core import registry
from ..core.errors import EvowalkError, InputError
from ..core.lazy import deferred
from ..server.settings import DEFAULT_ENV_IDS, ServerSettings
from .connect import Client, with_client

listening = deferred("evowalk.web.app:listening")
embedded_server = deferred("evowalk.cli.embedded_server:embedded_server")


def _server_option(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Without --server", **more)


@with_client
def ui(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The dashboard's port. By default 8750, or else a free one."),
    ] = None,
    host: Annotated[
        str, typer.Option(envvar="EVOWALK_UI_HOST", help="The address that it listens on.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that it goes by, besides localhost. Repeatable."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it in the browser.")] = True,
    data: Annotated[
        Path | None, _server_option("Folder that holds the stored searches. By default, evowalk-data.")
    ] = None,
    server_port: Annotated[
        int | None,
        _server_option("The server's port. By default 50051, or else a free one.", min=0, max=65535),
    ] = None,
    allow_env: Annotated[
        list[str] | None, _server_option("A further Gymnasium id to run. Repeatable.")
    ] = None,
    client: "Client | None" = None,
) -> None:
    """Start, watch and compare searches in the browser. It runs a server, or joins one with --server."""
    if not (find_spec("flask") and find_spec("waitress")):
        raise EvowalkError(
            'the dashboard needs the web extra; in a clone of evowalk, run: pip install ".[web]"'
        )
    if client and (data or server_port is not None or allow_env):
        raise InputError("--server", "drop --data, --server-port and --allow-env; that server has its own")
    os.environ["SDL_VIDEODRIVER"] = "dummy"  # Pictures are drawn off the main thread, and never shown.
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if client is None:
            given = {
                "data": data or os.environ.get("EVOWALK_DATA"),
                "port": server_port,
                "allow_env": allow_env,
            }
            settings = {name: value for name, value in given.items() if value not in (None, "")}
            address = stack.enter_context(
                embedded_server(ServerSettings.parse(settings | {"allow": _own_kinds()}))
            )
            client = stack.enter_context(Client(address))
        # A page says that the server is away, and asks again by itself.
        client.reconnect_seconds, client.timeout_seconds = 0, 30
        token = secrets.token_urlsafe(32)
        env_ids = [*DEFAULT_ENV_IDS, *(allow_env or ())]
        server, site, access = listening(client, token, host, port, allow_host or (), env_ids)
        stack.callback(server.close)
        typer.echo(f"The dashboard is at {site}/?token={token}")
        typer.echo(f"Commands reach its server with --server {client.address}. Ctrl-C stops the dashboard.")
        if browser:  # Some browsers return only when they are closed.
            opening = f"{site}/?token={access.single_use_token()}"
            threading.Thread(target=webbrowser.open, args=[opening], daemon=True).start()
        server.run()


def _own_kinds() -> list[str]:
    """Return the classes that the user has imported or installed, which their own server may run."""
    paths = []
    for role in registry.ROLES:
        for kind in set(registry.kinds(role)) - set(registry.kinds(role, ours=True)):
            try:
                paths.append(registry.load(role, kind).class_path())
            except InputError as error:
                typer.echo(f"The {role} '{kind}' is left out: {error}", err=True)
    return paths
