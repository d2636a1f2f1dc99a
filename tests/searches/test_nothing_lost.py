"""A search keeps what it has found, and no answer of an objective misleads it."""

import copy
import itertools
import json
import pickle
import tracemalloc
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evowalk
from evowalk.core.genome import task_of
from evowalk.core.registry import ROLES, classes
from evowalk.core.spec import Spec
from evowalk.searches.migrations.specs import OMITTED


def bowl(genomes):
    return -(genomes**2).sum(axis=1)


def task(function=bowl, genes=3, **fields):
    return evowalk.objective(function, lower=[-1] * genes, upper=[1] * genes, **fields)


def failing_at(call, error):
    calls = itertools.count()

    def fitness(genomes):
        if next(calls) == call:
            raise error
        return bowl(genomes)

    return task(fitness)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_whatever_stops_a_search_carries_its_best_so_far(error):
    whole = evowalk.search(task(), seed=0, max_generations=19)
    stream = evowalk.stream(failing_at(20, error), seed=0)
    with pytest.raises(error) as stopped:
        stream.result()
    budget = 20_000  # An objective's default: unlike `whole`, this search sets no limit.
    for result in (stopped.value.result, stream.result()):
        assert result == replace(whole, stop_reason="interrupted", spec=stream.spec, evaluation_budget=budget)


def test_a_stream_that_is_left_gives_its_best_so_far():
    with evowalk.stream(task(), seed=0) as stream:
        *_, last = itertools.islice(stream, 5)
    assert (stream.result().best_fitness, stream.result().evaluations) == (
        last.best_fitness,
        last.evaluations,
    )


@pytest.mark.parametrize("genes", [2, 5, 16])
@pytest.mark.parametrize("of_one", [lambda x: -sum((x - 1) ** 2), lambda x: x[0] ** 2])
def test_a_function_of_one_genome_is_refused_when_genes_equal_the_population(genes, of_one):
    with pytest.raises(evowalk.TaskError, match="function of one genome"):
        evowalk.search(task(of_one, genes), {"kind": "ga", "population_size": genes}, max_generations=1)


@pytest.mark.parametrize(
    "hide",
    [
        lambda values, bad: np.ma.masked_array(values, bad),
        lambda values, bad: list(np.ma.masked_array(values, bad)),
        lambda values, bad: values + 1j * bad,
        lambda values, bad: [None if no else Decimal(value) for value, no in zip(values, bad, strict=True)],
        lambda values, bad: pd.Series(values, dtype="Float64").mask(bad),
        lambda values, bad: [pd.NA if no else value for value, no in zip(values, bad, strict=True)],
        lambda values, bad: [10**400 if no else value for value, no in zip(values, bad, strict=True)],
    ],
)
def test_what_is_no_real_present_number_never_wins(hide):
    result = evowalk.search(task(lambda g: hide(g[:, 0], g[:, 0] > 0.5)), seed=0, max_generations=20)
    assert 0.4 < result.best_fitness == result.best_genome[0] <= 0.5
    assert result.non_finite


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: ["1"] * n,
        lambda n: np.arange(n).astype("timedelta64[s]"),
        lambda n: None,
        lambda n: {"a": [0] * n},
    ],
)
def test_an_answer_that_is_not_numbers_is_refused(answer):
    with pytest.raises(evowalk.TaskError, match=r"task\.function"):
        evowalk.search(task(lambda genomes: answer(len(genomes))))


@pytest.mark.parametrize("failures", [0.02, 0.3])
def test_a_noisy_winner_keeps_a_score_though_some_calls_fail(failures):
    rng = np.random.default_rng(0)

    def flaky(genomes):
        fitness = bowl(genomes) + rng.normal(0, 0.01, len(genomes))
        return {
            "fitness": np.where(rng.random(len(genomes)) < failures, np.nan, fitness),
            "first": genomes[:, 0],
        }

    for seed in range(15):
        result = evowalk.search(task(flaky, noisy=True), seed=seed, max_evaluations=600)
        assert result.best_fitness == pytest.approx(bowl(result.best_genome[None])[0], abs=0.03)
        assert result.measures == {"first": pytest.approx(result.best_genome[0])}


