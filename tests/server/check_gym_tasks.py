"""Gymnasium environments on a server: only those that its operator lists, and each failing alone."""

import pytest
from servers import metric, refused

import evowalk
from evowalk.client.client import Client
from evowalk.core.errors import TaskError
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import SearchRecord, Store

FEW = {"algorithm": {"kind": "ga", "population_size": 4}, "seed": 0, "max_generations": 1}
BROKEN = {"kind": "gym", "env_id": "broken_pole:BrokenPole-v0"}
MODULE = """
import pathlib, gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

pathlib.Path(__file__).with_name("imported").touch()

class BrokenPole(CartPoleEnv):
    def step(self, action):
        raise RuntimeError("the pole snapped")

gymnasium.register("BrokenPole-v0", BrokenPole)
"""


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Puts an environment's module where a server can find it. Importing it makes the file returned."""
    (tmp_path / "broken_pole.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path / "imported"


@pytest.mark.parametrize("env_id", [BROKEN["env_id"], "broken_pole:CartPole-v1", "CartPole", "FrozenLake-v1"])
def test_an_id_that_is_not_listed_is_refused_and_imports_nothing(connect, imported, env_id):
    client, task = connect(), {"kind": "gym", "env_id": env_id}
    for call in (client.search, client.submit, lambda task: client.evaluate([[0.0]], task)):
        with refused("PERMISSION_DENIED", "--allow-env"):
            call(task)
    assert not imported.exists()


@pytest.mark.parametrize(
    "fields",
    [
        {"wrappers": ["broken_pole:BrokenPole"]},
        {"wrappers": ["TimeAwareObservation"]},
        {"trials": [{}, {"wrappers": ["broken_pole:BrokenPole"]}]},
        {"trials": [{"env_id": BROKEN["env_id"]}]},
        {"env_id": "OscillationTarget-v0", "env_kwargs": {"target": "private.csv"}},
    ],
)
def test_wrappers_and_keywords_with_text_need_leave_too(client, imported, fields):
    with refused("PERMISSION_DENIED", "--allow-env"):
        client.search({"kind": "gym", **fields})
    assert not imported.exists()


def test_keywords_wrappers_and_statistics_cross_the_wire(connect):
    client = connect(allow_env=["FrameStackObservation", "FrameStackObservation+padding_type"])
    stack = {"name": "FrameStackObservation", "kwargs": {"stack_size": 2, "padding_type": "zero"}}
    task = evowalk.GymSpec(env_kwargs={"sutton_barto_reward": True}, wrappers=[stack], max_episode_steps=20)
    result = client.search(task, seed=0, max_generations=2, record_population=True)
    assert result == evowalk.search(task, seed=0, max_generations=2, record_population=True, threads=1)
    assert result.history[-1].population[:, -16:].all()


def test_a_listed_environment_that_raises_fails_its_own_search_alone(connect, imported):
    client = connect(allow_env=[BROKEN["env_id"]])
    search_id = client.submit(BROKEN, **FEW)
    with pytest.raises(TaskError, match="the pole snapped"):
        client.result(search_id)
    assert imported.exists()
    assert client.get(search_id).failure.kind == "task"
    assert client.search("walker", **FEW) == evowalk.search("walker", **FEW)


def test_a_search_is_not_resumed_once_its_id_is_off_the_list(serve, imported, tmp_path):
    with Store(tmp_path / "data") as store:
        record = store.create(SearchRecord(), SearchSpec.parse({"task": BROKEN, "seed": 0}))
    server = serve(metrics_port=0)
    assert metric(server.metrics_port, "evowalk_searches") == 0
    with Client(server.address) as client:
        assert "--allow-env" in client.get(record.id).waiting_for
        assert client.cancel(record.id).state == "cancelled"
    assert not imported.exists()


def test_worker_processes_start_while_calls_are_in_flight(client):
    with client.stream("walker", "ga", max_generations=10**12) as busy:
        next(busy)
        task = {"kind": "gym", "compiled": False}
        assert client.search(task, **FEW) == evowalk.search(task, **FEW)
        assert next(busy).index == 1
