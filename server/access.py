"""Authenticates callers: by token, by client certificate, or as the account that runs the server."""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc

from ..client.errors import ServiceError
from ..client.security import (
    MIN_TOKEN_LENGTH,
    Endpoint,
    checked_token,
    own_token_file,
    private_token,
    write_private,
)
from ..client.tls import read_authorities, read_identity
from ..core.errors import InputError
from .peer_account import can_tell_accounts, is_own_account
from .settings import ServerSettings

_NO_TOKEN = "the token is missing or wrong; send the server's as 'authorization: Bearer TOKEN'"
_NOT_THE_OWNER = "this server answers only the account that started it; to share it, start it with a token"


class Access:
    """Decides who may call. It refuses everyone until `opened` has chosen a rule.

    Attributes:
        credentials: Those for TLS, or `None` for clear text.
        rule: What a caller needs: "token", "certificate" or "account".
        token_file: Where the token is, if the server chose it.
    """

    def __init__(self, settings: ServerSettings, token: str | None) -> None:
        self.credentials = _credentials(settings)
        self.rule = "account"
        self.token_file: Path | None = None
        self._settings = settings
        self._token = None if token is None else checked_token(token, least=MIN_TOKEN_LENGTH)
        self._loopback: list[Endpoint] = []

    @contextmanager
    def opened(self, loopback: list[Endpoint]) -> Iterator[None]:
        """Choose the rule for a server that has bound these loopback addresses, or else a public one."""
        self._loopback = loopback
        with ExitStack() as stack:
            if self._token is None and not loopback:
                self.token_file = self._settings.data.absolute() / "token"
                if not self.token_file.exists():
                    write_private(self.token_file, secrets.token_urlsafe(32))
                self._token = private_token(self.token_file)
            elif self._token is None and self._settings.tls_client_ca:
                self.rule = "certificate"
            elif self._token is None and not can_tell_accounts():
                # New at each start, so that whoever takes the port later is sent nothing of use.
                self._token, self.token_file = secrets.token_urlsafe(32), own_token_file(loopback[0])
                for path in map(own_token_file, loopback):
                    write_private(path, self._token)
                    stack.callback(_withdraw, path, self._token)
            if self._token:
                self.rule = "token"
            yield

    def check(self, context: grpc.ServicerContext) -> None:
        """Raise a `ServiceError` unless this caller may call."""
        peer = context.peer()
        if self._token:
            scheme, _, token = str(dict(context.invocation_metadata()).get("authorization")).partition(" ")
            admitted = scheme.lower() == "bearer" and hmac.compare_digest(
                token.strip().encode(), self._token.encode()
            )
        else:
            # If the caller has left, the socket that was found may be a later one at the same port.
            admitted = self.rule == "certificate" or (
                is_own_account(peer, self._loopback) and context.is_active()
            )
        # The health check's socket is no TCP one, and has no TLS.
        if not (admitted and peer.startswith("ipv")):
            raise ServiceError(grpc.StatusCode.UNAUTHENTICATED, _NO_TOKEN if self._token else _NOT_THE_OWNER)


def _withdraw(path: Path, token: str) -> None:
    with suppress(InputError, OSError):
        if private_token(path) == token:  # The next server may have the port already.
            path.unlink()


def _credentials(settings: ServerSettings) -> grpc.ServerCredentials | None:
    identity, authority = read_identity(settings.tls_cert, settings.tls_key), settings.tls_client_ca
    if identity is None:
        if authority:
            raise InputError("tls_client_ca", "mutual TLS needs the server's tls_cert and tls_key too")
        return None
    return grpc.ssl_server_credentials([identity], read_authorities(authority), bool(authority))
