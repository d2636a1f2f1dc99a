"""`minimize` on processes, on a cluster, and through kills."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from servers import Server, wait_until

import evowalk
from evowalk import minimize

X0, SHORT = [0.0, 0.0, 0.0], {"seed": 1, "max_evaluations": 90}
SCRIPT = """
import sys, time, evowalk

class Costly:
    def __call__(self, x):
        time.sleep(0.2)
        with open("calls", "a") as log:
            log.write(f"{x.tolist()}\\n")
        return ((x - 1) ** 2).sum()

settings = {"seed": 1, "max_evaluations": 24, "algorithm": {"kind": "cmaes", "population_size": 20}}
print(evowalk.minimize(Costly(), [0, 0], 0.5, workers=int(sys.argv[1]), checkpoint="run", **settings).fun)
"""


@pytest.fixture(params=["workers", "cluster"])
def place(request):
    return {"workers": 2} if request.param == "workers" else {"cluster": request.getfixturevalue("dask")}


def bowl(x, seed=0):
    return ((x - 1) ** 2).sum() + np.random.default_rng(seed).normal()


@pytest.mark.parametrize("noisy", [False, True])
def test_the_result_is_that_of_one_process(place, noisy):
    here = os.getpid()
    elsewhere = minimize(
        lambda x, seed=0: bowl(x, seed) / (os.getpid() != here), X0, noisy=noisy, **SHORT, **place
    )
    assert elsewhere.search.history == minimize(bowl, X0, noisy=noisy, **SHORT).search.history


def test_seven_processes_give_it_too():
    assert minimize(bowl, X0, workers=7, **SHORT).search == minimize(bowl, X0, **SHORT).search


def test_the_function_s_own_error_comes_back_with_the_best(place):
    class MeshError(Exception):
        pass

    def fragile(x):
        if ((x - 1) ** 2).sum() < 0.5:
            raise MeshError("too near")
        return bowl(x)

    with pytest.raises(MeshError, match="too near") as caught:
        minimize(fragile, X0, seed=0, **place)
    assert "in fragile" in str(caught.value.__cause__)
    assert caught.value.result.fun == bowl(caught.value.result.x)


def test_a_dead_worker_is_replaced_and_a_fatal_point_is_given_up(place, tmp_path):
    def dying(x, deaths, file):
        if not x.any() and file.stat().st_size < deaths:
            file.write_text(file.read_text() + "x")
            os._exit(1)
        return bowl(x)

    (file := tmp_path / "deaths").touch()
    survived = minimize(dying, X0, args=(1, file), **SHORT, **place)
    assert survived.search.history == minimize(bowl, X0, **SHORT).search.history
    file.write_text("")
    with pytest.raises(evowalk.TaskError, match=r"3 times .*at \[0.0, 0.0, 0.0\]"):
        minimize(dying, X0, args=(9, file), **SHORT, **place)
    assert file.read_text() == "xxx"


def test_a_study_of_a_closure_is_that_of_one_process(place):
    def slow(x):
        time.sleep(0.002)
        return bowl(x)

    search = {
        "task": evowalk.objective(slow, start=X0, vectorized=False, minimize=True),
        "max_evaluations": 150,
    }
    study = evowalk.StudySpec(search=search, replicates=8, seed=0)
    table = evowalk.study(study, **place)
    assert not table.failed
    assert table == evowalk.study(study, workers=1)


@pytest.mark.parametrize(("workers", "stop"), [(1, signal.SIGKILL), (2, signal.SIGKILL), (2, signal.SIGINT)])
def test_a_killed_script_repeats_only_the_calls_under_way(tmp_path, workers, stop):
    (tmp_path / "fit.py").write_text(SCRIPT)
    (log := tmp_path / "calls").touch()
    command = [sys.executable, "fit.py", str(workers)]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as first:
        wait_until(lambda: log.read_text().count("\n") >= 11)
        first.send_signal(stop)
        assert ("evaluations: fun = " in first.stderr.read()) == (stop == signal.SIGINT)
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    rechecked = 2 * 4  # The first, last, lowest and highest, of the ended batches and of the unfinished one.
    assert log.read_text().count("\n") <= 24 + 2 * workers + rechecked
    settings = {"seed": 1, "max_evaluations": 24, "algorithm": {"kind": "cmaes", "population_size": 20}}
    assert float(printed) == minimize(lambda x: ((x - 1) ** 2).sum(), [0, 0], 0.5, **settings).fun


def test_the_programs_that_a_worker_started_end_with_the_search(tmp_path):
    def simulate(x):
        if x.any():
            program = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
            (tmp_path / "new").write_text(str(program.pid))
            (tmp_path / "new").rename(tmp_path / "pid")
            program.wait()
        while not (tmp_path / "pid").exists():
            time.sleep(0.01)
        raise ValueError("no mesh")

    with pytest.raises(ValueError, match="no mesh"):
        minimize(simulate, X0, bounds=(-1, 1), algorithm={"kind": "random", "population_size": 2}, workers=2)
    pid = int((tmp_path / "pid").read_text())
    wait_until(
        lambda: not any(each.pid == pid and each.status() != "zombie" for each in psutil.process_iter())
    )


def test_a_server_takes_the_same_bounds_start_and_direction(tmp_path):
    found = minimize(bowl, X0, [1, 0.5, 1], [(None, 0.5), (-1, None), (2, 2)], seed=0, target_fitness=1.4)
    spec = found.search.spec
    with Server(tmp_path / "data") as server:
        client = server.client()
        search_id = client.submit(spec.replace(task=spec.task.replace(function=None, vectorized=True)))
        while not client.get(search_id).ended:
            batch = client.ask(search_id)
            client.tell(search_id, batch.number, list(map(bowl, batch.genomes)))
        assert client.watch(search_id).result().history == found.search.history
