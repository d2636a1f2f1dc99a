"""The cells of 0.2.0's studies keep their meaning, labels and seeds. That release wrote `264fa34-grids`."""

import json
import shutil
from pathlib import Path

import pytest

import evowalk
from evowalk import GymSpec, OscillatorSpec, StudySpec, WalkerSpec
from evowalk.client.study_messages import study_spec_from, study_spec_message
from evowalk.optimizers.settings import LoopSettings
from evowalk.searches.studies.table import StudyTable
from evowalk.web.form_fields import KEPT_CELLS, STUDY, form_fields, form_values, parse_form

HERE = Path(__file__).parent
GRIDS = HERE / "264fa34-grids"


def through_the_form(study):
    texts, parts = form_values(study, {}), {"task": study.search.task, "algorithm": study.search.algorithm}
    entries = [entry for role, part in parts.items() for entry in form_fields(type(part), f"{role}.")]
    entries += [*form_fields(LoopSettings, ""), *STUDY, KEPT_CELLS]
    again, faults = parse_form({role: texts[role] for role in parts}, entries, texts)
    assert not faults
    return again


@pytest.mark.parametrize("case", json.loads((GRIDS / "studies.json").read_text()))
def test_a_stored_study_keeps_its_cells(case):
    study = StudySpec.from_stored(case["stored"])
    stored_again = StudySpec.from_stored(json.loads(study.to_json()))
    for each in (study, stored_again, study_spec_from(study_spec_message(study)), through_the_form(study)):
        for row, (cell, then) in enumerate(zip(each.cells, case["cells"], strict=True)):
            assert (cell.labels, each.seed_of(row)) == (then["labels"], then["seed"])
            assert cell.search.task.model_dump(mode="json").items() >= then["task"].items()


def test_a_study_of_the_first_release_keeps_its_gym():
    stored = {"search": {"task": {"kind": "gym"}}, "grid": {"task.kind": ["walker", "gym"]}}
    _, cell = StudySpec.from_stored(stored).cells
    assert (cell.labels, cell.search.task.episodes) == ({"task.kind": "gym"}, 3)


def test_a_stored_grid_over_kinds_keeps_its_trials_without_rhythms():
    trials = [{}, {"target": {"kind": "sine", "period": 30}}]
    grid = {"task.kind": ["oscillator"], "task.trials": [trials]}
    (cell,) = StudySpec.from_stored({"search": {"task": {"kind": "walker"}}, "grid": grid}).cells
    assert [trial.is_rhythm for trial in cell.search.task.variants()] == [False, False]


def test_each_row_of_a_grid_over_kinds_means_what_it_meant():
    table = StudyTable.from_csv(HERE / "264fa34" / "kinds.csv")
    gym = GymSpec(weight_scale=4, episodes=3, normalize=False, compiled=False, guided=False)
    tasks = [table.search_spec(row).task for row in range(len(table))]
    assert tasks == [WalkerSpec()] * 2 + [OscillatorSpec(rhythm="off")] * 2 + [gym] * 2
    for row in (0, 2, 4):
        again = evowalk.search(table.search_spec(row))
        assert again.best_fitness == pytest.approx(table["best_fitness"][row])


def test_a_table_keeps_its_rows_and_seeds_when_its_study_is_run_again_and_grows(tmp_path):
    output, seen = Path(shutil.copy(GRIDS / "tasks.csv", tmp_path)), []
    before = StudyTable.from_csv(output)
    evowalk.study(GRIDS / "tasks.toml", output=output, workers=1, progress=seen.append)
    assert [progress.done for progress in seen] == [8]
    assert output.read_bytes() == (GRIDS / "tasks.csv").read_bytes()

    for _ in range(2):
        grown = evowalk.study(GRIDS / "tasks.toml", output=output, replicates=3, workers=1)
        for column in ("task", "seed", "best_genome"):
            kept = [row[column] for row in grown.rows if row["replicate"] < 2]
            assert kept == [row[column] for row in before.rows]
