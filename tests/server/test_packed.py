"""Generations and genomes in their packed forms."""

import numpy as np
import pytest
from servers import refused

import evowalk
from evowalk.client.messages import generation_from, genome_messages, spec_message
from evowalk.client.packed import events_of, generations_from
from evowalk.v1 import optimizer_service_pb2 as pb


@pytest.mark.parametrize("genes", [1, 100_000])
def test_any_generations_survive_packing_in_messages_that_a_client_accepts(genes):
    rng, made = np.random.default_rng(genes), []
    for index in range(40):
        names = [[], ["births"], ["stage", "births"]][index // 5 % 3]
        numbers = [*rng.choice([-np.inf, 0.1, rng.random()], 4).tolist(), 7, 2**40 + index, index, 0, 2]
        best = rng.random(genes) if rng.random() < 0.7 else None
        made.append(evowalk.Generation(index, *numbers, best, {name: rng.random() for name in names}))
    events = list(events_of(made, packed=True))
    assert max(event.ByteSize() for event in events) < 2**21
    assert [each for event in events for each in generations_from(event.generations)] == made


def test_a_caller_that_does_not_ask_for_packing_gets_the_same_one_by_one(client, stub):
    result = client.search("oscillator", "cea", seed=0, max_generations=5)
    events = [response.event for response in stub.Run(pb.RunRequest(spec=spec_message(result.spec)))]
    assert [generation_from(event.generation) for event in events[1:-1]] == result.history
    genomes = np.random.default_rng(0).uniform(-1, 1, (3, 15))
    plain = stub.Evaluate(pb.EvaluateRequest(genomes=genome_messages(genomes)))
    assert plain.fitness == client.evaluate(genomes).tolist()


@pytest.mark.parametrize("fields", [{}, {"genes": -15}, {"genes": 14}, {"genes": 15, "genomes": [{}]}])
def test_packed_genomes_that_do_not_add_up_are_refused(stub, fields):
    with refused("INVALID_ARGUMENT", "packed_genomes"):
        stub.Evaluate(pb.EvaluateRequest(packed_genomes=bytes(8 * 15), **fields))


def test_a_large_batch_needs_only_one_place_in_the_queue(connect):
    genomes = np.random.default_rng(0).uniform(-1, 1, (40_000, 15))
    assert (connect(max_searches=1).evaluate(genomes) == evowalk.evaluate(genomes)).all()
