"""Reads TLS files. gRPC reports a bad one only as a failure to bind or connect, so `ssl` tries each first."""

import base64
import re
import ssl
from pathlib import Path

import grpc

from ..core.errors import InputError
from ..core.files import read_text

# The bytes by which a certificate names its kind of key. gRPC's handshake takes RSA, P-256 and P-384.
_EC = "06072a8648ce3d0201"
_HANDSHAKE_KEYS = ("06092a864886f70d010101", f"{_EC}06082a8648ce3d030107", f"{_EC}06052b81040022")
# An authority's key only signs certificates, and may also be P-224, P-521 or Ed25519.
_SIGNING_KEYS = (*_HANDSHAKE_KEYS, f"{_EC}06052b81040021", f"{_EC}06052b81040023", "302a300506032b6570")
_KEY_ADVICE = "RSA (2048 bits or more), P-256 or P-384"


def channel_credentials(ca: Path | None, cert: Path | None, key: Path | None) -> grpc.ChannelCredentials:
    """Return a client's TLS credentials. Without `ca`, it trusts the public authorities."""
    return grpc.ssl_channel_credentials(read_authorities(ca), *(read_identity(cert, key) or ()))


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
