"""Tokens and TLS files, as both ends of a connection read them."""

import base64
import os
import re
import ssl
import sys
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import grpc

from ..core.errors import InputError
from ..core.files import read_text, replacing

MIN_TOKEN_LENGTH = 16
MAX_TOKEN_LENGTH = 4096
# The bytes by which a certificate names its kind of key. gRPC's handshake takes RSA, P-256 and P-384.
_EC = "06072a8648ce3d0201"
_HANDSHAKE_KEYS = ("06092a864886f70d010101", f"{_EC}06082a8648ce3d030107", f"{_EC}06052b81040022")
# An authority's key only signs certificates, and may also be P-224, P-521 or Ed25519.
_SIGNING_KEYS = (*_HANDSHAKE_KEYS, f"{_EC}06052b81040021", f"{_EC}06052b81040023", "302a300506032b6570")
_KEY_ADVICE = "RSA (2048 bits or more), P-256 or P-384"

Endpoint = tuple[IPv4Address | IPv6Address, int]


def endpoint(host: str, port: int) -> Endpoint:
    """Return an IP address and a port in the one form that all their spellings share."""
    address = ip_address(host.strip("[]"))
    return getattr(address, "ipv4_mapped", None) or address, port


def host_and_port(host: object, port: int) -> str:
    """Return `host:port`, with brackets around an IPv6 address."""
    bare = str(host).strip("[]")
    return f"[{bare}]:{port}" if ":" in bare else f"{bare}:{port}"


def loopback_endpoints(host: str, port: int) -> list[Endpoint]:
    """Return what `host` means if it can only be this machine. No name is looked up: answers may change."""
    try:
        meant = [
            endpoint(each, port) for each in (["127.0.0.1", "::1"] if host.lower() == "localhost" else [host])
        ]
    except ValueError:
        return []
    return [each for each in meant if each[0].is_loopback]


def checked_token(token: str, *, least: int = 1) -> str:
    """Return a token without the white space around it. Refusals never quote it."""
    token = token.strip()
    if not least <= len(token) <= MAX_TOKEN_LENGTH or not all("!" <= letter <= "~" for letter in token):
        raise InputError("token", f"give {least} to {MAX_TOKEN_LENGTH} ASCII characters, without spaces")
    return token


def own_token_file(at: Endpoint) -> Path:
    """Return where this account's server at a loopback address leaves its token while it runs."""
    # `Path.home` would raise for an account that has no home.
    return Path(os.path.expanduser("~"), ".evowalk", f"token-{at[0]}-{at[1]}".replace(":", "_"))  # noqa: PTH111


def private_token(path: Path) -> str:
    """Return the token in a file that evowalk made, unless another account could know it."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            status, token = os.fstat(file.fileno()), file.read(2 * MAX_TOKEN_LENGTH)
    except OSError as error:
        raise InputError(str(path), f"cannot read it ({error.strerror}); check its owner") from None
    # On Windows a file takes its privacy from the folder that holds it.
    if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o077):
        reason = "another account owns this token or can open it; delete it, or give one with --token-file"
        raise InputError(str(path), reason)
    return checked_token(token, least=MIN_TOKEN_LENGTH)


def write_private(path: Path, token: str) -> None:
    """Put a secret in a file that only this account can read."""
    with suppress(OSError):  # `replacing` explains what is wrong with the place.
        path.parent.mkdir(0o700, exist_ok=True)
        path.unlink(missing_ok=True)
    with replacing(path) as scratch:
        scratch.touch(0o600)
        scratch.write_text(token + "\n")


def channel_credentials(ca: Path | None, cert: Path | None, key: Path | None) -> grpc.ChannelCredentials:
    """Return a client's TLS credentials. Without `ca`, it trusts the public authorities."""
    return grpc.ssl_channel_credentials(read_authorities(ca), *(read_identity(cert, key) or ()))


# gRPC reports a bad PEM file only as a failure to bind or connect, so `ssl` tries each one first.


def read_identity(cert: Path | None, key: Path | None) -> tuple[bytes, bytes] | None:
    """Return a private key and its certificate chain, if they are given and gRPC can use them."""
    if cert is None and key is None:
        return None
    if cert is None or key is None:
        raise InputError("tls_key" if cert else "tls_cert", "give a certificate and its key together")
    secret, chain = read_text(key), read_text(cert)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        reason = f"give a PEM certificate whose unencrypted PEM key, {_KEY_ADVICE}, is in {key}"
        raise InputError("tls_cert", reason) from None
    if not (_have_keys(chain, _HANDSHAKE_KEYS)[0] and all(_have_keys(chain, _SIGNING_KEYS))):
        raise InputError("tls_cert", f"gRPC cannot use the kind of key in {cert}; use {_KEY_ADVICE}")
    return secret.encode(), chain.encode()


def read_authorities(path: Path | None) -> bytes | None:
    """Return the certificates to trust, if a file of them is given."""
    if path is None:
        return None
    certificates = read_text(path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise InputError(str(path), "this holds no PEM certificate; give the authority's") from None
    if not any(_have_keys(certificates, _SIGNING_KEYS)):
        raise InputError(str(path), f"gRPC cannot use this authority's kind of key; use {_KEY_ADVICE}")
    return certificates.encode()


def _have_keys(pem: str, kinds: tuple[str, ...]) -> list[bool]:
    """Return, for each certificate in `pem`, whether its key is of one of these kinds."""
    bodies = re.findall(r"BEGIN [\w ]*CERTIFICATE-----(.*?)-----END", pem, re.DOTALL)
    return [any(bytes.fromhex(kind) in base64.b64decode(body) for kind in kinds) for body in bodies]
