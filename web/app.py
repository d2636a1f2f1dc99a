"""Builds the dashboard's Flask app, with its error pages, and the web server that runs it."""

import logging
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
from . import best_genome, form, formatting, jobs, searches, studies
from .access import AccessControl, persistent_secret
from .worker_pool import WorkerPool

DEFAULT_PORT = 8750
# A form's values stand in its address, and browsers allow no more there.
_MAX_ADDRESS_BYTES, _MAX_UPLOAD_BYTES = 2 * 2**20, 64 * 2**20
_SERVER_STATUSES = {StatusCode.NOT_FOUND: 404, StatusCode.UNAVAILABLE: 503, StatusCode.CANCELLED: 503}
_TITLES = {401: "A token is needed", 403: "Refused", 404: "Not found", 503: "Waiting for the server"}


def dashboard(client: Client, access: AccessControl) -> Flask:
    """Return the WSGI application."""
    app = Flask(__name__)
    app.config.update(CLIENT=client, WORKER_POOL=WorkerPool(), MAX_FORM_MEMORY_SIZE=None)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= formatting.FILTERS
    app.jinja_env.globals |= {"here": jobs.here, "address_of": jobs.address_of}
    app.before_request(access.check)
    app.after_request(access.add_headers)
    app.register_error_handler(Exception, _failure)
    for module in (jobs, form, searches, best_genome, studies):
        app.register_blueprint(module.views)
    return app


def listening(
    client: Client, token: str, host: str, port: int | None, names: Iterable[str]
) -> tuple[Any, str]:
    """Return a web server that is ready to `run`, and its address for a browser on this machine."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(
            (host.strip("[]"), DEFAULT_PORT if port is None else port), family=family
        )
    except OSError as error:
        if port is None:
            return listening(client, token, host, 0, names)
        raise InputError(
            "--port", f"cannot listen on {host} ({error.strerror}); give another port or host"
        ) from None
    # `Path.home` would raise for an account that has no home.
    secret = persistent_secret(Path(os.path.expanduser("~"), ".evowalk", "dashboard-secret"))  # noqa: PTH111
    logging.getLogger("waitress").setLevel(logging.ERROR)
    server = create_server(
        dashboard(client, AccessControl(token, secret, [host, *names])),
        sockets=[listener],
        threads=16,
        channel_request_lookahead=1,  # So it notices a browser that leaves while it waits.
        connection_limit=500,
        max_request_header_size=_MAX_ADDRESS_BYTES,
        max_request_body_size=_MAX_UPLOAD_BYTES,
    )
    shown = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(host, host)
    return server, f"http://{host_and_port(shown, listener.getsockname()[1])}"


def _failure(failure: Exception) -> tuple[str, int]:
    error = registry.as_task_error(failure)
    if isinstance(error, HTTPException):
        status, reason = error.code or 500, str(error.description)
    elif isinstance(error, ServiceError):
        status, reason = _SERVER_STATUSES.get(error.code, 409), str(error)
        if status == 503:
            reason = f"Disconnected: {reason.partition(';')[0]}. This page will go on when it returns."
    elif isinstance(error, EvowalkError):
        status, reason = 400, str(error)
    else:
        logging.getLogger("evowalk").error("%s failed.", ascii(request.path), exc_info=error)
        status, reason = 500, f"an unexpected {type(error).__name__}; see the terminal of `evowalk ui`"
    template = "parts/failure.html" if "/parts/" in request.path else "failure.html"
    if status in (401, 403):
        template = "refused.html"
    return render_template(template, title=_TITLES.get(status, "That did not work"), reason=reason), status
