import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_studies import MIXED

import evowalk
from evowalk.core.errors import InputError
from evowalk.searches.studies.columns import FIXED, measure_columns, measures_of, sealed
from evowalk.searches.studies.table import StudyTable, damage_in
from evowalk.searches.studies.table_file import read_rows, source_of


@pytest.fixture(scope="module")
def table():
    return evowalk.study(MIXED, workers=1)


@pytest.fixture
def path(table, tmp_path):
    table.to_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


def test_pandas_reads_it_as_it_is(table, path):
    frame = pd.read_csv(path)
    assert tuple(frame.columns) == table.columns
    assert (frame.seed.dtype, frame.reached_target.dtype) == (np.int64, bool)
    for column in ("seed", "best_fitness", "target_generation", "task.dt"):
        np.testing.assert_allclose(frame[column], table[column], rtol=1e-12)
    assert frame.target_generation.isna().tolist() == (~frame.reached_target).tolist()


def test_it_reads_what_pandas_saves_with_an_index_and_moved_columns(table, path):
    frame = pd.read_csv(path, dtype=str)
    moved = [name for name in frame if name not in table.grid_columns]
    frame[[*table.grid_columns, *moved[::-1]]].to_csv(path, na_rep="NA")
    assert StudyTable.from_csv(path) == table


def test_groups_follow_the_grid(table):
    assert {key: len(group) for key, group in table.groups("task.dt").items()} == {(0.1,): 12, (0.2,): 12}
    last = table.groups()["random(population_size=7)", 0.2]
    assert last["row"].tolist() == list(range(18, 24))
    assert last.search_spec(0) == table.search_spec(18)
    with pytest.raises(InputError, match="no such column"):
        table["fitness"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "\n,,,\n"),
        lambda text: re.sub(r"(?<=,)(\d+)(?=,[a-z])", r"\1.0", text),
        lambda text: text.replace("TRUE", "True").replace("row,cell", "Row, Cell"),
    ],
)
def test_it_reads_back_exactly(table, path, resave):
    path.write_bytes(resave(path.read_text()).encode())
    assert StudyTable.from_csv(path) == table


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace(",", ";"), "separated by commas"),
        (lambda text: text[:500], "line 2 is damaged or cut off"),
        (lambda text: "", "no column 'row'"),
    ],
)
def test_a_file_with_no_whole_row_is_refused(path, damage, message):
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        StudyTable.from_csv(path)


TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("=+-@'\t\n 01e.,\""))


@given(
    TEXT
    | st.sampled_from(["TRUE", "007"])
    | st.floats(allow_nan=False)
    | st.integers(0, 2**63)
    | st.booleans()
)
def test_any_value_survives_and_text_never_becomes_a_formula(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.csv"
    StudyTable([{"row": 0, "task.env_id": value}], ["task.env_id"]).to_csv(path)
    read = StudyTable.from_csv(path).rows[0]["task.env_id"]
    assert (read, type(read)) == (value, type(value))
    with path.open(encoding="utf-8", newline="") as file:
        written = next(csv.DictReader(file))["task.env_id"]
    assert not (isinstance(value, str) and written.lstrip().startswith(tuple("=+-@")))


@settings(max_examples=40)
@given(st.data())
def test_damage_is_reported_and_every_other_row_is_kept(table, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.unlink(missing_ok=True)
    table.to_csv(path)
    whole = path.read_bytes()
    start = data.draw(st.integers(whole.index(b"\n") + 1, len(whole) - 2))
    zeroed = (whole[:start] + bytes(512) + whole[start + 512 :])[: len(whole)]
    damaged = data.draw(st.sampled_from([zeroed, whole[:start]]))
    path.write_bytes(damaged)

    rows, _, broken = read_rows(path)
    lines = damaged.split(b"\n")
    intact = [row for row, line in zip(table.rows, whole.split(b"\n")[1:], strict=False) if line in lines]
    assert [row for row in rows if not source_of(row).is_altered] == intact
    assert bool(damage_in(rows, broken)) == (len(intact) < len(list(filter(None, lines))) - 1)


def test_rounded_numbers_are_reported_in_one_line_but_what_pandas_saves_is_not(table, path, caplog):
    frame = pd.read_csv(path)
    frame.to_csv(path, index=False)
    StudyTable.from_csv(path)
    assert not caplog.messages
    frame.to_csv(path, index=False, float_format="%.9g")
    assert len(StudyTable.from_csv(path)) == len(table)
    [message] = caplog.messages
    assert "more are altered, perhaps rounded by a spreadsheet" in message


@pytest.mark.parametrize("spelling", ["{:.5E}", "{:.2E}"])
@pytest.mark.parametrize("expanded", [False, True])
def test_a_rounded_seed_is_rebuilt_from_the_study_s(table, path, spelling, expanded):
    seed = table.rows[1]["seed"]
    rounded = spelling.format(seed)
    path.write_text(path.read_text().replace(str(seed), f"{float(rounded):.0f}" if expanded else rounded))
    assert StudyTable.from_csv(path).search_spec(1) == table.search_spec(1)


def test_a_rounded_seed_that_cannot_be_rebuilt_is_refused(path):
    # This study's seed would give the first row 123780224068279, which is near, but rounds otherwise.
    grid = {"seed": [123456789012345, 10**12]}
    table = evowalk.study(search={"max_evaluations": 20}, grid=grid, seed=10417937700345, workers=1)
    table.to_csv(path)
    path.write_text(path.read_text().replace("123456789012345", "1.23457E+14"))
    assert StudyTable.from_csv(path).search_spec(1).seed == 10**12
    with pytest.raises(InputError, match="as a spreadsheet rounds it"):
        StudyTable.from_csv(path).search_spec(0)


def test_a_search_that_the_clock_stopped_is_rerun_to_the_same_generation():
    table = evowalk.study(search={"algorithm": "ga", "max_seconds": 0.05}, seed=0, workers=1)
    again = evowalk.search(table.search_spec(0))
    assert (again.generations, again.best_fitness) == (table["generations"][0], table["best_fitness"][0])


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.sampled_from([*FIXED, "Seed", "task.dt", "winner_a", "measure_a"]) | TEXT, st.floats(-9, 9)
    )
)
def test_a_measure_of_any_name_has_a_column_of_its_own(table, tmp_path_factory, measures):
    path = tmp_path_factory.getbasetemp() / "measures.csv"
    left_out = ("checksum", *measures_of(table.rows[0]))
    plain = {name: value for name, value in table.rows[0].items() if name not in left_out}
    StudyTable([sealed(plain | measure_columns(measures))], table.grid_columns).to_csv(path)
    [row] = StudyTable.from_csv(path).rows
    assert not source_of(row).is_altered
    assert measures_of(row) == measures
    assert plain.items() <= row.items()


@pytest.mark.parametrize(
    "change", [{"task.steps": 11}, {"replicate": 1}, {"study_seed": 1}, {"version": "9.2.0"}, {"error": "x"}]
)
def test_the_checksum_covers_what_says_whose_results_a_row_has(tmp_path, change):
    made = evowalk.study(search={"max_evaluations": 20}, grid={"task.steps": [10, 20]}, seed=0, workers=1)
    StudyTable([made.rows[0] | change, made.rows[1]], made.grid_columns).to_csv(tmp_path / "t.csv")
    assert damage_in(StudyTable.from_csv(tmp_path / "t.csv").rows, []).startswith("row 0 is altered")
