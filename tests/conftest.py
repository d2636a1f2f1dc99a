import os
import signal
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
# A background job ignores Ctrl-C, and nohup a hang-up. The commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# Box2D has no wheels for some systems.
if find_spec("Box2D") is None:
    collect_ignore = ["envs/rendering", "analysis/test_replay.py", "cli/test_replay_command.py"]


@pytest.fixture(scope="module")
def dask():
    """A client of two worker processes on loopback."""
    from distributed import Client, LocalCluster

    settings = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client
