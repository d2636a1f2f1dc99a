"""Asks Linux which account holds the other end of a loopback connection. See `man 7 sock_diag`."""

import os
import socket
import struct
import sys
from pathlib import Path
from urllib.parse import unquote

from ..client.security import Endpoint, endpoint

_SOCK_DIAG = 4
_BY_FAMILY = 20
_ESTABLISHED = 1
# nlmsghdr, then inet_diag_req_v2 for one TCP socket, whatever its cookie.
_REQUEST = struct.Struct("=IHH8xBB2xI36s4xq")
# nlmsghdr's type, then inet_diag_msg's state, uid and inode.
_REPLY = struct.Struct("=4xH10xxB62xII")


def is_own_account(peer: str, listening: list[Endpoint]) -> bool:
    """Return whether this process's account holds the socket that gRPC calls `peer`.

    The kernel is asked every time, since a port may pass to another account. Any doubt is a no.
    """
    host, _, port = unquote(peer).partition(":")[2].rpartition(":")
    try:
        caller = endpoint(host, int(port))
        ours = next(each for each in listening if each[0].version == caller[0].version)
        return _is_ours(caller, ours) and _is_ours(ours, caller)
    except (OSError, ValueError, StopIteration, struct.error):
        return False


def can_tell_accounts() -> bool:
    """Return whether `is_own_account` works on this system, by trying it."""
    try:
        # In a user namespace, every account from outside has the overflow id.
        overflow = int(Path("/proc/sys/kernel/overflowuid").read_text())
        is_whole = Path("/proc/self/uid_map").read_text().split()[2:] == [str(2**32 - 1)]
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.create_connection(listener.getsockname()) as caller,
        ):
            works = _is_ours(endpoint(*caller.getsockname()), endpoint(*listener.getsockname()))
    except (OSError, struct.error):
        return False
    return sys.platform == "linux" and works and (is_whole or os.geteuid() != overflow)


def _is_ours(near: Endpoint, far: Endpoint) -> bool:
    if sys.platform != "linux":
        return False
    # A question about IPv4 also finds an IPv6 socket with mapped addresses.
    family = socket.AF_INET if near[0].version == 4 else socket.AF_INET6
    ends = struct.pack("!HH16s16s", near[1], far[1], near[0].packed, far[0].packed)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG) as kernel:
        kernel.send(_REQUEST.pack(_REQUEST.size, _BY_FAMILY, 1, family, socket.IPPROTO_TCP, 0, ends, -1))
        kind, state, account, inode = _REPLY.unpack_from(kernel.recv(1024, socket.MSG_DONTWAIT))
    # A socket that no process holds has no inode, and may be reported as root's.
    return (kind, state, account) == (_BY_FAMILY, _ESTABLISHED, os.geteuid()) and inode != 0
