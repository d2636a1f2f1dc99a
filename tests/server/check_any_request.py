"""Whatever a caller puts in a request, it gets an answer or a clear refusal."""

import math
import re
from functools import cache
from itertools import islice

import grpc
import pytest
from google.protobuf import message_factory
from google.protobuf.struct_pb2 import Struct
from grpc_status import rpc_status
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evowalk import InputError
from evowalk.client.errors import error_of
from evowalk.core.registry import classes
from evowalk.v1 import optimizer_service_pb2 as pb
from evowalk.v1 import specs_pb2

TASKS = classes("task", ours=True)
ALGORITHMS = classes("algorithm", ours=True)

METHODS = list(pb.DESCRIPTOR.services_by_name["OptimizerService"].methods)
REFUSALS = {"INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "FAILED_PRECONDITION", "PERMISSION_DENIED"}
# Sizes are tiny or far too large, so that what is accepted is quick, and compiles few kernels.
SMALL = [3, 1, 0, -1]
SCALARS = {
    "bool": st.booleans(),
    "int32": st.sampled_from([*SMALL, 2**31 - 1, -(2**31)]),
    "int64": st.sampled_from([*SMALL, 2**63 - 1, -(2**63)]),
    "double": st.sampled_from([0.5, 1.0, 0.0, 2.0, -1.0, 5e-324, 1e308, math.inf, math.nan])
    | st.floats(0, 10),
    "bytes": st.sampled_from([b"", b"\xff" * 24, bytes(8 * 15), bytes(7)]),
    "string": st.text(max_size=5) | st.sampled_from(["0", "\0", "💥" * 5000]),
}


def values(field):
    if field.message_type and field.message_type.GetOptions().map_entry:
        return st.dictionaries(*map(values, field.message_type.fields), max_size=2)
    if field.message_type is Struct.DESCRIPTOR:
        names = SCALARS["string"] | st.sampled_from(["steps", "noise", "task", "max_generations"])
        one = st.dictionaries(names, SCALARS["double"] | SCALARS["string"], max_size=2)
    elif field.message_type:
        one = messages(field.message_type)
    elif field.enum_type:
        one = st.integers(-1, len(field.enum_type.values))
    else:
        one = next(
            each for name, each in SCALARS.items() if field.type == getattr(field, f"TYPE_{name.upper()}")
        )
    return st.lists(one, max_size=3) | st.lists(one, min_size=15, max_size=15) if is_list(field) else one


def is_list(field):
    return hasattr(getattr(message_factory.GetMessageClass(field.containing_type)(), field.name), "append")


@cache
def messages(descriptor):
    """Messages with a few fields set: with many, nearly all would be refused for the first."""
    settings = st.one_of([st.tuples(st.just(field.name), values(field)) for field in descriptor.fields])
    build = message_factory.GetMessageClass(descriptor)
    return st.lists(settings, min_size=1, max_size=3).map(lambda pairs: build(**dict(pairs)))


@pytest.fixture(scope="module")
def search_ids(client):
    box = {"kind": "objective", "lower": [0], "upper": [1]}
    return [client.submit(box, {"kind": "ga", "population_size": 3}), client.submit(max_generations=1)]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
@settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_any_request_is_answered_or_clearly_refused(stub, client, search_ids, method, data):
    request = data.draw(messages(method.input_type))
    if hasattr(request, "search_id") and method.name not in ("CancelSearch", "DeleteSearch"):
        request.search_id = data.draw(st.sampled_from([*search_ids, request.search_id]))
    try:
        answer = getattr(stub, method.name)(request)
        if method.server_streaming:
            assert list(islice(answer, 1 if method.name == "WatchSearch" else 4))
            answer.cancel()
    except grpc.RpcError as error:
        refusal = error
    else:
        if method.name == "CreateSearch":
            check_first_generation(client, answer.search)
        return
    assert refusal.code().name in REFUSALS, refusal.details()
    check_clear(refusal, method.input_type)


@pytest.mark.parametrize(
    "fields",
    [{"stages": [{"💥" * 5000: 1}]}, {"task": {"gym": {"env_kwargs": {"": 0.5}}}}],
    ids=["long", "blank"],
)
def test_a_name_that_is_no_field_is_clearly_refused(stub, fields):
    request_type = next(each.input_type for each in METHODS if each.name == "RunDiffusive")
    with pytest.raises(grpc.RpcError) as refusal:
        next(stub.RunDiffusive(message_factory.GetMessageClass(request_type)(**fields)))
    assert refusal.value.code().name == "INVALID_ARGUMENT"
    check_clear(refusal.value, request_type)


def check_clear(refusal, request_type):
    """A refusal is one line of ours, and bad input is traced to a field that a caller can set."""
    error, text = error_of(refusal, "the server"), refusal.details()
    assert rpc_status.from_call(refusal).message == text
    assert len(text.splitlines()) == 1 < len(text.split())
    assert not re.search(r"Traceback|\w+Error\b|pydantic|object at 0x", text)
    assert isinstance(error, InputError) == (refusal.code() == grpc.StatusCode.INVALID_ARGUMENT)
    if isinstance(error, InputError):
        assert re.match(r"\w*", error.field)[0] in field_names(request_type), text


def field_names(descriptor):
    parts = {field.message_type for field in descriptor.fields} - {None, Struct.DESCRIPTOR}
    return set(descriptor.fields_by_name).union(descriptor.oneofs_by_name, *map(field_names, parts))


def check_first_generation(client, search):
    if not search.external:
        with client.watch(search.id) as generations:
            assert next(generations).index == 0
    client.delete(search.id)


def extreme_settings(choice, spec):
    """Yield each number of a spec at its extremes, one at a time. Sizes are only made small."""
    for field in choice.DESCRIPTOR.fields_by_name[spec.model_fields["kind"].default].message_type.fields:
        rules = spec.model_fields[field.name].metadata
        bounds = [getattr(rule, name) for rule in rules for name in ("ge", "le") if hasattr(rule, name)]
        if field.type == field.TYPE_DOUBLE:
            for value in {*(bounds or (-1e308, 1e308)), 5e-324}:
                yield {field.name: [value] if is_list(field) else value}
        elif bounds:
            yield {field.name: min(bounds)}


@pytest.mark.parametrize("task", ["walker", "oscillator"])
def test_each_setting_at_its_extremes_gives_a_whole_search_or_a_refusal(stub, task):
    short = {"steps": 20}
    specs = [{"task": {task: short | each}} for each in extreme_settings(specs_pb2.Task, TASKS[task])]
    for kind, algorithm in ALGORITHMS.items():
        changes = extreme_settings(specs_pb2.Algorithm, algorithm)
        specs += ({"task": {task: short}, "algorithm": {kind: each}} for each in changes)
    endings = set()
    for spec in specs:
        try:
            *_, last = stub.Run(pb.RunRequest(spec=spec | {"seed": 0, "max_generations": 2}))
            endings.add(last.event.WhichOneof("event"))
        except grpc.RpcError as error:
            refused = error.code() == grpc.StatusCode.INVALID_ARGUMENT
            endings.add("refused" if refused else f"{error.code()} for {spec}")
    assert endings == {"summary", "refused"}
