"""Access control. A token signs a browser in, and the page's script then shows a key with each request.

The key is no cookie, since a browser sends cookies to every port of a host, and with other sites' requests.
It lasts for one start, since another account may listen on the port afterwards. From a secret that is never
sent back, `server.js` makes the next start's key.
"""

import hashlib
import hmac
import secrets
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from flask import Response, abort, g, render_template, request

from ..client.security import private_token, write_private
from ..core.errors import InputError

_HEADERS = {
    # The analysis is framed from text, and so has this policy too. It styles itself.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class AccessControl:
    """Checks every request, whatever it is for.

    Args:
        token: What the first request must show, as `?token=`.
        secret: Given to a browser that signs in. By it, a page also knows that an answer is ours.
        hosts: The names by which the dashboard may be called, besides localhost and IP addresses.
    """

    def __init__(self, token: str, secret: str, hosts: Iterable[str] = ()) -> None:
        self._token, self._secret, self._nonce = token, secret, secrets.token_hex(16)
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._single_use: dict[str, bool] = {}
        self.key = hashlib.sha256((secret + self._nonce).encode()).hexdigest()

    def single_use_token(self) -> str:
        """Return a token for a browser's command line, which every account can read."""
        self._single_use[token := secrets.token_urlsafe(32)] = True
        return token

    def check(self) -> tuple[str, int] | None:
        """Refuse the current request, unless it may go on. A browser gets a page that asks again."""
        if not self._is_allowed_host(request.host):
            abort(403, "The dashboard does not go by this name. To add it, start it with --allow-host.")
        token = request.args.get("token", "")
        if _same(token, self._token) or self._single_use.pop(token, False):
            g.sign_in = {"data-key": self.key, "data-secret": self._secret}
        g.is_admitted = "sign_in" in g or _same(request.headers.get("Evowalk-Key", ""), self.key)
        if g.is_admitted or request.endpoint == "static":
            return None
        if request.method != "GET" or "text/html" not in request.accept_mimetypes.values():
            abort(401, "Open the address that `evowalk ui` printed. It holds the token.")
        is_file = "suffix" in (request.view_args or {})  # A browser must not save this page as that file.
        return render_template("shell.html", is_file=is_file), 401 if is_file else 200

    def add_headers(self, response: Response) -> Response:
        """Add the headers that keep other sites out, and those that `server.js` reads."""
        response.headers.update(_HEADERS)
        if g.get("is_admitted"):
            response.headers["Evowalk-Secret"] = self._secret
        elif response.status_code == 401:
            response.headers["Evowalk-Nonce"] = self._nonce
        return response

    def _is_allowed_host(self, host: str) -> bool:
        """Another site can point its own name at this machine, but it cannot pass for a number."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or ip_address(name) is not None
        except ValueError:
            return False


def persistent_secret(file: Path, place: str) -> str:
    """Return the secret that lets open pages outlive a restart. Each host and port has its own."""
    try:
        secret = private_token(file)
    except InputError:
        secret = secrets.token_urlsafe(32)
        with suppress(InputError):
            write_private(file, secret)
    return hmac.new(secret.encode(), f"secret of {place}".encode(), "sha256").hexdigest()


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(given.encode(), right.encode())
