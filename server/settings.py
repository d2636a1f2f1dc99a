"""The server's settings, which the operator gives on the command line."""

import socket
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field

from ..core.limits import MAX_THREADS
from ..core.spec import Spec

DEFAULT_ENV_IDS = (
    "SingleLegWalker-v0",
    "OscillationTarget-v0",
    "Acrobot-v1",
    "CartPole-v1",
    "MountainCar-v0",
    "MountainCarContinuous-v0",
    "Pendulum-v1",
)


class ServerSettings(Spec):
    """The options of `evowalk serve`."""

    host: str = Field(
        "127.0.0.1", min_length=1, description="Address to listen on. Any but loopback needs a token."
    )
    port: int = Field(50051, ge=0, le=65535, description="Port to listen on; 0 takes a free one.")
    data: Path = Field(Path("evowalk-data"), description="Folder that holds the stored searches.")
    quota_mb: float | None = Field(None, gt=0, le=1e12, description="Most MiB that stored searches may take.")
    cores: int | None = Field(
        None, ge=1, le=MAX_THREADS, description="Searches that work at once. By default, one for each core."
    )
    max_searches: int = Field(256, ge=1, le=10_000, description="Searches that may work or wait at once.")
    memory_mb: float | None = Field(
        None,
        gt=0,
        le=1e12,
        description="Most MiB for all populations. By default, half of what the machine or container has.",
    )
    max_streams: int = Field(512, ge=1, le=10_000, description="Streaming calls that may be open at once.")
    stall_seconds: float = Field(
        300.0, gt=0, le=1e9, description="A stream whose caller takes nothing for this long is cancelled."
    )
    allow: tuple[str, ...] = Field(
        (),
        description="A task or algorithm to run besides ours, as KIND or module:Name. Repeatable.",
    )
    allow_env: tuple[str, ...] = Field(
        (), description="A Gymnasium id that searches may use, besides ours and classic control. Repeatable."
    )
    token_file: Path | None = Field(None, description="File that holds the token; or set EVOWALK_TOKEN.")
    tls_cert: Path | None = Field(None, description="The server's PEM certificate chain. Turns TLS on.")
    tls_key: Path | None = Field(None, description="Its PEM private key.")
    tls_client_ca: Path | None = Field(
        None, description="PEM authority that must have signed each client's certificate."
    )
    metrics_port: int | None = Field(
        None, ge=0, le=65535, description="Serve Prometheus metrics on this port."
    )
    metrics_host: str = Field(
        "127.0.0.1", min_length=1, description="Address for the metrics, which need no token."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="debug (which logs every call), info, warning or error."
    )
    cluster: str | None = Field(None, description="Address of a Dask scheduler on which studies run.")
    cluster_if_present: str | None = Field(
        None, description="The same, but studies run here while its host name does not exist."
    )

    def cluster_now(self) -> str | None:
        """Return the address of the Dask scheduler on which a study that starts now is to run, if any."""
        if self.cluster or not self.cluster_if_present:
            return self.cluster
        try:
            socket.getaddrinfo(urlsplit("//" + self.cluster_if_present.split("://")[-1]).hostname, None)
        except (OSError, ValueError):
            return None
        return self.cluster_if_present
