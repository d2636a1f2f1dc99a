"""The walker's fields and trials give on a server what they give here, and open no door there."""

import pytest

import evowalk
from evowalk.v1 import optimizer_service_pb2 as pb
from evowalk.v1 import optimizer_service_pb2_grpc as stubs

TASK = {
    "foot_sensor": True,
    "motors": 2,
    "start_states": [0.1, 0, 0],
    "cut_connections": [[1, 2]],
    "clamps": [[3, 0.25]],
    "trials": [{}, {"lesions": [2], "steps": 900}, {"noise": 0.1, "rules": "one_way"}],
    "combine": "min",
}


def test_a_search_and_a_study_with_trials_are_those_run_here(client):
    search = {"task": TASK, "max_evaluations": 200}
    assert client.search(**search, seed=1) == evowalk.search(**search, seed=1)
    study = {"search": search, "grid": {"task.trials": [[{}], [{}, {"sensors_off": True}]]}, "seed": 0}
    table = client.study(study)
    assert table == evowalk.study(study, workers=1)
    assert table["trial_1_fitness"][0] == table["best_fitness"][0]


def test_a_trial_cannot_name_an_environment_or_a_file_that_the_task_could_not(server, client):
    with pytest.raises(evowalk.ServiceError, match="allow-env"):
        client.search({"kind": "gym", "trials": [{"env_id": "Taxi-v3"}]})
    request = pb.RunRequest()
    request.spec.task.oscillator.trials.add().update({"target": "knee.csv"})
    with pytest.raises(Exception, match="no file is read here"):
        list(stubs.OptimizerServiceStub(server.channel()).Run(request))
