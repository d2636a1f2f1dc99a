"""What the Python client of evowalk 0.1.0 sends keeps its meaning, and what it gets is what it can read."""

import pytest

import evowalk
from evowalk.client.messages import spec_from, spec_message
from evowalk.client.spec_messages import json_from, json_message, read_fields
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings
from evowalk.v1 import specs_pb2, study_service_pb2

# That client spells out every default, and refuses an answer that has any other field.
GYM = {"env_id": "CartPole-v1", "policy": "POLICY_MLP", "neurons": 8, "weight_scale": 4, "episodes": 3}
GYM |= {"max_time_constant": 10, "timeout_seconds": 30}
OSCILLATOR = {"initial_output": 0.5, "neurons": 6, "max_weight": 16, "teacher_forcing": True}
OSCILLATOR |= {"gradient_method": "GRADIENT_METHOD_BPTT"}
OSCILLATOR["target"] = {"kind": "KIND_SINE", "values": [0, 0, 0, 1, 1, 1], "period": 50}
OSCILLATOR["target"] |= {"low": 0, "high": 1, "phase": 0, "duty": 0.5}


def requested(message):
    return evowalk.SearchSpec.parse(read_fields(message), folder=None)


@pytest.mark.parametrize("task", [{"gym": GYM}, {"oscillator": OSCILLATOR}])
def test_its_task_comes_back_as_it_was_sent(task):
    sent = specs_pb2.SearchSpec(task=task)
    assert spec_message(requested(sent)).task == sent.task


@pytest.mark.parametrize("task", [{}, {"normalize": False}, {"normalize": False, "guided": False}])
def test_a_task_of_today_keeps_its_own_defaults(task):
    spec = evowalk.SearchSpec(task={"kind": "gym", **task})
    assert requested(spec_message(spec)) == spec_from(spec_message(spec)) == spec
    assert requested(specs_pb2.SearchSpec(task={"gym": task})) == spec


def test_its_grid_comes_back_as_it_was_sent(tmp_path):
    tasks = [{"kind": "oscillator", "neurons": 3}, {"kind": "walker"}]
    search = {"task": {"oscillator": OSCILLATOR}, "algorithm": {"random": {}}, "max_generations": 0}
    sent = study_service_pb2.StudySpec(
        search=search, grid=[{"path": "task", "values": map(json_message, tasks)}]
    )
    with serving(ServerSettings(port=0, data=tmp_path)) as at, evowalk.Client(at.address) as client:
        created = client._studies.CreateStudy(study_service_pb2.CreateStudyRequest(spec=sent))
        first, *_ = client._studies.WatchStudy(study_service_pb2.WatchStudyRequest(study_id=created.study.id))
    assert [json_from(value, "") for value in first.spec.grid[0].values] == tasks
    assert first.spec.search.task == sent.search.task
