"""Access control: a token signs a browser in with a cookie, and requests from other sites are refused."""

import hmac
import secrets
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from flask import Response, abort, request

from ..client.security import private_token, write_private
from ..core.errors import InputError

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src-attr 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class AccessControl:
    """Checks every request, whatever it is for.

    Args:
        token: What the first request must show, as `?token=`.
        secret: Makes the cookie that the browser shows from then on.
        hosts: The names by which the dashboard may be called, besides localhost and IP addresses.
    """

    def __init__(self, token: str, secret: str, hosts: Iterable[str] = ()) -> None:
        self._token, self._secret = token, secret
        self._hosts = {"localhost", *(host.lower() for host in hosts)}

    def check(self) -> None:
        """Refuse the current request, unless it may go on."""
        if not self._is_allowed_host(request.host):
            abort(403, "The dashboard does not go by this name. To add it, start it with --allow-host.")
        origin, has_token = request.headers.get("Origin"), self._shows_token()
        # To a browser, another port is the same site, and its pages' requests carry our cookie.
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if origin not in (None, f"http://{request.host}", f"https://{request.host}"):
            abort(403, "Another site may not use the dashboard.")
        if has_token:
            return
        name, value = self._cookie()
        if not _same(request.cookies.get(name, ""), value):
            abort(401, "Open the address that `evowalk ui` printed. It holds the token.")
        if is_foreign or (request.method not in ("GET", "HEAD") and origin is None):
            abort(403, "Another site may not use the dashboard.")

    def add_headers(self, response: Response) -> Response:
        """Add the headers that keep other sites out, and the cookie if the token was shown."""
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if self._shows_token() and response.status_code != 403:
            response.set_cookie(*self._cookie(), httponly=True, samesite="Strict")
        return response

    def _is_allowed_host(self, host: str) -> bool:
        """Another site can point its own name at this machine, but it cannot pass for a number."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or ip_address(name) is not None
        except ValueError:
            return False

    def _shows_token(self) -> bool:
        return _same(request.args.get("token", ""), self._token)

    def _cookie(self) -> tuple[str, str]:
        """Browsers share cookies between ports, so each dashboard's has a name of its own."""
        digest = hmac.new(self._secret.encode(), request.host.encode(), "sha256").hexdigest()
        return f"evowalk-{digest[:8]}", digest[8:]


def persistent_secret(file: Path) -> str:
    """Return the secret that lets open pages outlive a restart, or a new one if it cannot be kept."""
    with suppress(InputError):
        return private_token(file)
    secret = secrets.token_urlsafe(32)
    with suppress(InputError):
        write_private(file, secret)
    return secret


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(given.encode(), right.encode())
