"""Token files and loopback addresses, which the client and the server both use."""

import os
import sys
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from ..core.errors import InputError
from ..core.files import replacing

MIN_TOKEN_LENGTH = 16
MAX_TOKEN_LENGTH = 4096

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
