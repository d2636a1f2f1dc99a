"""Names, labels, lists, and the ways to look into a history."""

import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from servers import refused

import evowalk
from evowalk.client.client import Client
from evowalk.core.generation import Summary
from evowalk.core.registry import kinds
from evowalk.searches.job_description import described
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import SearchRecord
from evowalk.searches.store.history import sample
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings
from evowalk.v1 import optimizer_service_pb2 as pb
from evowalk.v1.job_service_pb2 import ListJobsRequest

WAITS = evowalk.objective(lower=[0], upper=[1])
STUDY = {"search": {"algorithm": "ga", "max_generations": 1}, "grid": {"task.neurons": [3, 4]}, "seed": 1}


def test_a_name_stands_for_an_id_until_its_job_is_deleted(tmp_path):
    settings = ServerSettings.parse({"port": 0, "data": tmp_path})
    with serving(settings) as at, Client(at.address) as client:
        search_id = client.submit(WAITS, name=" cafe\u0301 <b> ", labels={"by": "me"}, request_id="once")
        assert client.submit(WAITS, name="café <b>", labels={"by": "me"}, request_id="once") == search_id
        with refused("ALREADY_EXISTS", "see labels"):
            client.submit(WAITS, name="café <b>", request_id="once")
        with refused("ALREADY_EXISTS", f"search {search_id} is already called"):
            client.submit_study(STUDY, name="café <b>")
    with serving(settings) as at, Client(at.address) as client:
        assert client.get_job("café <b>") == client.get(search_id)
        assert client.get(search_id).labels == {"by": "me"}
        with refused("NOT_FOUND", "that is a search"):
            client.get_study("café <b>")
        client.delete_job("café <b>")
        table = client.study(STUDY, name="café <b>")
        study = client.get_job("café <b>")
        assert (study.kind, study.progress, study.best_fitness) == ("study", 1, table["best_fitness"].max())
        assert client.study_so_far(study.id).table == table
        assert client.study_so_far(study.id, 1, 1).rows == client.study_so_far(study.id).rows[1:]
        assert client.study_so_far(study.id, max_rows=0).rows == []


@pytest.mark.parametrize(
    ("naming", "field"),
    [
        ({"name": "x" * 201}, "name"),
        ({"name": "\x1b[2J"}, "name"),
        ({"name": "0123456789abcdef"}, "name"),
        ({"labels": {"a=b": "c"}}, "labels"),
        ({"labels": {"a": "two\nlines"}}, "labels.a"),
        ({"labels": {str(key): "" for key in range(33)}}, "labels"),
    ],
)
def test_an_unfit_name_or_label_is_refused_at_both_ends(client, stub, naming, field):
    with pytest.raises(evowalk.InputError, match=f"^{field}: "):
        client.submit(WAITS, **naming)
    with refused("INVALID_ARGUMENT", field):
        stub.CreateSearch(pb.CreateSearchRequest(**naming))


def test_only_settings_that_differ_from_the_defaults_are_listed():
    for algorithm in kinds("algorithm", ours=True):
        for task in ("walker", "oscillator"):
            spec = SearchSpec.parse({"task": task, "algorithm": algorithm})
            for spelled in (spec, SearchSpec.from_stored(spec.model_dump(mode="json"))):
                assert described(spelled) == {
                    "title": f"{algorithm} on {task}",
                    "settings": {},
                    "minimizes": False,
                }
    fields = {"task": {"neurons": 5, "angle_sensor": False}, "initial_genomes": [[0.5] * 35], "seed": 0}
    settings = described(SearchSpec.parse(fields))["settings"]
    assert settings.pop("initial_genomes").endswith("…")
    assert settings == {"seed": "0", "task.neurons": "5"}


def test_a_word_with_a_value_matches_whole_and_finds_defaults(connect):
    client = connect()
    for run, task in {"1": {}, "10": {"neurons": 30}}.items():
        client.submit(task, "random", max_generations=0, labels={"run": run}, name=f"r{run}")
    client.submit_study(STUDY, name="s")
    for text, names in {
        "run=1": {"r1"},
        "run=": {"r1", "r10"},
        "neurons=30": {"r10"},
        "task.neurons=3": {"r1", "s"},
        "task.max_weight=16 algorithm=GA": {"s"},
        "task.neurons.x=3": set(),
    }.items():
        assert {job.name for job in client.list_jobs(text=text)} == names, text


