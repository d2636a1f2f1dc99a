"""The executor's rules, with real scripts, processes, servers and Dask."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from textwrap import dedent

import numpy as np
import psutil
import pytest
from servers import Server, wait_until

import evowalk
from evowalk.searches.run import workers_for

FEW = "[0.5, 0.5], 1, seed=0, max_evaluations=12"
LOOPING = """
import time
import evowalk
from gymnasium.spaces import Box

class Winding(evowalk.Model):
    steps, episodes = 2, 1
    state, actions, genome = ("turns",), Box(-1, 1, (1,)), {"gain": evowalk.Genes(0, 1)}
    def observe(self, s): return (s.turns,)
    def control(self, s, observation): return 0.0
    def step(self, s, action):
        for _ in range(10**14 if s.gain > 0.7 else 0):
            s.turns = 1 - s.turns
        return s.turns

class StuckSpec(evowalk.TaskSpec):
    sleeps: bool = False
    def problem(self, workers): return Stuck(self.sleeps)

class Stuck(evowalk.Problem):
    lower, upper = [0], [1]
    def __init__(self, sleeps): self.sleeps = sleeps
    def evaluate(self, genomes, seeds=None):
        while True:
            self.sleeps and time.sleep(1000)
"""


@pytest.fixture(params=["workers", "cluster"])
def place(request):
    """The argument of `minimize`, as source code."""
    if request.param == "workers":
        return "workers=2"
    return f"cluster={request.getfixturevalue('dask').scheduler.address!r}"


def start(folder, source):
    (folder / "script.py").write_text(dedent(source))
    return subprocess.Popen([sys.executable, "script.py"], cwd=folder, stdout=subprocess.PIPE, text=True)


def printed(folder, source):
    with start(folder, source) as script:
        output = script.stdout.read()
    assert script.returncode == 0
    return output.split()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_quiet(pid):
    before = sum(psutil.Process(pid).cpu_times()[:2])
    time.sleep(0.5)
    return sum(psutil.Process(pid).cpu_times()[:2]) - before < 0.05


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_function_may_open_a_pool_of_its_own(tmp_path, method):
    (tmp_path / "parts.py").write_text("def cube(v): return abs(v) ** 3")
    here, there = printed(
        tmp_path,
        f"""
        import multiprocessing, evowalk
        from parts import cube
        def prepare(value):
            global offset
            offset = value
        def square(v): return (v - offset) ** 2
        def f(x):
            with multiprocessing.get_context({method!r}).Pool(1, prepare, [2.0]) as pool:
                return sum(pool.map(square, x)) + sum(pool.map(cube, x))
        if __name__ == "__main__":
            for workers in (None, 2):
                print(evowalk.minimize(f, [0.5, 0.5], 1, seed=0, max_evaluations=3, workers=workers).fun)
        """,
    )
    assert here == there


def test_a_function_may_open_a_pool_on_dask(tmp_path, dask):
    source = f"""
        import multiprocessing, evowalk
        def square(v): return v * v
        def f(x):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return sum(pool.map(square, x))
        for cluster in (None, {dask.scheduler.address!r}):
            print(evowalk.minimize(f, {FEW}, cluster=cluster).fun)
        """
    assert len(set(printed(tmp_path, source))) == 1


def test_workers_have_what_the_script_has_set_up(tmp_path):
    (library := tmp_path / "site-packages").mkdir()
    (library / "physics.py").write_text(
        "G, LIMITS = 9.8, {'top': 1}\ndef weight(m): return m * G * LIMITS['top']"
    )
    (tmp_path / "late.py").write_text("SCALE = 1")
    here, there = printed(
        tmp_path,
        f"""
        import decimal, sys, warnings
        sys.path.append({str(library)!r})
        import gymnasium, numpy as np, evowalk, late, physics
        physics.G, physics.LIMITS["top"], late.SCALE = 1.6, 3, 7
        np.seterr(divide="raise")
        warnings.simplefilter("error", UserWarning)
        decimal.getcontext().prec = 3
        gymnasium.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=11)
        long = np.random.default_rng(0).normal(size=50_000)
        def raises(action):
            try:
                action()
            except (FloatingPointError, UserWarning):
                return 100
            return 0
        def f(x):
            import late
            total = raises(lambda: np.float64(1) / 0) + raises(lambda: warnings.warn("no"))
            total += float(decimal.Decimal(1) / 3) + gymnasium.spec("Short-v0").max_episode_steps
            return total + physics.weight(x @ x) * late.SCALE + (long * x[0]) @ long
        for workers in (None, 2):
            print(repr(evowalk.minimize(f, {FEW}, workers=workers).fun))
        """,
    )
    assert here == there


def test_a_module_that_cannot_be_copied_still_gets_its_settings(tmp_path, place):
    (tmp_path / "aim.txt").write_text("2")
    (tmp_path / "sim.py").write_text(
        "import os, threading\n"
        "class Sim:\n"
        "    def __init__(self): self.lock, self.aim = threading.Lock(), 0\n"
        "sim, config = Sim(), {'lock': threading.Lock(), 'scale': 1}\n"
        "def f(x): return eval('config')['scale'] * abs(x[0] - sim.aim) + float(os.environ['SHIFT'])\n"
    )
    source = f"""
        import os, pathlib, evowalk, sim
        sim.sim.aim, sim.config["scale"], os.environ["SHIFT"] = 3, 5, "7"
        def f(x): return sim.f(x) + float(pathlib.Path("aim.txt").read_text())
        print(evowalk.minimize(f, {FEW}).fun, evowalk.minimize(f, {FEW}, {place}).fun)
        """
    assert len(set(printed(tmp_path, source))) == 1


def test_a_crash_in_a_small_study_is_an_error_row(tmp_path):
    source = """
        import os, evowalk
        task = evowalk.objective(lambda x: os._exit(9), start=[0], sigma=1)
        print(len(evowalk.study(search={"task": task}, workers=2).failed))
        """
    assert printed(tmp_path, source) == ["1"]


def test_workers_never_repeat_each_other_s_noise(tmp_path, place):
    printed(
        tmp_path,
        f"""
        import os, random, evowalk, numpy as np
        from numpy.random import normal
        modern, legacy, plain = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
        log = os.path.abspath("draws")
        def f(x):
            with open(log, "a") as file:
                print(modern.normal(), legacy.random(), plain.random(), normal(), np.random.rand(), file=file)
            return x @ x
        evowalk.minimize(f, [1, 1], 1, noisy=True, seed=0, max_evaluations=60, {place})
        """,
    )
    draws = np.loadtxt(tmp_path / "draws")
    assert len(np.unique(draws)) == draws.size > 200


def test_constant_data_from_a_generator_is_the_same_in_every_worker(tmp_path):
    source = f"""
        import functools, evowalk, numpy as np
        rng = np.random.default_rng(0)
        @functools.cache
        def centre(): return rng.normal(size=2)
        def f(x): return ((x - centre()) ** 2).sum()
        for workers in (2, None):
            print(evowalk.minimize(f, {FEW}, workers=workers).fun)
        """
    assert len(set(printed(tmp_path, source))) == 1


def test_a_dead_worker_is_noticed_though_its_child_holds_its_pipes(tmp_path, place):
    source = f"""
        import ctypes, os, time, evowalk
        mark = os.path.abspath("child")
        def f(x):
            if not x.any() and not os.path.exists(mark):
                if not (child := ctypes.PyDLL(None).fork()):  # Unseen by Python's own hooks.
                    os.setsid()
                    os.close(1), os.close(2)
                    ctypes.PyDLL(None).sleep(200)
                    os._exit(0)
                with open(mark, "w") as file:
                    print(child, file=file)
                time.sleep(0.3)
                os._exit(1)
            return x @ x
        print(evowalk.minimize(f, [0, 0], 1, seed=0, max_evaluations=12, {place}).nfev)
        """
    assert printed(tmp_path, source) == ["12"]
    child = int((tmp_path / "child").read_text())
    assert not is_gone(child)
    os.kill(child, signal.SIGKILL)


def test_nothing_outlives_a_killed_script(tmp_path, place):
    source = f"""
        import ctypes, os, subprocess, time, evowalk
        log = os.path.abspath("started")
        def f(x):
            program = subprocess.Popen(["sleep", "200"], start_new_session=True)
            with open(log, "a") as file:
                print(os.getpid(), program.pid, file=file)
            ctypes.PyDLL(None).sleep(200)  # It holds the GIL.
        evowalk.minimize(f, {FEW}, algorithm="random", bounds=(-1, 1), {place})
        """
    (log := tmp_path / "started").touch()
    with start(tmp_path, source) as script:
        wait_until(lambda: len(log.read_text().split()) == 4)
        script.kill()
    wait_until(lambda: all(is_gone(int(pid)) for pid in log.read_text().split()))


def test_a_killed_evowalk_work_takes_its_program_with_it(tmp_path):
    with Server(tmp_path / "data") as server:
        client = server.client()
        client.submit(evowalk.objective(start=[0], sigma=1), name="job", max_evaluations=5)
        (log := tmp_path / "started").touch()
        program = ["sh", "-c", f"timeout 200 sleep 200 & echo $$ $! > {log}; wait"]
        command = [sys.executable, "-m", "evowalk.cli", "work", "job", "--server", client.address, "--"]
        with subprocess.Popen([*command, *program]) as worker:
            wait_until(log.read_text)
            worker.kill()
        wait_until(lambda: all(is_gone(int(pid)) for pid in log.read_text().split()))


def test_dask_shares_calls_among_all_its_workers(dask):
    data = np.zeros(300_000)

    def slow(x):
        time.sleep(0.1)
        return {"fitness": x @ x + data[0], "began": time.time() - 0.1}

    task = evowalk.objective(slow, start=[0], sigma=1, vectorized=False)
    workers = workers_for(task, cluster=dask)
    with closing(task.problem(workers)) as problem:
        problem.evaluate(np.zeros((20, 1)))
        began = np.sort(problem.evaluate(np.zeros((20, 1)))["began"])
    assert (np.diff(began) < 0.095).sum() >= 8


@pytest.mark.parametrize(
    "call", ["search(Winding(), 'random', seed=0)", "study(search={'task': Winding()}, workers=1)"]
)
def test_ctrl_c_stops_a_model_in_an_endless_loop(tmp_path, call):
    source = f"""{LOOPING}
