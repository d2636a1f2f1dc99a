import json
import math
import pickle
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from own_kinds import as_notebook

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.core.registry import classes
from evowalk.searches.store.codec import decode, encode
from evowalk.searches.store.local import checkpointed

KINDS = [kind for kind in classes("algorithm", ours=True) if kind != "rtrl"]
ALGORITHMS = [*KINDS, {"kind": "ga", "hill_climbing": True}, {"kind": "ga", "crossover": "uniform"}]
RECORDED = {"record_population": True, "record_lineage": True}
SHORT_WALKS = [{"steps": 300, "until_generation": 1}, {"steps": 600, "until_generation": 3}]


def costly(genomes):
    return -(genomes**2).sum(axis=1)


def flattering(genomes):
    return 100 - ((genomes - 0.1) ** 2).sum(axis=1)


def staged(algorithm, stage, noisy=False, **limits):
    task = evowalk.objective(costly, lower=[-1] * 4, upper=[1] * 4, noisy=noisy)
    stages = [{"function": flattering, **stage}]
    return evowalk.SearchSpec(task=task, algorithm=algorithm, stages=stages, **{"seed": 0} | limits)


def stage_numbers(result):
    return [generation.details["stage"] for generation in result.history]


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=str)
def test_the_population_is_scored_afresh_once_the_threshold_is_reached(algorithm):
    result = evowalk.search(staged(algorithm, {"until_fitness": 99.95}, max_evaluations=5000, **RECORDED))
    switch = stage_numbers(result).index(2)
    *earlier, before, after = result.history[: switch + 1]
    assert before.details["stage_best"] >= 99.95
    assert all(each.details["stage_best"] < 99.95 for each in earlier)
    assert sorted(after.parents) == list(range(before.population_size))
    np.testing.assert_array_equal(after.population, before.population[after.parents])
    np.testing.assert_array_equal(after.fitness, costly(after.population))
    assert after.evaluations - before.evaluations == before.population_size
    assert {each.best_fitness for each in (*earlier, before)} == {-math.inf}
    assert result.best_fitness == costly(result.best_genome[None])[0]
    assert [each.index for each in result.history] == list(range(result.generations + 1))


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from(ALGORITHMS),
    st.integers(1, 700).map(lambda n: {"max_evaluations": n})
    | st.integers(0, 4).map(lambda n: {"max_generations": n})
    | st.just({"max_seconds": 1e-3}),
    st.booleans(),
    st.booleans(),
)
def test_a_search_that_runs_out_in_an_early_stage_ends_on_its_own_task(algorithm, limit, noisy, noisy_stage):
    stage = {"until_fitness": 1000, "noisy": noisy_stage}
    result = evowalk.search(staged(algorithm, stage, noisy, target_fitness=1, **limit))
    assert result.stop_reason in limit
    assert stage_numbers(result)[-1] == 2
    assert result.best_fitness == pytest.approx(costly(result.best_genome[None])[0])
    assert result.evaluations <= limit.get("max_evaluations", math.inf)
    assert result.generations == limit.get("max_generations", result.generations)


def test_the_best_of_a_stage_is_handed_on_even_if_the_population_lost_it():
    history = evowalk.search(
        staged("random", {"until_generation": 20}, max_generations=21, **RECORDED)
    ).history
    assert history[20].generation_best < history[20].details["stage_best"]
    assert flattering(history[21].population).max() == history[20].details["stage_best"]
    assert history[21].parents[0] == -1


def test_an_interrupted_stage_keeps_its_genome_but_claims_no_fitness(tmp_path):
    with evowalk.stream(staged("ga", {"until_fitness": 1000})) as stream:
        first, result = next(stream), stream.so_far()
    assert (result.best_fitness, result.breakthrough_generation) == (-math.inf, None)
    assert flattering(result.best_genome[None]) == first.details["stage_best"]
    assert evowalk.Result.load(result.save(tmp_path / "r.json")).best_fitness == -math.inf


def test_an_error_at_the_switch_keeps_the_genome_too():
    spec = staged("ga", {"until_fitness": 99.99})
    with pytest.raises(ZeroDivisionError) as caught:
        evowalk.search(spec.replace(task=spec.task.replace(function=lambda genomes: 1 / 0)))
    assert flattering(caught.value.result.best_genome[None]) >= 99.99