def test_lists_are_filtered_sorted_and_paged(connect):
    client, rng = connect(), random.Random(0)
    for number in range(12):
        name, labels = (
            f"Job{rng.random()}" * (number % 3 > 0),
            {"side": rng.choice("ab")} if number % 4 else {},
        )
        search_id = client.submit(WAITS, "random", name=name, labels=labels, max_generations=1 + number)
        if number % 2:
            batch = client.ask(search_id)
            client.tell(search_id, batch, np.full(len(batch.genomes), rng.random() - 0.5))
        if number % 5 == 0:
            client.cancel(search_id)
    client.study_table(client.submit_study(STUDY))
    jobs = list(client.list_jobs())
    for conditions, passes in [
        ({"kind": "study"}, lambda job: job is jobs[0]),
        ({"text": "WALKER neurons=[3,4]"}, lambda job: job is jobs[0]),
        ({"labels": {"side": ""}}, lambda job: job.labels),
        ({"labels": {"side": "a"}, "text": "job"}, lambda job: job.labels == {"side": "a"} and job.name),
        ({"states": ["cancelled", "finished"]}, lambda job: job.ended),
    ]:
        assert list(client.list_jobs(**conditions)) == list(filter(passes, jobs)) != []
    for order_by in ("name", "-name", "best_fitness", "-best_fitness"):
        ordered = list(client.list_jobs(order_by=order_by))
        values = [getattr(job, order_by.lstrip("-")) for job in ordered]
        present = sorted(filter(None, values), reverse=order_by[0] == "-")
        assert values[: len(present)] == present
        assert client.page_of_jobs(5, 4, order_by=order_by) == (ordered[5:9], 13)
        pages = client._pages(ListJobsRequest(page_size=2, order_by=order_by))
        assert [job.search.id or job.study.id for page in pages for job in page.jobs] == [
            job.id for job in ordered
        ]
    for field, value in {"order_by": "size", "kind": "both", "states": ["lost"], "text": 3}.items():
        with pytest.raises(evowalk.InputError, match=f"^{field}: "):
            list(client.list_jobs(**{field: value}))


def test_pages_neither_skip_nor_repeat_while_searches_come_and_go(connect):
    client = connect()
    ids = [client.submit(WAITS) for _ in range(5)][::-1]
    token = client._stub.ListSearches(pb.ListSearchesRequest(page_size=2)).next_page_token
    client.delete(ids[2])
    client.submit(WAITS)
    assert [
        each.id for each in client._stub.ListSearches(pb.ListSearchesRequest(page_token=token)).searches
    ] == ids[3:]
    for token in ("1 OR 1", '["a"]', "7"):
        with refused("INVALID_ARGUMENT", "page_token"):
            client._stub.ListSearches(pb.ListSearchesRequest(page_token=token))


def test_progress_is_the_share_of_the_nearest_limit(client):
    algorithm = {"kind": "random", "population_size": 10}
    search_id = client.submit(WAITS, algorithm, max_evaluations=40, max_generations=100)
    shares = [client.tell(search_id, client.ask(search_id), range(10)).progress for _ in range(4)]
    assert shares == [0.25, 0.5, 0.75, 1]
    client.delete(search_id)


def test_a_sample_keeps_the_ends_and_the_breakthrough_and_is_even():
    rng = random.Random(0)
    summary = Summary.up_to(evowalk.Generation(*[0] * 10), None, None)
    for _ in range(300):
        done, most = rng.randint(1, 10 ** rng.randint(1, 9)), rng.randint(10, 300)
        first, last, breakthrough = *sorted(rng.choices(range(done), k=2)), rng.randrange(done)
        search = SearchRecord(done=done, summary=replace(summary, breakthrough_generation=breakthrough))
        indexes = sample(search, most, first, last)
        assert (indexes[0], indexes[-1], sorted(set(indexes))) == (first, last, indexes)
        assert len(indexes) <= most
        assert (breakthrough in indexes) == (first <= breakthrough <= last)
        assert np.diff(indexes).max(initial=0) <= max(1, 2 * (last - first) / (most - 5))


def test_any_generation_is_read_with_the_best_so_far(client):
    algorithm = {"kind": "ga", "population_size": 20}
    search_id = client.submit("walker", algorithm, seed=1, max_generations=1500, record_lineage=True)
    result, best = client.result(search_id), None
    bare = [replace(each, best_genome=None, fitness=None, parents=None) for each in result.history]
    for most in (10, 100, 100, 10_000):
        sampled = client.history(search_id, most)
        assert sampled == [bare[each.index] for each in sampled]
        assert {0, result.breakthrough_generation, 1500} <= {each.index for each in sampled}
    assert client.history(search_id, 10, 700, 704) == bare[700:705]
    assert client.history(search_id, 10, 2000) == []
    for each in result.history:
        best = best if each.best_genome is None else each.best_genome
        if each.index % 64 in (0, 63):
            assert client.generation(search_id, each.index, population=True) == replace(
                each, best_genome=best
            )
    assert client.generation(search_id) == client.get(search_id).latest
    with pytest.raises(evowalk.InputError, match=r"^index: .* give -1 to 1500"):
        client.generation(search_id, 1501)
    client.delete(search_id)


def test_what_the_first_release_stored_is_described_and_has_its_best_genomes(connect, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "released/e090fce/data", tmp_path / "data")
    client = connect()
    jobs = list(client.list_jobs(states=["finished", "cancelled"], full=True))
    assert {job.kind for job in jobs} == {"search", "study"}
    for job in jobs:
        assert " on " in job.title
        if job.kind == "study":
            assert job.best_fitness == client.study_so_far(job.id).table["best_fitness"].max()
        elif job.latest:
            assert client.generation(job.id) == job.latest
