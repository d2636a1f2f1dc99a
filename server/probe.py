"""A container's health check: `python -m evowalk.server.probe` exits with 0 if the server in it is serving.

On Linux a server also answers health checks at an abstract socket, which only its own network namespace
sees. So the check needs to know neither the port nor the certificates, however they were given.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

_PREFIX = "evowalk-health"


def add_probe_socket(server: grpc.Server, port: int) -> None:
    """Let the check find the server that listens on `port`."""
    if sys.platform == "linux":
        with suppress(RuntimeError):  # A sandbox may forbid it. The check then fails, and the server works.
            server.add_insecure_port(f"unix-abstract:{_PREFIX}-{port}-{token_hex(4)}")


def is_healthy() -> bool:
    """Return whether the server at EVOWALK_PORT is serving. If none is there, every server must be."""
    names = sockets()
    wanted = names.get(os.environ.get("EVOWALK_PORT", ""))
    return bool(names) and all(map(is_serving, [wanted] if wanted else names.values()))


def sockets() -> dict[str, str]:
    """Return the name of each server's socket, by its port."""
    listing = Path("/proc/net/unix").read_text(errors="replace")
    return {port: name for name, port in re.findall(rf"@({_PREFIX}-(\d+)-\w+)", listing)}


def is_serving(name: str) -> bool:
    """Return whether the server at this socket says that it is serving."""
    with grpc.insecure_channel(f"unix-abstract:{name}", [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=4)
        except grpc.RpcError:
            return False
    return reply.status == reply.SERVING


if __name__ == "__main__":
    sys.exit(not is_healthy())
