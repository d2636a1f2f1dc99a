"""Searches and evaluations that run while their caller listens."""

import numpy as np
import pytest
from google.rpc.error_details_pb2 import BadRequest
from grpc import RpcError, StatusCode
from grpc_status import rpc_status
from servers import refused

import evowalk
from evowalk.client.messages import generation_from, spec_from, summary_from
from evowalk.core.errors import InputError
from evowalk.core.registry import classes
from evowalk.v1 import optimizer_service_pb2 as pb
from evowalk.v1 import specs_pb2

ALGORITHMS = classes("algorithm", ours=True)

BOX = {"kind": "objective", "lower": [0], "upper": [1]}


@pytest.mark.parametrize(
    ("endpoint", "algorithm", "task"),
    [
        ("RunGenetic", "ga", "walker"),
        ("RunDiffusive", "diffusive", "walker"),
        ("RunRandomSampling", "random", "walker"),
        ("RunContinualEvolution", "cea", "oscillator"),
    ],
)
def test_each_endpoint_streams_the_local_search_of_its_algorithm(stub, endpoint, algorithm, task):
    request = getattr(specs_pb2, f"{endpoint}Request")(task={task: {}}, seed=0, max_generations=5)
    first, *middle, last = (response.event for response in getattr(stub, endpoint)(request))
    local = evowalk.stream(task, algorithm, seed=0, max_generations=5)
    assert spec_from(first.started) == local.spec
    assert [generation_from(event.generation) for event in middle] == list(local)
    assert summary_from(last.summary) == local.summary


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_client_gives_the_local_result(client, algorithm):
    settings = {"seed": 3, "max_generations": 6, "record_population": True, "record_lineage": True}
    local = evowalk.search("oscillator", algorithm, **settings)
    assert client.search("oscillator", algorithm, **settings) == local
    assert client.result(client.submit("oscillator", algorithm, **settings)) == local


def test_zero_is_a_value(client):
    result = client.search("walker", {"kind": "ga", "elites": 0}, seed=0, max_generations=0)
    assert (result.seed, result.spec.algorithm.elites, len(result.history)) == (0, 0, 1)


def test_an_omitted_seed_is_drawn_reported_and_exact_in_javascript(client):
    first, second = (client.search("walker", "ga", max_generations=2) for _ in range(2))
    assert first.seed != second.seed
    assert client.search("walker", "ga", max_generations=2, seed=int(float(first.seed))) == first


def test_a_population_of_35_megabytes_reaches_a_default_client(client):
    task, algorithm = {"kind": "oscillator", "neurons": 20}, {"kind": "random", "population_size": 10_500}
    settings = {"seed": 1, "max_generations": 0, "record_population": True}
    local = evowalk.search(task, algorithm, **settings)
    (generation,) = local.history
    assert generation.population.nbytes > 35e6
    assert client.search(task, algorithm, **settings) == local
    assert client.result(client.submit(task, algorithm, **settings)) == local
    assert np.array_equal(client.evaluate(generation.population, task), generation.fitness)


def test_evaluate_gives_the_local_bits(client):
    genomes = np.random.default_rng(0).uniform(-1, 1, (300, 15))
    assert np.array_equal(client.evaluate(genomes), evowalk.evaluate(genomes))
    assert client.evaluate([]).shape == client.evaluate(np.empty((0, 15))).shape == (0,)


@pytest.mark.parametrize(
    ("genomes", "reason"),
    [
        ([[0.0] * 14], "has 15 genes"),
        ([[2.0] * 15], "from -1 to 1"),
        ([[np.nan] * 15], "is nan"),
        ([0.0], "shape"),
    ],
)
def test_evaluate_refuses_bad_genomes(client, genomes, reason):
    with pytest.raises(InputError, match=f"^genomes: .*{reason}"):
        client.evaluate(genomes)


def test_a_bad_spec_is_refused_with_its_field(stub):
    with pytest.raises(RpcError) as caught:
        next(stub.RunGenetic(specs_pb2.RunGeneticRequest(algorithm={"population_size": 0})))
    assert caught.value.code() == StatusCode.INVALID_ARGUMENT
    assert caught.value.details().startswith("algorithm.population_size: ")
    fault = BadRequest()
    assert rpc_status.from_call(caught.value).details[0].Unpack(fault)
    assert fault.field_violations[0].field == "algorithm.population_size"


@pytest.mark.parametrize("method", ["stream", "submit"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"algorithm": "rtrl"},
        {"algorithm": "ga", "initial_genomes": [[2.0] * 15]},
        {"task": {"neurons": 200, "steps": 1}, "algorithm": {"kind": "ga", "population_size": 1_000_000}},
    ],
)
def test_a_search_that_cannot_run_is_refused_at_once_as_it_is_locally(client, method, arguments):
    with pytest.raises(InputError) as local:
        evowalk.stream(**arguments)
    with pytest.raises(InputError) as remote:
        getattr(client, method)(**arguments)
    assert remote.value.args == local.value.args


def test_a_function_is_never_sent(client):
    with pytest.raises(InputError, match=r"^task\.function: "):
        client.search(BOX | {"function": sum})


def test_an_objective_is_referred_to_ask_and_tell(client):
    for call in (lambda: client.search(BOX), lambda: client.evaluate([[0.5]], BOX)):
        with pytest.raises(InputError, match="Ask and Tell"):
            call()


def test_requests_past_a_limit_are_refused(client, stub):
    with pytest.raises(InputError, match="over 2 MiB"):
        client.submit(initial_genomes=np.zeros((18_000, 15)))
    with refused("INVALID_ARGUMENT", "at most 100,000"):
        stub.Evaluate(pb.EvaluateRequest(genomes=[{}] * 100_001))
    with refused("RESOURCE_EXHAUSTED"):
        stub.GetSearch(pb.GetSearchRequest(search_id="x" * 17 * 2**20))


def test_bytes_that_are_no_message_are_the_callers_fault(server):
    with refused("INVALID_ARGUMENT"):
        server.channel().unary_unary("/evowalk.v1.OptimizerService/GetSearch")(b"\xff\xff")
