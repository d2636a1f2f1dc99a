"""The options with which any command reaches a server."""

import inspect
import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.files import read_text
from ..core.lazy import deferred
from .options import with_parameters

if TYPE_CHECKING:
    from ..client.client import Client as Client
else:
    Client = deferred("evowalk.client.client:Client")

DEFAULT_ADDRESS = "127.0.0.1:50051"


def _server_option(text: str, envvar: str | None = None) -> Any:
    return typer.Option(help=text, envvar=envvar, rich_help_panel="Server")


def given_token(file: Path | None) -> str | None:
    """Return the token in `file`, or else in EVOWALK_TOKEN. No option takes one: others can see options."""
    return read_text(file) if file else os.environ.get("EVOWALK_TOKEN")


def connect(
    server: Annotated[str | None, _server_option("The server's HOST:PORT.")] = None,
    token_file: Annotated[
        Path | None, _server_option("File with its token; or set EVOWALK_TOKEN.", "EVOWALK_TOKEN_FILE")
    ] = None,
    tls: Annotated[bool, _server_option("Use TLS, and trust the public authorities.")] = False,
    tls_ca: Annotated[Path | None, _server_option("Use TLS, and trust this PEM authority.")] = None,
    tls_cert: Annotated[Path | None, _server_option("Your PEM certificate, for mutual TLS.")] = None,
    tls_key: Annotated[Path | None, _server_option("Its PEM private key.")] = None,
    allow_clear_text_token: Annotated[
        bool, _server_option("Send the token off loopback without TLS.")
    ] = False,
) -> "Client":
    """Return a client of `server`, or of the one in EVOWALK_SERVER, or of the default one."""
    return Client(
        server or os.environ.get("EVOWALK_SERVER") or DEFAULT_ADDRESS,
        given_token(token_file) if token_file or os.environ.get("EVOWALK_TOKEN") else None,
        tls=tls,
        tls_ca=tls_ca,
        tls_cert=tls_cert,
        tls_key=tls_key,
        allow_clear_text_token=allow_clear_text_token,
    )


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `client` parameter with the options of `connect`.

    If that parameter has a default, the command gets `None` unless `--server` is given.
    """
    own = dict(inspect.signature(command).parameters)
    is_optional = own.pop("client").default is None
    added = inspect.signature(connect).parameters

    def connected(**options: Any) -> None:
        reach = {name: options.pop(name) for name in added}
        with nullcontext() if is_optional and reach["server"] is None else connect(**reach) as client:
            command(client=client, **options)

    return with_parameters(connected, command, [*own.values(), *added.values()])
