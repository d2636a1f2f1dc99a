"""`evowalk work` in real processes, through kills, Ctrl-C and a restart of the server."""

import ctypes
import signal
import subprocess
from contextlib import ExitStack

import psutil
import pytest
from servers import EVOWALK, Server, clean_environment, wait_until

import evowalk

TASK = {
    "start": [1.0, 2.0, 3.0],
    "sigma": 0.5,
    "lower": [0, float("-inf"), 3],
    "upper": [2, 9, 3],
    "minimize": True,
}
BOX = evowalk.objective(lower=[0], upper=[1])
FOUR = {"kind": "random", "population_size": 4}


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as running:
        yield running


@pytest.fixture
def start_worker(server, tmp_path):
    def start(script):
        command = [*EVOWALK, "work", "mine", "--server", server.address, "--", "sh", "-c", script]
        worker = subprocess.Popen(command, cwd=tmp_path, env=clean_environment())
        held.callback(worker.wait)
        held.callback(worker.terminate)
        return worker

    with ExitStack() as held:
        yield start


def test_workers_give_the_local_history_through_a_kill_and_a_crash_of_the_server(
    server, start_worker, tmp_path
):
    client, calls = server.client(), tmp_path / "calls"
    search = {"algorithm": "cmaes", "seed": 0, "max_evaluations": 300}
    client.submit(evowalk.objective(**TASK, noisy=True), name="mine", **search)
    calls.touch()
    script = (
        """printf . >> calls; sleep 0.05; awk '{ printf "%.17g", $2 * $2 + ENVIRON["EVOWALK_SEED"] % 7 }'"""
    )
    killed, *workers = (start_worker(script) for _ in range(4))
    wait_until(lambda: calls.stat().st_size > 100)
    killed.kill()
    wait_until(lambda: calls.stat().st_size > 150)
    server.kill()
    server.start()
    assert [worker.wait(120) for worker in workers] == [0] * 3
    local = evowalk.objective(lambda x, seeds: x[:, 1] * x[:, 1] + seeds % 7, **TASK, noisy=True)
    assert client.result("mine").history == evowalk.search(local, **search).history
    assert calls.stat().st_size < 1.05 * 300


def test_a_long_run_keeps_its_genome_across_a_restart_and_ends_with_its_worker_or_its_search(
    server, start_worker
):
    client = server.client()
    client.submit(BOX, FOUR, name="mine")
    interrupted, cancelled = (psutil.Process(start_worker("sleep 600; echo 1").pid) for _ in range(2))
    for worker in (interrupted, cancelled):
        wait_until(
            lambda worker=worker: any(each.name() == "sleep" for each in worker.children(recursive=True))
        )
    programs = interrupted.children(recursive=True) + cancelled.children(recursive=True)
    assert len(client.lease("mine", 4, 600).rows) == 2
    server.stop()
    server.start()
    assert client.lease("mine", wait_seconds=5) is None
    interrupted.send_signal(signal.SIGINT)
    assert interrupted.wait(60) == 130
    assert len(client.lease("mine", 4).rows) == 1
    client.cancel("mine")
    assert cancelled.wait(60) == 0
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in programs))


def test_a_program_that_breaks_midway_stops_its_worker(server, start_worker):
    client = server.client()
    client.submit(BOX, FOUR, name="mine")
    assert start_worker("test ! -e ran && touch ran && echo 1").wait(60) == 1
    assert client.get("mine").latest.evaluations < 12


def test_an_objective_that_keeps_the_interpreter_to_itself_gets_longer_leases(server):
    client = server.client()
    client.submit(BOX, FOUR, name="mine")
    for turn, lease in enumerate(client.leases("mine")):
        ctypes.PyDLL(None).sleep(2)
        if turn == 2:
            assert lease.rows[0] not in client.lease("mine", 4).rows
            break
        client.tell("mine", lease, [0])