@settings(max_examples=40)
@given(
    st.sampled_from(["auto", "cmaes", "de", "ga", "cea", "diffusive", "random"]),
    st.sampled_from([copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]),
    st.integers(0, 25),
    st.booleans(),
)
def test_ask_and_tell_can_be_copied_between_any_two_calls(algorithm, clone, calls, noisy):
    first = evowalk.AskTell(task(lambda g: bowl(g), noisy=noisy), algorithm, seed=0, max_evaluations=400)
    for call in range(calls):
        if not first.done:
            first.tell(bowl(first.ask())) if call % 2 else first.ask()
    second = clone(first)
    for search in (first, second):
        while not search.done:
            search.tell(bowl(search.ask()))
    assert replace(clone(second.result()), spec=first.spec) == first.result()


@pytest.fixture(scope="module")
def result():
    return evowalk.search({"max_weight": 8}, "ga", seed=0, max_generations=60, record_lineage=True)


def test_a_winner_knows_its_task(result, tmp_path):
    for each in (result, copy.deepcopy(result), evowalk.Result.load(result.save(tmp_path / "r.json"))):
        assert task_of(each.best_genome).max_weight == 8
    assert task_of(np.zeros(15)) is None


def test_damage_to_a_result_file_is_found_and_what_is_whole_is_kept(result, tmp_path):
    path = result.save(tmp_path / "r.json")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    head = whole.index(b'"history"') + 20
    digits = [
        at
        for at in range(len(whole) - 3)
        if whole[at - 1 : at + 3].replace(b".", b"").isdigit() and whole[at - 1 : at] == b"."
    ]
    for at in [*rng.choice([at for at in digits if at < head], 10), *rng.choice(digits, 10)]:
        other_digit = b"%d" % ((int(whole[at : at + 1]) + 1) % 10)
        for damaged in (
            whole[:at],
            whole[:at] + bytes(512) + whole[at + 512 :],
            whole[:at] + other_digit + whole[at + 1 :],
        ):
            path.write_bytes(damaged)
            with pytest.raises(evowalk.InputError, match=r"damaged|not a whole"):
                evowalk.Result.load(path)
            if at > head:
                kept = evowalk.Result.load(path, partial=True)
                assert kept == replace(result, history=result.history[: len(kept.history)])


def test_any_flipped_bit_in_a_history_leaves_just_the_generations_before_it(tmp_path):
    result = evowalk.search(task(), "cea", seed=0, max_generations=2)
    lines = (path := result.save(tmp_path / "r.json")).read_bytes().split(b"\n")
    assert result.history[1].details
    for at in range(len(lines[2]) - 1):
        line = lines[2][:at] + bytes([lines[2][at] ^ 1]) + lines[2][at + 1 :]
        path.write_bytes(b"\n".join([*lines[:2], line, *lines[3:]]))
        # A last digit may stand for the same float.
        assert evowalk.Result.load(path, partial=True).history in (result.history[:1], result.history)
    path.write_bytes(lines[0] + b"]}")
    with pytest.raises(evowalk.InputError, match="history is damaged"):
        evowalk.Result.load(path)


def test_a_result_file_may_be_laid_out_anew(result, tmp_path):
    path = result.save(tmp_path / "r.json")
    data = json.loads(path.read_text().replace("16.0", "16"))
    path.write_text(json.dumps(data, indent=2, sort_keys=True), encoding="utf-8-sig", newline="\r\n")
    assert evowalk.Result.load(path) == result
    result.save(path)