evowalk.evaluate([[-1.0]], Winding())
try:
    print("begun", flush=True)
    evowalk.{call}
except KeyboardInterrupt:
    print("stopped", flush=True)
    time.sleep(200)
"""
    with start(tmp_path, source) as script:
        try:
            script.stdout.readline()
            time.sleep(1.5)
            script.send_signal(signal.SIGINT)
            assert script.stdout.readline() == "stopped\n"
            wait_until(lambda: is_quiet(script.pid))
        finally:
            script.kill()


def test_a_server_takes_its_core_back_from_code_that_is_stuck(tmp_path, monkeypatch):
    (tmp_path / "looping.py").write_text(LOOPING)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    import looping

    allowed = ["--allow", "looping:Winding", "--allow", "looping:StuckSpec"]
    with Server(tmp_path / "data", "--cores", "1", *allowed) as server:
        client = server.client()
        client.evaluate([[-1.0]], looping.Winding())
        for task in (looping.Winding(), looping.StuckSpec(), looping.StuckSpec(sleeps=True)):
            search = {"task": task, "algorithm": "random", "initial_genomes": [[1.0]]}
            for submit, delete in [
                (lambda search: client.submit(**search), client.delete),
                (lambda search: client.submit_study(search=search, replicates=2), client.delete_study),
            ]:
                job = submit(search)
                time.sleep(1)
                delete(job)
                assert client.evaluate([[-1.0]], looping.Winding()) == 0
                wait_until(lambda: is_quiet(server.process.pid))
