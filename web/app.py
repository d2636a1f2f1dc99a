"""Builds the dashboard's Flask app, with its error pages, and the web server that runs it."""

import logging
import mimetypes
import os
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from flask import Flask, render_template, request
from grpc import StatusCode
from waitress import create_server
from werkzeug.exceptions import HTTPException

from ..client.client import Client
from ..client.errors import ServiceError
from ..client.security import host_and_port
from ..core import registry
from ..core.errors import EvowalkError, InputError
from . import best_genome, comparison, form, formatting, jobs, records, searches, studies, wording
from .access import AccessControl, persistent_secret
from .worker_pool import WorkerPool

DEFAULT_PORT = 8750
# A form's values may stand in its address, and browsers allow no more there.
_MAX_ADDRESS_BYTES, _MAX_UPLOAD_BYTES = 2 * 2**20, 64 * 2**20
_SERVER_STATUSES = {
    StatusCode.PERMISSION_DENIED: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.CANCELLED: 503,
}
# Windows' registry may give others, with which a browser refuses the files.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_TITLES = {401: "A token is needed", 403: "Refused", 404: "Not found", 503: "Waiting for the server"}


def dashboard(client: Client, access: AccessControl, env_ids: Iterable[str] = ()) -> Flask:
    """Return the WSGI application. Its form lists the `env_ids`."""
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = Flask(__name__)
    app.config.update(CLIENT=client, ENV_IDS=list(env_ids), MAX_FORM_MEMORY_SIZE=None)
    # Analyses take minutes, so they have workers of their own. A browser opens only six connections.
    app.config["POOLS"] = {"analyses": WorkerPool(2, max_waiting=3), "others": WorkerPool(3, max_waiting=8)}
    # So have replays, so that a change finds a worker that is free and has compiled its model.
    app.config["POOLS"]["replays"] = WorkerPool(2, max_waiting=6)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= formatting.FILTERS
    app.jinja_env.globals |= {"here": jobs.here, "address_of": jobs.address_of, "wording": wording}
    app.before_request(access.check)
    app.after_request(access.add_headers)
    app.register_error_handler(Exception, _failure)
    for module in (jobs, form, searches, comparison, best_genome, records, studies):
        app.register_blueprint(module.views)
    return app


def listening(
    client: Client, token: str, host: str, port: int | None, names: Iterable[str], env_ids: Iterable[str]
) -> tuple[Any, str, AccessControl]:
    """Return a web server that is ready to `run`, its address for a browser here, and its guard."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(
            (host.strip("[]"), DEFAULT_PORT if port is None else port), family=family
        )
    except OSError as error:
        if port is None:
            return listening(client, token, host, 0, names, env_ids)
        raise InputError(
            "--port", f"cannot listen on {host} ({error.strerror}); give another port or host"
        ) from None
    # `Path.home` would raise for an account that has no home.
    file = Path(os.path.expanduser("~"), ".evowalk", "dashboard-secret")  # noqa: PTH111
    port = listener.getsockname()[1]
    access = AccessControl(token, persistent_secret(file, f"{socket.gethostname()}:{port}"), [host, *names])
    logging.getLogger("waitress").setLevel(logging.ERROR)
    server = create_server(
        dashboard(client, access, env_ids),
        sockets=[listener],
        threads=24,
        channel_request_lookahead=1,  # So it notices a browser that leaves while it waits.
        connection_limit=500,
        max_request_header_size=_MAX_ADDRESS_BYTES,
        max_request_body_size=_MAX_UPLOAD_BYTES,
    )
    shown = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(host, host)
    return server, f"http://{host_and_port(shown, port)}", access


def _failure(failure: Exception) -> tuple[str, int]:
    error = registry.as_task_error(failure)
    if isinstance(error, HTTPException):
        status, reason = error.code or 500, str(error.description)
    elif isinstance(error, ServiceError):
        status, reason = _SERVER_STATUSES.get(error.code, 409), str(error)
        if status == 503:
            reason = f"Disconnected: {reason.partition(';')[0]}."
    elif isinstance(error, EvowalkError):
        status, reason = 400, str(error)
    else:
        logging.getLogger("evowalk").error("%s failed.", ascii(request.path), exc_info=error)
        status, reason = 500, f"an unexpected {type(error).__name__}; see the terminal of `evowalk ui`"
    template = "parts/failure.html" if "/parts/" in request.path else "failure.html"
    if status in (401, 403):
        template = "refused.html"
    return render_template(template, title=_TITLES.get(status, "That did not work"), reason=reason), status