def test_the_breakthrough_is_that_of_the_last_stage():
    spec = staged("ga", {"until_generation": 2}, max_generations_after_breakthrough=2)
    result = evowalk.search(spec.replace(task=spec.task.replace(breakthrough_fitness=-10)))
    assert [each.phase for each in result.history] == [1, 1, 1, 2, 2, 2]
    assert result.breakthrough_generation == 3


@pytest.mark.parametrize(
    "spec",
    [
        *(staged(algorithm, {"until_generation": 2}, max_generations=5) for algorithm in ALGORITHMS),
        *(staged(kind, {"until_fitness": 1000, "noisy": True}, max_evaluations=600) for kind in KINDS),
        evowalk.SearchSpec(
            task="oscillator", algorithm="rtrl", stages={"steps": 6, "until_generation": 2}, max_generations=6
        ),
    ],
)
def test_a_search_goes_on_from_any_round_as_if_unbroken(spec):
    spec = spec.replace(seed=1, **RECORDED)
    loop, history = spec.start(Workers(1)), []
    while loop.stop_reason is None:
        for _ in range(2):
            state, loop = decode(encode(loop.state())), spec.start(Workers(1))
            loop.restore(state)
            genomes = loop.ask()
        history += filter(None, [loop.tell(loop.scorer.evaluate(genomes, loop.seeds))])
    assert evowalk.Result.of(spec, loop.summary(), history) == evowalk.search(spec)


def test_a_checkpoint_and_a_result_file_hold_the_stages(tmp_path):
    spec = evowalk.SearchSpec(algorithm="ga", stages=SHORT_WALKS, seed=0, max_generations=6)
    with closing(checkpointed(spec, tmp_path / "run", Workers(1))) as stream:
        next(stream)
    result = checkpointed(None, tmp_path / "run", Workers(1)).result()
    assert result == evowalk.search(spec) == evowalk.Result.load(result.save(tmp_path / "r.json"))
    assert stage_numbers(result) == [1, 1, 2, 2, 3, 3, 3]
    assert pickle.loads(pickle.dumps(spec)) == spec == spec.from_stored(json.loads(spec.model_dump_json()))


def test_the_rows_of_a_study_are_the_searches_run_alone():
    search = {"algorithm": {"kind": "ga", "population_size": 20}, "max_generations": 6}
    grid = {"stages": [[], SHORT_WALKS, [{"steps": 300, "until_fitness": 0.2}]]}
    table = evowalk.study({"search": search, "grid": grid, "replicates": 3, "seed": 0}, workers=1)
    assert len(table.rows) == 9
    for row in table.rows:
        alone = evowalk.search(evowalk.SearchSpec.from_stored(json.loads(row["spec"])), seed=row["seed"])
        assert (row["best_fitness"], row["evaluations"]) == (alone.best_fitness, alone.evaluations)


def test_a_users_task_and_algorithm_get_stages_too():
    names = as_notebook()
    stage = {"depth": 50, "until_generation": 1}
    result = evowalk.search(
        names["BowlSpec"](), names["GuessSpec"](), stages=[stage], seed=0, max_generations=3, **RECORDED
    )
    assert [each.generation_best > 40 for each in result.history] == [True, True, False, False]
    assert set(result.history[2].parents) >= set(np.argsort(result.history[1].fitness)[1:])


@pytest.mark.parametrize(
    ("stage", "fault"),
    [
        ({"steps": 500}, "stages.0: give until_fitness"),
        ({"step": 500, "until_fitness": 1}, "stages.0.step: no such field"),
        ({"steps": 500, "until_fitness": "high"}, "stages.0.until_fitness: "),
        ({"neurons": 4, "until_fitness": 1}, "stages.0.neurons: this cannot differ"),
        ({"kind": "oscillator", "until_fitness": 1}, "stages.0.kind: this cannot differ"),
        ({"dt": 0.9, "until_fitness": 1}, "stages.0.dt: "),
        ({"until_fitness": 1}, "stages.0: this has no effect"),
    ],
)
def test_a_faulty_stage_is_refused_by_name(stage, fault):
    with pytest.raises(evowalk.InputError, match=fault):
        evowalk.search(stages=[stage], max_generations=0)


def test_a_stage_keeps_the_bounds_and_its_function_is_not_sent():
    with pytest.raises(evowalk.InputError, match=r"stages\.0\.lower: this cannot differ"):
        evowalk.search(staged("ga", {"until_fitness": 1, "lower": [0] * 4}))
    assert "stages.0.function" in staged("ga", {"until_fitness": 1}).python_only_fields()
