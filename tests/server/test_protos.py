"""The messages say what the specs and records say, and a stranger can read them through reflection."""

import runpy
from dataclasses import fields
from pathlib import Path

import pytest
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from evowalk.client.messages import spec_from, spec_message
from evowalk.client.spec_messages import enum_name
from evowalk.core.errors import InputError
from evowalk.core.generation import Generation, StopReason, Summary
from evowalk.core.registry import classes
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import FailureKind, SearchState
from evowalk.v1 import search_pb2, specs_pb2

TASKS = classes("task", ours=True)
ALGORITHMS = classes("algorithm", ours=True)

PROTO = Path(__file__).parents[2] / "proto"
SERVICE = "evowalk.v1.OptimizerService"
REQUIRED = {"objective": {"lower": [0, -1], "upper": [1, 2]}}


@pytest.fixture(scope="module")
def writer():
    return runpy.run_path(str(PROTO / "write_specs.py"))


def test_specs_proto_has_not_drifted_from_the_specs(writer):
    written = (PROTO / "evowalk/v1/specs.proto").read_text(encoding="utf-8")
    assert written == writer["SpecsFile"]().text(), "run: make stubs"


def test_a_field_keeps_its_number_and_a_retired_number_is_never_used_again(writer):
    earlier = specs_pb2.Task.DESCRIPTOR.fields[:2]
    numbers, reserved = writer["numbered"](["new", earlier[1].name], earlier, [7], "")
    assert numbers == {"new": 8, earlier[1].name: earlier[1].number}
    assert reserved == [f"reserved {earlier[0].number};", "reserved 7;"]


@pytest.mark.parametrize(("choice", "table"), [(specs_pb2.Task, TASKS), (specs_pb2.Algorithm, ALGORITHMS)])
def test_the_stubs_have_every_field_of_every_spec(choice, table):
    in_stubs = {kind.name: set(kind.message_type.fields_by_name) for kind in choice.DESCRIPTOR.fields}
    del in_stubs["custom"]
    assert in_stubs == {
        kind: {name for name, field in spec.model_fields.items() if name != "kind" and not field.exclude}
        for kind, spec in table.items()
    }


def test_the_messages_have_every_field_of_a_generation_and_a_summary():
    in_chunks = {"population", "fitness", "parents"}
    assert {f.name for f in fields(Generation)} - in_chunks == set(
        search_pb2.Generation.DESCRIPTOR.fields_by_name
    )
    assert {f.name for f in fields(Summary)} == set(search_pb2.Summary.DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize("enum", [StopReason, SearchState, FailureKind])
def test_the_enums_have_the_same_values(enum):
    on_wire = getattr(search_pb2, enum.__name__).DESCRIPTOR
    assert {enum_name(on_wire, value.number) for value in on_wire.values[1:]} == set(enum)


@pytest.mark.parametrize(
    "data",
    [
        *({"task": {"kind": kind, **REQUIRED.get(kind, {})}} for kind in TASKS),
        *({"algorithm": kind} for kind in ALGORITHMS),
        {"task": {"rules": "one_way", "angle_sensor": True, "max_bias": 0}, "seed": 2**63 - 1},
        {
            "task": {
                "kind": "oscillator",
                "target": {"kind": "square", "duty": 0.25},
                "teacher_forcing": False,
            }
        },
        {
            "algorithm": {
                "kind": "cea",
                "death": {"terms": [{"age_power": 2}, {}], "scale": 0.1},
                "death_balance": {},
            }
        },
        {"algorithm": {"kind": "ga", "elites": 0}, "initial_genomes": [[0.1] * 15, [-1] * 15], "seed": 0},
    ],
    ids=str,
)
def test_a_spec_survives_the_wire(data):
    spec = SearchSpec.parse(data)
    assert spec_from(specs_pb2.SearchSpec.FromString(spec_message(spec).SerializeToString())) == spec


def test_empty_messages_and_unspecified_enums_mean_the_defaults():
    sparse = specs_pb2.SearchSpec(task={"walker": {"rules": "RULES_UNSPECIFIED"}}, algorithm={})
    assert spec_from(sparse) == spec_from(specs_pb2.SearchSpec()) == SearchSpec.parse({})


def test_an_unknown_enum_value_is_refused():
    with pytest.raises(InputError, match=r"^task\.rules: there is no value 9"):
        spec_from(specs_pb2.SearchSpec(task={"walker": {"rules": 9}}))


@pytest.mark.parametrize("path", [[], ["algorithm"], ["algorithm", "ga"]])
def test_a_setting_from_a_newer_client_is_refused_and_not_ignored(path):
    spec = part = specs_pb2.SearchSpec()
    for name in path:
        part = getattr(part, name)
    part.MergeFromString(b"\xc0\x3e\x01")  # Field 1000, set to 1.
    with pytest.raises(InputError, match="field number 1000"):
        spec_from(spec)


def test_reflection_alone_is_enough_to_run_a_search(server):
    channel = server.channel()
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
    method = DescriptorPool(database).FindServiceByName(SERVICE).methods_by_name["RunGenetic"]
    request, response = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
    call = channel.unary_stream(f"/{SERVICE}/RunGenetic", request.SerializeToString, response.FromString)
    events = [each.event for each in call(json_format.Parse('{"seed": 0, "max_generations": 2}', request()))]
    assert [event.WhichOneof("event") for event in events] == ["started", *["generation"] * 3, "summary"]


def test_reflection_carries_the_comments(server):
    request = reflection_pb2.ServerReflectionRequest(file_containing_symbol="evowalk.v1.GaSpec")
    (response,) = reflection_pb2_grpc.ServerReflectionStub(server.channel()).ServerReflectionInfo(
        iter([request])
    )
    file = FileDescriptorProto.FromString(response.file_descriptor_response.file_descriptor_proto[0])
    assert any("copied unchanged" in place.leading_comments for place in file.source_code_info.location)
