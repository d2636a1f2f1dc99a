"""Models, compiled: the examples, edits and mistakes, and each way to run a search."""

import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from own_models import Drift, Swing
from scipy import stats

import evowalk

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / folder) for folder in ("benchmarks", "examples/models", "examples/hexapod")]

SCRIPT = """
import math, evowalk.parts
from gymnasium.spaces import Box
SIZE, wave = 2.0, math.sin
def helper(x):
    return SIZE * wave(x)
class Own(evowalk.Model):
    shift = 0.0
    steps, neurons, state, actions = 3, 1, ("x",), Box(0, 1)
    def observe(self, s):
        return s.x
    def step(self, s, action):
        s.x += action[0]
        return helper(1.0) + self.shift + s.x * evowalk.parts.where(s.x > 99, 1, 0)
def score(**fields):
    return evowalk.evaluate([[0] * 4], Own(**fields))[0] / 3
"""


def run(folder, *arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def walkers(count):
    records = map(json.loads, (ROOT / "tests/envs/walker/data/circuits.jsonl").read_text().splitlines())
    paper = [each for each in records if evowalk.WalkerSpec(**each["task"]) == evowalk.WalkerSpec()]
    return [each["genome"] for each in sorted(paper, key=lambda each: -each["fitness"])[:count]]


@pytest.mark.parametrize(
    "task", [Drift(), Swing(trials=[{}, {"steps": 5}], episodes=3)], ids=["drift", "swing"]
)
def test_a_model_keeps_the_contract(task):
    evowalk.check_task(task)


def test_vectors_give_the_bits_of_a_replay_and_nearly_those_of_plain_python():
    genomes = np.random.default_rng(0).uniform(-1, 1, (40, Swing().genes))
    fitness = evowalk.evaluate(genomes, Swing(), seed=2)
    assert [Swing().replay(genome, 2).fitness for genome in genomes] == list(fitness)
    np.testing.assert_allclose(evowalk.evaluate(genomes, Swing(compiled=False), seed=2), fitness, rtol=1e-8)


def test_compiled_functions_agree_with_libm():
    class Functions(Counter):
        state, actions = {"found": 7}, Box(-1e9, 1e9, (2,), np.float64)

        def observe(self, s):
            return s.found

        def step(self, s, action):
            x, y = action
            s.found = np.sin(x), np.cos(x), np.exp(x), np.tanh(x), np.arctan2(y, x), x**-3, np.log(x)
            return 0

    rng, envs = np.random.default_rng(0), gym.make_vec(Functions.env_id, 8000)
    x, y = rng.normal(size=(2, 8000)) * 10 ** rng.uniform(-9, 6, (2, 8000))
    x[:4] = 0, 1, 1 + 1e-12, 5e-324
    envs.reset()
    found = envs.step(np.column_stack([x, y]))[0].T
    np.testing.assert_allclose(found[:2], [np.sin(x), np.cos(x)], rtol=0, atol=1e-15)
    with np.errstate(all="ignore"):
        wanted = np.exp(x), np.tanh(x), np.arctan2(y, x), x**-3, np.log(x)
    np.testing.assert_allclose(found[2:], wanted, 1e-14, 1e-320)


def test_random_numbers_have_their_distributions():
    env = gym.make(Drift.env_id).unwrapped
    env.reset(seed=0)
    rng = env.state.rng
    assert stats.kstest([rng.normal(1, 2) for _ in range(2000)], "norm", (1, 2)).pvalue > 0.01
    starts = gym.make_vec(Drift.env_id, 5000).reset(seed=0)[0][:, 0]
    assert stats.kstest(starts, "uniform", (-0.9, 1.8)).pvalue > 0.01
    assert abs(np.corrcoef(starts[1:], starts[:-1])[0, 1]) < 0.05


@pytest.mark.parametrize("name", ["WithIf", "WithParts"])
def test_a_rewritten_walker_is_the_walker(name):
    from baselines import model_walkers

    task = getattr(model_walkers, name)()
    np.testing.assert_allclose(evowalk.evaluate(walkers(8), task), evowalk.evaluate(walkers(8)), atol=1e-9)


def test_a_slope_slows_the_walker_and_homeostasis_wakes_random_circuits():
    from homeostasis import Homeostasis
    from slope import Slope

    level = evowalk.evaluate(walkers(8))
    for task in (Slope(slope=0), Homeostasis(rate=0)):
        np.testing.assert_allclose(evowalk.evaluate(walkers(8), task), level, atol=1e-9)
    assert (evowalk.evaluate(walkers(8), Slope(slope=0.2)) < level - 0.01).all()
    genomes = np.random.default_rng(1).uniform(-1, 1, (2000, 15))
    fixed, plastic = ((evowalk.evaluate(genomes, Homeostasis(rate=rate)) > 0.13).sum() for rate in (0, 0.05))
    assert plastic > 50 + fixed


def test_six_legs_install_and_find_the_tripod(tmp_path):
    source, site = shutil.copytree(ROOT / "examples/hexapod", tmp_path / "source"), tmp_path / "site"
    run(
        tmp_path,
        "-m",
        "uv",
        "pip",
        "install",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        site,
        source,
    )
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    for command in (
        "search --task hexapod --seed 0 --max-evaluations 6000 --checkpoint run",
        "search --checkpoint run --out six.json",
        "replay six.json --out gait.png",
        "replay six.json --set steps=40 --out six.gif",
    ):
        run(tmp_path, "-m", "evowalk.cli", *command.split(), PYTHONPATH=path)
    result = evowalk.Result.load(tmp_path / "six.json")
    assert result.best_fitness > 0.9
    assert result.measures["tripod"] > 0.5
    assert min((tmp_path / name).stat().st_size for name in ("gait.png", "six.gif")) > 10_000


def test_every_edit_takes_effect(tmp_path):
    edits = """
print(score(), score(shift=1))
SIZE = 3.0
print(score())
wave = math.cos
print(score())
def helper(x):
    return -x
print(score())
"""
    expected = [2 * math.sin(1), 2 * math.sin(1) + 1, 3 * math.sin(1), 3 * math.cos(1), -1]
    (tmp_path / "script.py").write_text(SCRIPT + edits)
    for arguments in (["script.py"], ["-c", SCRIPT + edits]):
        assert list(map(float, run(tmp_path, *arguments).split())) == pytest.approx(expected)


def test_a_script_without_a_main_guard_runs_studies(tmp_path):
    uses = """
search = {"task": Own(), "max_generations": 2}
first = evowalk.search(**search, seed=0)
study = {"search": search, "grid": {"task.shift": [0, 1]}, "replicates": 2, "seed": 0}
here = list(evowalk.study(**study, workers=2)["best_fitness"])
assert here[0] == first.best_fitness and abs(here[-1] - here[0] - 3) < 1e-9, here
import distributed
with distributed.LocalCluster(n_workers=1, processes=True, host="127.0.0.1", dashboard_address=None) as dask:
    assert here == list(evowalk.study(**study, cluster=dask.scheduler_address)["best_fitness"])
"""
    run(tmp_path, "-c", SCRIPT + uses)


def test_a_server_runs_an_allowed_model():
    command = [sys.executable, "-m", "evowalk.cli", "serve", "--port", "0", "--allow", "own_models:Drift"]
    with subprocess.Popen(command, cwd=ROOT / "tests/support", stdout=subprocess.PIPE) as server:
        try:
            with evowalk.Client(server.stdout.readline().decode().split()[-1]) as client:
                there = client.search(Drift(push=2), seed=0, max_generations=5)
        finally:
            server.terminate()
    assert there == evowalk.search(Drift(push=2), seed=0, max_generations=5)


class Counter(evowalk.Model):
    steps, neurons = 9, 1
    state, actions = {"count": (), "marks": (2, 3)}, Box(0, 1)

    def observe(self, s):
        return ()

    def step(self, s, action):
        s.count += 1
        return np.clip(sum(s.marks[0]), 0, 1)


class Overruns(Counter):
    def step(self, s, action):
        s.marks[0, int(s.count)] = 1
        return Counter.step(self, s, action)


def late_text(count):
    return "late" + count if count > 3 else count


class Mistypes(Counter):
    def step(self, s, action):
        return late_text(s.count)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Overruns, r"IndexError at check_models.py, line \d+, `s.marks\[0, int\(s.count\)\] = 1`"),
        (
            Mistypes,
            r'cannot be compiled at check_models.py, line \d+, `return "late" \+ count',
        ),
    ],
)
def test_a_late_mistake_names_its_line(model, message):
    with pytest.raises(evowalk.TaskError, match=message) as caught:
        evowalk.search(model(), max_generations=1)
    assert len(str(caught.value)) < 300
