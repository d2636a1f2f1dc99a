"""A server on a real disk that another program keeps full. It needs the right to mount a private tmpfs."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from servers import Server

import evowalk

DISK_MIB = 160
SMALL = {"task": {"steps": 20}, "algorithm": "ga"}


def can_mount():
    return shutil.which("unshare") and subprocess.run(["unshare", "-m", "true"]).returncode == 0


@pytest.mark.skipif(not can_mount(), reason="needs a private mount namespace")
def test_jobs_are_cancelled_and_deleted_again_and_again_on_a_disk_that_stays_full(tmp_path):
    script = f'mount -t tmpfs -o size={DISK_MIB}m tmpfs "$1" && exec "$2" "$3" "$1"'
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = ["unshare", "-m", "sh", "-c", script, "-", tmp_path, sys.executable, __file__]
    subprocess.run(command, env=environment, check=True, timeout=600)


@contextmanager
def kept_full(disk):
    """Take every block of the disk as soon as it is free. Yield a function that returns once none is."""
    stop = threading.Event()

    def fill():
        with suppress(OSError):
            while True:
                file.write(bytes(4096))

    def keep_filling():
        while not stop.wait(0.001):
            fill()

    with (disk / "other").open("ab", buffering=0) as file:
        fill()
        (thread := threading.Thread(target=keep_filling)).start()
        try:
            yield fill
        finally:
            stop.set()
            thread.join()


def create_jobs(client):
    for number in range(40):
        client.submit(evowalk.objective(lower=[0] * 300, upper=[1] * 300), "ga", name=f"waiting {number}")
    large = SMALL | {"algorithm": {"kind": "ga", "population_size": 2000}, "record_population": True}
    client.result(client.submit(**large, max_generations=200, name="large"), progress=False)
    # Its checkpoint is one entry of many megabytes.
    wide = {"kind": "ga", "population_size": 1000}
    client.submit(evowalk.objective(lower=[0] * 1000, upper=[1] * 1000), wide, name="wide")
    client.tell("wide", 0, np.zeros(1000))
    kept = client.result(client.submit(**SMALL, max_generations=50, name="kept"), progress=False)
    client.study_table(
        client.submit_study(search=SMALL | {"max_generations": 1}, replicates=500, name="study")
    )
    endless = SMALL | {"max_generations": 10**6}
    client.submit_study(search=endless, replicates=2, name="endless study")
    client.submit(**endless, name="endless search")
    return kept


def scenario(disk):
    with Server(disk / "data") as server:
        kept = create_jobs(client := server.client())
        with kept_full(disk) as fill:

            def end(client, names):
                for name in names:
                    fill()
                    client.cancel_job(name)
                    fill()
                    client.delete_job(name)

            end(client, [f"waiting {number}" for number in range(10)])
            for name in [
                "endless search",
                "endless study",
                *(f"waiting {number}" for number in range(10, 20)),
            ]:
                assert client.cancel_job(name).state == "cancelled"
            for ending, names in (
                (server.stop, ["wide", "study"]),
                (server.kill, ["large", "endless study"]),
            ):
                ending()
                fill()
                server.start()
                client = server.client()
                assert client.get_job("endless search").state == "cancelled"
                end(client, names)
            end(client, [f"waiting {number}" for number in range(10, 40)])
            assert [job.name for job in client.list_jobs()] == ["endless search", "kept"]
            assert client.result("kept", progress=False) == kept
    assert sum(path.stat().st_size for path in (disk / "data").iterdir()) < 16 * 2**20
    assert not list((disk / "data").glob("*.damaged"))


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
