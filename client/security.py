"""Tokens and TLS, for both ends of a connection."""

import ipaddress
import secrets
import ssl
from pathlib import Path

import grpc

from ..core.errors import InputError
from ..core.files import read_text, replacing

MIN_TOKEN_LENGTH = 16
MAX_TOKEN_LENGTH = 4096


def is_loopback(host: str) -> bool:
    """Return whether `host` can only mean this machine. Names are not looked up: the answer may change."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def checked_token(token: str, *, least: int = 1) -> str:
    """Return a token without the white space around it. Refusals never quote it."""
    token = token.strip()
    if not least <= len(token) <= MAX_TOKEN_LENGTH or not all("!" <= letter <= "~" for letter in token):
        raise InputError("token", f"give {least} to {MAX_TOKEN_LENGTH} ASCII characters, without spaces")
    return token


def generated_token(path: Path) -> str:
    """Return the token in `path`, which is first made, readable by its owner alone, if it is missing."""
    if not path.exists():
        with replacing(path) as scratch:
            scratch.touch(0o600)
            scratch.write_text(secrets.token_urlsafe(32) + "\n")
    return checked_token(read_text(path), least=MIN_TOKEN_LENGTH)


def server_credentials(
    cert: Path | None, key: Path | None, client_ca: Path | None
) -> grpc.ServerCredentials | None:
    """Return the credentials for TLS, mutual if `client_ca` is given, or `None` for clear text."""
    identity = _identity(cert, key)
    if identity is None:
        if client_ca:
            raise InputError("tls_client_ca", "mutual TLS needs the server's tls_cert and tls_key too")
        return None
    return grpc.ssl_server_credentials(
        [identity], _authorities(client_ca), require_client_auth=bool(client_ca)
    )


def channel_credentials(ca: Path | None, cert: Path | None, key: Path | None) -> grpc.ChannelCredentials:
    """Return a client's TLS credentials. Without `ca`, it trusts the public authorities."""
    return grpc.ssl_channel_credentials(_authorities(ca), *(_identity(cert, key) or ()))


# gRPC reports a bad PEM file only as a failure to bind or connect, so `ssl` tries each one first.


def _identity(cert: Path | None, key: Path | None) -> tuple[bytes, bytes] | None:
    if cert is None and key is None:
        return None
    if cert is None or key is None:
        raise InputError("tls_key" if cert else "tls_cert", "give a certificate and its key together")
    identity = read_text(key).encode(), read_text(cert).encode()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        raise InputError(
            "tls_cert", f"give a PEM certificate whose unencrypted PEM key is in {key}"
        ) from None
    return identity


def _authorities(path: Path | None) -> bytes | None:
    if path is None:
        return None
    certificates = read_text(path).encode()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise InputError(str(path), "this holds no PEM certificate; give the authority's") from None
    return certificates
