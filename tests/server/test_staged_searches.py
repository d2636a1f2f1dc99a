"""Stages through a server, and by hand."""

import pickle

import pytest
from servers import refused

import evowalk

BOX = evowalk.objective(lower=[-1] * 3, upper=[1] * 3)
STAGES = [{"steps": 300, "trials": [{}, {"lesions": [3]}], "until_fitness": 0.1, "until_generation": 2}]


def test_a_server_gives_the_local_search(client):
    settings = {"stages": STAGES, "seed": 0, "max_generations": 5, "record_lineage": True}
    local = evowalk.search("walker", "microbial", **settings)
    assert client.search("walker", "microbial", **settings) == local
    assert client.result(client.submit("walker", "microbial", **settings)) == local


@pytest.mark.parametrize("change", [{"env_id": "FrozenLake-v1"}, {"trials": [{"env_id": "FrozenLake-v1"}]}])
def test_a_stage_runs_only_a_listed_environment(client, change):
    for call in (client.search, client.submit):
        with refused("PERMISSION_DENIED", "--allow-env"):
            call("gym", stages=[change | {"until_generation": 1}])


def test_a_remote_caller_cannot_be_told_the_stage(client):
    with pytest.raises(evowalk.InputError, match="stages"):
        client.submit(BOX, stages=[{"until_fitness": 1}])


def test_ask_and_tell_says_which_stage_to_score():
    search = evowalk.AskTell(BOX, "ga", stages=[{"until_generation": 1}], seed=0, max_generations=3)
    stages = []
    while not search.done:
        genomes, search = search.ask(), pickle.loads(pickle.dumps(search))
        stages.append(search.stage)
        search.tell(genomes[:, 0] + 100 * (search.stage == 1))
    assert stages == [1, 1, 2, 2]
    assert search.result().best_fitness <= 1


def test_cmaes_goes_on_as_narrowly_as_the_stage_before_ended():
    task = BOX.replace(function=lambda genomes: -(genomes**2).sum(axis=1))
    stage = {"breakthrough_fitness": 0, "until_generation": 40}
    last = evowalk.search(task, "cmaes", stages=[stage], seed=0, max_generations=42).history[-1]
    assert last.mean_fitness > -1e-3
