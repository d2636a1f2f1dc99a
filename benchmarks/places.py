"""Where benchmarks run their work: a server and a Dask cluster on loopback."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from distributed import LocalCluster

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/support"))

from gaits import stride  # noqa: E402
from servers import EVOWALK, Server, wait_until  # noqa: E402

__all__ = ["EVOWALK", "ROOT", "Server", "local_cluster", "scratch_server", "stride", "wait_until"]


@contextmanager
def scratch_server(*flags):
    """Serve an empty data folder. Its parent is free for other files."""
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data"), *flags) as server:
        yield server


@patch.dict(os.environ)  # Dask sets malloc's options there, which would slow down every later child.
def local_cluster(workers):
    """Return a cluster of processes with one thread each. Other settings look for an outside address."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