def test_saving_takes_no_memory_for_the_history(tmp_path):
    result = evowalk.search(task(), "random", seed=0, max_generations=3000)
    tracemalloc.start()
    path = result.save(tmp_path / "r.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5


def test_a_result_replaces_neither_a_finished_one_when_interrupted_nor_another_kind_of_file(result, tmp_path):
    path, cut = result.save(tmp_path / "r.json"), replace(result, stop_reason=evowalk.StopReason.INTERRUPTED)
    assert cut.save(path) == cut.save(path) == tmp_path / "r.interrupted.json"
    assert evowalk.Result.load(path) == result
    path.write_text('{"mine": 1}')
    with pytest.raises(evowalk.InputError, match="not a search's result"):
        result.save(path)
    assert path.read_text() == '{"mine": 1}'


@pytest.mark.parametrize(
    ("kind", "fields", "path"),
    [
        (
            "oscillator",
            {"algorithm": {"kind": "ga", "late_mutation_variance": 0.1}},
            "algorithm.late_mutation_variance",
        ),
        ("oscillator", {"max_generations_after_breakthrough": 3}, "max_generations_after_breakthrough"),
        ("oscillator", {"algorithm": {"kind": "cea", "trial_deviation": 0.1}}, "algorithm.trial_deviation"),
        ("walker", {"algorithm": {"kind": "cea", "learning_rate": 0.1}}, "algorithm.learning_rate"),
        ("walker", {"algorithm": {"kind": "de", "initial_weight": 0.1}}, "algorithm.initial_weight"),
    ],
)
def test_a_setting_with_no_effect_is_refused_unless_it_was_stored_or_some_cell_uses_it(kind, fields, path):
    fields = {"task": kind, "max_generations": 1, **fields}
    for start in (lambda: evowalk.search(**fields), lambda: evowalk.study(search=fields)):
        with pytest.raises(evowalk.InputError, match=f"{path}: this has no effect"):
            start()
    assert evowalk.search(evowalk.SearchSpec.from_stored(fields), seed=0).generations == 1
    table = evowalk.study(search=fields, grid={"task": ["walker", "oscillator"]}, workers=1)
    assert [evowalk.search(table.search_spec(row)).best_fitness for row in (0, 1)] == list(
        table["best_fitness"]
    )


def test_a_setting_of_the_gradient_is_refused_where_none_is_followed():
    with pytest.raises(evowalk.InputError, match=r"task\.teacher_forcing: .*ga follows no gradient"):
        evowalk.search({"kind": "oscillator", "teacher_forcing": False}, "ga")


def test_every_field_has_a_stored_default():
    def parts(annotation):
        if isinstance(annotation, type) and issubclass(annotation, Spec):
            yield annotation
            yield from (
                part for field in annotation.model_fields.values() for part in parts(field.annotation)
            )
        yield from (part for inner in getattr(annotation, "__args__", ()) for part in parts(inner))

    kinds = [spec for role in ROLES for spec in classes(role, ours=True).values()]
    for spec in {evowalk.SearchSpec, *(part for kind in kinds for part in parts(kind))}:
        optional = {
            name for name, field in spec.model_fields.items() if not (field.exclude or field.is_required())
        }
        missing = optional - {"kind", *ROLES} - OMITTED.get(spec.__name__, {}).keys()
        assert not missing, f"add {spec.__name__}'s to omitted_fields.json, with values that act as before"


def test_a_stored_row_keeps_its_meaning_when_todays_default_differs(monkeypatch):
    monkeypatch.setitem(OMITTED["GaSpec"], "mutation_variance", 0.25)
    monkeypatch.setitem(OMITTED["Target"], "period", 6)
    old = evowalk.SearchSpec.from_stored(
        {"algorithm": "ga", "task": {"kind": "oscillator", "target": {"kind": "sine"}}}
    )
    assert (old.algorithm.mutation_variance, old.task.target.period) == (0.25, 6)
    for study in (
        evowalk.StudySpec(search={"algorithm": "ga"}),
        evowalk.StudySpec(grid={"algorithm": ["ga"]}),
    ):
        (cell,) = evowalk.StudySpec.from_stored(json.loads(study.to_json())).cells
        assert evowalk.SearchSpec.from_stored(json.loads(cell.text)).algorithm.mutation_variance == 0.5


def test_building_a_spec_directly_raises_our_error():
    with pytest.raises(evowalk.InputError, match=r"^neuron: no such field; did you mean 'neurons'"):
        evowalk.WalkerSpec(neuron=4)
    with pytest.raises(evowalk.InputError, match=r"^task\.dt: "):
        evowalk.SearchSpec(task={"dt": -1})
